// NEON, which every 64-bit Arm CPU has.
#include <cstring>

#include "../kernels.hpp"

#if defined(__aarch64__) || defined(_M_ARM64)
#include <arm_neon.h>

namespace tensorpad {
namespace {

struct Vector {
  static constexpr int kBytes = 16;
  uint8x16_t bits;

  static Vector load(const Byte* in) { return {vld1q_u8(in)}; }
  static Vector broadcast(std::uint64_t word) { return {vreinterpretq_u8_u64(vdupq_n_u64(word))}; }
  void store(Byte* out) const { vst1q_u8(out, bits); }
  Vector shuffled(Vector index) const { return {vqtbl1q_u8(bits, index.bits)}; }
  Vector operator|(Vector other) const { return {vorrq_u8(bits, other.bits)}; }
  Vector with_picks(const Byte* in, const std::uint16_t* window, Vector index) const {
    return {vqtbx1q_u8(bits, vld1q_u8(in + window[0]), index.bits)};
  }
};
using Narrow = Vector;
using Wide = Vector;

#include "moves.inc"
#include "shuffles.inc"

constexpr Kernels kKernels{"neon", kVector, copy,    splat,    reverse,
                           pick,   compile, shuffle, framer<>, shuffler<>};

}  // namespace

const Kernels* neon_kernels() { return &kKernels; }

}  // namespace tensorpad
#else
const tensorpad::Kernels* tensorpad::neon_kernels() { return nullptr; }
#endif
