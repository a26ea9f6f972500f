// Plain C++ for any CPU. Compilers turn it into whatever vector moves the build target has.
#include <cstring>

#include "../kernels.hpp"

namespace tensorpad {
namespace {

struct Vector {
  static constexpr int kBytes = 16;
  std::uint64_t words[2];

  static Vector load(const Byte* in) {
    Vector vector;
    std::memcpy(vector.words, in, kBytes);
    return vector;
  }
  static Vector broadcast(std::uint64_t word) { return {{word, word}}; }
  void store(Byte* out) const { std::memcpy(out, words, kBytes); }
};

#include "moves.inc"

constexpr Kernels kKernels{"portable", kVector, copy, splat};

}  // namespace

const Kernels* portable_kernels() { return &kKernels; }

}  // namespace tensorpad
