// AVX2. Its shuffle stays within 16-byte lanes, so each lane loads its own 16 bytes of input.
#include <cstring>

#include "../kernels.hpp"
#include "x86.hpp"

namespace tensorpad {
#ifdef TENSORPAD_X86
TENSORPAD_BEGIN_TARGET("avx2")
namespace {

#include "x86_narrow.inc"
using Wide = Narrow;

struct Vector {
  static constexpr int kBytes = 32;
  __m256i bits;

  static Vector load(const Byte* in) {
    return {_mm256_loadu_si256(reinterpret_cast<const __m256i*>(in))};
  }
  static Vector broadcast(std::uint64_t word) { return {_mm256_set1_epi64x(word)}; }
  void store(Byte* out) const { _mm256_storeu_si256(reinterpret_cast<__m256i*>(out), bits); }
  void stream(Byte* out) const { _mm256_stream_si256(reinterpret_cast<__m256i*>(out), bits); }
  Vector with_picks(const Byte* in, const std::uint16_t* window, Vector index) const {
    const __m256i low = _mm256_castsi128_si256(Narrow::load(in + window[0]).bits);
    const __m256i both = _mm256_inserti128_si256(low, Narrow::load(in + window[1]).bits, 1);
    return {_mm256_or_si256(bits, _mm256_shuffle_epi8(both, index.bits))};
  }
};

#include "moves.inc"
#include "shuffles.inc"
#include "x86_streams.inc"

constexpr Kernels kKernels{"avx2",  kVector,  copy,       splat,       reverse,      pick, compile,
                           shuffle, framer<>, shuffler<>, stream_copy, stream_splat, fence};

}  // namespace
TENSORPAD_END_TARGET

const Kernels* avx2_kernels() { return cpu_has_avx2() ? &kKernels : nullptr; }
#else
const Kernels* avx2_kernels() { return nullptr; }
#endif
}  // namespace tensorpad
