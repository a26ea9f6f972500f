// The 16-byte shuffle of AVX2 and AVX-512.

struct Narrow {
  static constexpr int kBytes = 16;
  __m128i bits;

  static Narrow load(const Byte* in) {
    return {_mm_loadu_si128(reinterpret_cast<const __m128i*>(in))};
  }
  void store(Byte* out) const { _mm_storeu_si128(reinterpret_cast<__m128i*>(out), bits); }
  Narrow shuffled(Narrow index) const { return {_mm_shuffle_epi8(bits, index.bits)}; }
  Narrow operator|(Narrow other) const { return {_mm_or_si128(bits, other.bits)}; }
};
