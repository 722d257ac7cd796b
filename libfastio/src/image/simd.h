/* What differs between compilers and processors. */
#ifndef FASTIO_SIMD_H
#define FASTIO_SIMD_H

#include "fastio_image.h"

#if (defined(__x86_64__) || defined(_M_X64)) && !defined(_M_ARM64EC)
#define FASTIO_HAS_AVX2 1
#elif defined(__aarch64__) || defined(_M_ARM64)
#define FASTIO_HAS_NEON 1
#endif

/* AVX2 and AVX-512 are enabled function by function, so that no other code can come to need
 * them. */
#if defined(__GNUC__) || defined(__clang__)
#define FASTIO_AVX2 __attribute__((target("avx2,bmi,bmi2,f16c,movbe")))
#define FASTIO_AVX512                                                                              \
    __attribute__((target("avx2,bmi,bmi2,f16c,movbe,avx512f,avx512bw,avx512dq,avx512vl,"           \
                          "avx512vbmi,avx512vnni")))
#define FASTIO_INLINE static inline __attribute__((always_inline))
#define FASTIO_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define FASTIO_PREFETCH(address) __builtin_prefetch(address)
#else
#define FASTIO_AVX2
#define FASTIO_AVX512
#define FASTIO_INLINE static __forceinline
#define FASTIO_UNLIKELY(condition) (condition)
#define FASTIO_PREFETCH(address) ((void)(address))
#endif

#if defined(_MSC_VER) && !defined(__clang__)
#include <intrin.h>

FASTIO_INLINE size_t fastio__trailing_zeros(uint64_t word) {
    unsigned long count;
    _BitScanForward64(&count, word);
    return count;
}
#else
FASTIO_INLINE size_t fastio__trailing_zeros(uint64_t word) {
    return (unsigned)__builtin_ctzll(word);
}
#endif

static inline void fastio__prefetch(const uint8_t *bytes, size_t size) {
    for (size_t at = 0; at < size; at += 64) FASTIO_PREFETCH(bytes + at);
}

/* Code that has no AVX-512 form runs its AVX2 one at that level. */
static inline int fastio__runs_avx2(int32_t simd) {
    return simd == FASTIO_SIMD_AVX2 || simd == FASTIO_SIMD_AVX512;
}

#define FASTIO_MIN(a, b) ((a) < (b) ? (a) : (b))
#define FASTIO_MAX(a, b) ((a) > (b) ? (a) : (b))

#endif
