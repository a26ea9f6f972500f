// The two 16-bit floats, converted in software: only the borders of a gradient need it.
#pragma once

#include <cstdint>
#include <cstring>

namespace tensorpad {

template <class To, class From>
To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

// Drops the `count` lowest bits, rounding to nearest with ties to even.
inline std::uint32_t round_off(std::uint32_t bits, int count) {
  return (bits + (1u << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

constexpr std::uint32_t kFloatInfinity = 0x7f800000;

struct BFloat16 {
  std::uint16_t bits;

  explicit BFloat16(float value) {
    const auto wide = bit_cast<std::uint32_t>(value);
    const bool is_nan = (wide & 0x7fffffff) > kFloatInfinity;
    bits = std::uint16_t(is_nan ? wide >> 16 | 0x40 : round_off(wide, 16));
  }

  explicit operator float() const { return bit_cast<float>(std::uint32_t{bits} << 16); }
};

struct Float16 {
  static constexpr std::uint32_t kInfinity = 0x7c00, kLeastNormal = 0x400;
  static constexpr std::uint32_t kRebias = (127 - 15) << 23;

  std::uint16_t bits;

  explicit Float16(float value) {
    const auto wide = bit_cast<std::uint32_t>(value);
    const std::uint32_t size = wide & 0x7fffffff;
    std::uint32_t narrow = round_off(size - kRebias, 13);
    if (size < kRebias + (kLeastNormal << 13)) {
      // One ulp of 0.5f equals the spacing of float16 subnormals, so adding 0.5f does the rounding.
      narrow = bit_cast<std::uint32_t>(bit_cast<float>(size) + 0.5f) & 0x7ff;
    } else if (narrow >= kInfinity) {
      narrow = size > kFloatInfinity ? kInfinity | 0x200 : kInfinity;
    }
    bits = std::uint16_t((wide >> 16 & 0x8000) | narrow);
  }

  explicit operator float() const {
    const std::uint32_t size = bits & 0x7fff;
    std::uint32_t wide = (size << 13) + (size >= kInfinity ? 2 * kRebias : kRebias);
    if (size < kLeastNormal) wide = bit_cast<std::uint32_t>(float(size) * 0x1p-24f);
    return bit_cast<float>(std::uint32_t(bits & 0x8000) << 16 | wide);
  }
};

}  // namespace tensorpad
