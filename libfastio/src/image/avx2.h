/* Unaligned loads and stores for the AVX2 files. */
#ifndef FASTIO_AVX2_H
#define FASTIO_AVX2_H

#include <immintrin.h>
#include <string.h>

#include "simd.h"

FASTIO_AVX2 FASTIO_INLINE __m128i load8(const void *from) { return _mm_loadu_si64(from); }

FASTIO_AVX2 FASTIO_INLINE __m128i load16(const void *from) { return _mm_loadu_si128(from); }

FASTIO_AVX2 FASTIO_INLINE __m256i load32(const void *from) { return _mm256_loadu_si256(from); }

FASTIO_AVX2 FASTIO_INLINE __m256i load_halves(const void *low, const void *high) {
    return _mm256_inserti128_si256(_mm256_castsi128_si256(load16(low)), load16(high), 1);
}

FASTIO_AVX2 FASTIO_INLINE __m256i load_twice(const void *from) {
    return _mm256_broadcastsi128_si256(load16(from));
}

FASTIO_AVX2 FASTIO_INLINE void store16(void *to, __m128i value) { _mm_storeu_si128(to, value); }

FASTIO_AVX2 FASTIO_INLINE void store32(void *to, __m256i value) { _mm256_storeu_si256(to, value); }

FASTIO_AVX2 FASTIO_INLINE void store_halves(void *low, void *high, __m256i value) {
    store16(low, _mm256_castsi256_si128(value));
    store16(high, _mm256_extracti128_si256(value, 1));
}

FASTIO_AVX2 FASTIO_INLINE void store_two_rows(uint8_t *out, size_t stride, __m128i rows) {
    const int64_t first = _mm_cvtsi128_si64(rows);
    memcpy(out, &first, 8);
    _mm_storeh_pi((__m64 *)(out + stride), _mm_castsi128_ps(rows));
}

/* Two 16-bit weights, as a multiplication of pairs takes them. */
FASTIO_INLINE int fastio__pair(int first, int second) {
    return (int)((uint32_t)second << 16 | (uint16_t)first);
}

FASTIO_AVX2 FASTIO_INLINE __m256i pair_of(int first, int second) {
    return _mm256_set1_epi32(fastio__pair(first, second));
}

#endif
