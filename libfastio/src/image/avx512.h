/* Loads, stores and byte orders for the AVX-512 files. */
#ifndef FASTIO_AVX512_H
#define FASTIO_AVX512_H

#include "avx2.h"

/* The 64 bytes of a permutation, from a macro that says where byte `i` of the result comes from. */
#define EACH_OF_4(FROM, i) FROM((i)), FROM((i + 1)), FROM((i + 2)), FROM((i + 3))
#define EACH_OF_16(FROM, i)                                                                        \
    EACH_OF_4(FROM, i), EACH_OF_4(FROM, i + 4), EACH_OF_4(FROM, i + 8), EACH_OF_4(FROM, i + 12)
#define BYTE_ORDER_OF(FROM)                                                                        \
    {EACH_OF_16(FROM, 0), EACH_OF_16(FROM, 16), EACH_OF_16(FROM, 32), EACH_OF_16(FROM, 48)}

/* Which of a transform's first four outputs shares its butterfly with output `n`. */
#define FOLDED(n) (n < 4 ? n : 7 - n)

#define EVEN_BYTES 0x5555555555555555u
#define ODD_BYTES 0xAAAAAAAAAAAAAAAAu
#define ODD_WORDS 0xAAAAAAAAu

/* The mask of the first `count` elements, from 1 to 64. */
FASTIO_INLINE uint64_t first_of(size_t count) { return UINT64_MAX >> (64 - count); }

FASTIO_AVX512 FASTIO_INLINE __m512i load64(const void *from) { return _mm512_loadu_si512(from); }

FASTIO_AVX512 FASTIO_INLINE void store64(void *to, __m512i value) {
    _mm512_storeu_si512(to, value);
}

FASTIO_AVX512 FASTIO_INLINE __m512i permute(__m512i bytes, const uint8_t order[64]) {
    return _mm512_permutexvar_epi8(load64(order), bytes);
}

/* Puts bits `shift` and up of `low` and of `high`, at least 16, in the two halves of each word. */
FASTIO_AVX512 FASTIO_INLINE __m512i shift_and_pair(__m512i low, __m512i high, int shift) {
    return _mm512_mask_srai_epi16(_mm512_srai_epi32(low, shift), ODD_WORDS, high, shift - 16);
}

#endif
