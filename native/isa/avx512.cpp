// AVX-512 with VBMI (Ice Lake, Zen 4 and later), which shuffles bytes across a whole vector.
#include <cstring>

#include "../kernels.hpp"
#include "x86.hpp"

namespace tensorpad {
#ifdef TENSORPAD_X86
TENSORPAD_BEGIN_TARGET("avx512f,avx512bw,avx512vl,avx512vbmi")
namespace {

#include "x86_narrow.inc"

struct Vector {
  static constexpr int kBytes = 64;
  __m512i bits;

  static Vector load(const Byte* in) { return {_mm512_loadu_si512(in)}; }
  static Vector broadcast(std::uint64_t word) { return {_mm512_set1_epi64(word)}; }
  void store(Byte* out) const { _mm512_storeu_si512(out, bits); }
  Vector shuffled(Vector index) const {
    return {_mm512_maskz_permutexvar_epi8(~__mmask64{0}, index.bits, bits)};
  }
  void stream(Byte* out) const { _mm512_stream_si512(reinterpret_cast<__m512i*>(out), bits); }
  Vector with_picks(const Byte* in, const std::uint16_t* window, Vector index) const {
    const __mmask64 picked = _mm512_cmplt_epu8_mask(index.bits, _mm512_set1_epi8(kBytes));
    return {_mm512_mask_permutexvar_epi8(bits, picked, index.bits, load(in + window[0]).bits)};
  }
};
using Wide = Vector;

#include "moves.inc"
#include "shuffles.inc"
#include "x86_streams.inc"

constexpr Kernels kKernels{"avx512", kVector,  copy,       splat,       reverse,      pick, compile,
                           shuffle,  framer<>, shuffler<>, stream_copy, stream_splat, fence};

}  // namespace
TENSORPAD_END_TARGET

const Kernels* avx512_kernels() { return cpu_has_avx512() ? &kKernels : nullptr; }
#else
const Kernels* avx512_kernels() { return nullptr; }
#endif
}  // namespace tensorpad
