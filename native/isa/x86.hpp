// Shared by the x86 kernels: CPU feature detection, and macros that enable an instruction set for a
// region of code.
#pragma once

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define TENSORPAD_X86 1

#include <immintrin.h>
#ifdef _MSC_VER
#include <intrin.h>
#endif

// We use pragmas and not a flag such as -mavx2. A flag would also apply to inline library
// functions. The linker could then keep that copy for all callers, and it would crash on older
// CPUs.
#define TENSORPAD_PRAGMA(text) _Pragma(#text)
#if defined(__clang__)
#define TENSORPAD_BEGIN_TARGET(features) \
  TENSORPAD_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define TENSORPAD_END_TARGET TENSORPAD_PRAGMA(clang attribute pop)
#elif defined(__GNUC__)
#define TENSORPAD_BEGIN_TARGET(features) \
  TENSORPAD_PRAGMA(GCC push_options) TENSORPAD_PRAGMA(GCC target(features))
#define TENSORPAD_END_TARGET TENSORPAD_PRAGMA(GCC pop_options)
#else
#define TENSORPAD_BEGIN_TARGET(features)
#define TENSORPAD_END_TARGET
#endif

namespace tensorpad {

#ifdef _MSC_VER
// Whether the OS saves the given register sets, and CPUID leaf 7 has the given feature bits.
inline bool cpu_has(unsigned registers, unsigned ebx, unsigned ecx) {
  int basic[4], extended[4];
  __cpuid(basic, 1);
  if (!(basic[2] & 1 << 27) || (_xgetbv(0) & registers) != registers) return false;
  __cpuidex(extended, 7, 0);
  return (extended[1] & ebx) == ebx && (extended[2] & ecx) == ecx;
}
inline bool cpu_has_avx2() { return cpu_has(0x06, 1u << 5, 0); }
inline bool cpu_has_avx512() { return cpu_has(0xe6, 1u << 16 | 1u << 30 | 1u << 31, 1u << 1); }
#else
inline bool cpu_has_avx2() {
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2");
}
inline bool cpu_has_avx512() {
  return cpu_has_avx2() && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vbmi");
}
#endif

}  // namespace tensorpad
#endif
