/* From a group's bytes to vectors in which each 32-bit lane holds a pair of one block's values. */
#ifndef FASTIO_RECODED_UNPACK_AVX2_H
#define FASTIO_RECODED_UNPACK_AVX2_H

#include "group.h"
#include "image/avx2.h"
#include "pairs.h"

typedef struct opened {
    uint8_t codes[32]; /* by pair */
    const uint8_t *values;
    uint32_t busy; /* a bit for each pair that is not all zeros */
    int16_t dc;
} opened;

FASTIO_AVX2 FASTIO_INLINE __m256i repeat_pair(const int16_t pair[2]) {
    int32_t both;
    memcpy(&both, pair, sizeof both);
    return _mm256_set1_epi32(both);
}

FASTIO_AVX2 FASTIO_INLINE __m256i low_nibbles(__m256i bytes) {
    return _mm256_and_si256(bytes, _mm256_set1_epi8(15));
}

/* Byte `ranks[i]` of a whole vector, for each i. */
FASTIO_AVX2 FASTIO_INLINE __m256i pick(__m256i bytes, __m256i ranks) {
    return _mm256_blendv_epi8(_mm256_shuffle_epi8(_mm256_permute4x64_epi64(bytes, 0x44), ranks),
                              _mm256_shuffle_epi8(_mm256_permute4x64_epi64(bytes, 0xEE), ranks),
                              _mm256_slli_epi16(ranks, 3));
}

FASTIO_AVX2 FASTIO_INLINE __m256i read_codes(const uint8_t *list, fastio__group_header header) {
    const __m256i fours = _mm256_setr_epi16(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    __m256i brief = _mm256_cvtepu8_epi16(load16(list + header.full));
    brief = low_nibbles(_mm256_or_si256(brief, _mm256_slli_epi16(brief, 4)));
    const __m256i is_full = _mm256_cmpgt_epi16(_mm256_set1_epi16((short)header.full), fours);
    const __m256i is_listed =
        _mm256_cmpgt_epi16(_mm256_set1_epi16((short)(header.full + header.brief)), fours);
    brief = _mm256_shuffle_epi8(load_twice(fastio__brief_codes), brief);
    const __m256i codes = _mm256_blendv_epi8(brief, load32(list), is_full);
    return pick(_mm256_and_si256(codes, is_listed), load32(fastio__pair_ranks));
}

FASTIO_AVX2 FASTIO_INLINE uint32_t total_width(__m256i codes) {
    const __m256i widths = load_twice(fastio__code_widths);
    const __m256i sizes =
        _mm256_add_epi8(_mm256_shuffle_epi8(widths, low_nibbles(codes)),
                        _mm256_shuffle_epi8(widths, low_nibbles(_mm256_srli_epi16(codes, 4))));
    __m128i sums = _mm_add_epi8(_mm256_castsi256_si128(sizes), _mm256_extracti128_si256(sizes, 1));
    sums = _mm_sad_epu8(sums, _mm_setzero_si128());
    return (uint32_t)_mm_cvtsi128_si32(_mm_add_epi32(sums, _mm_unpackhi_epi64(sums, sums)));
}

/* Returns the next group, or NULL if this one is damaged. */
FASTIO_AVX2 FASTIO_INLINE const uint8_t *open_group(const uint8_t *at, const uint8_t *end,
                                                    opened *group) {
    const fastio__group_header header = fastio__group_header_at(at);
    const __m256i codes = read_codes(at + FASTIO_GROUP_HEADER_BYTES, header);
    if (!fastio__group_fits(header, total_width(codes), (size_t)(end - at))) return NULL;
    store32(group->codes, codes);
    group->values = at + fastio__group_values(header);
    group->busy = ~(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(codes, _mm256_setzero_si256()));
    group->dc = header.dc;
    return at + header.size;
}

/* Unpacks the pair at `*values`, and moves past it. */
FASTIO_AVX2 FASTIO_INLINE __m256i unpack(const uint8_t **values, size_t codes) {
    const fastio__pair_lanes *lanes = &fastio__pair_lanes_of[codes];
    const fastio__pair_slots *slots = &fastio__pair_slots_of[codes];
    const uint8_t *start = *values;
    *values += slots->size;
    __m256i pair = _mm256_shuffle_epi8(load_halves(start, *values - 16), load32(lanes->bytes));
    pair = _mm256_mullo_epi16(pair, load32(lanes->raise));
    pair = _mm256_mulhi_epi16(pair, repeat_pair(slots->scale));
    return _mm256_sign_epi16(pair, repeat_pair(slots->sign));
}

FASTIO_AVX2 FASTIO_INLINE __m256i weigh(__m256i pairs, int first, int second) {
    return _mm256_madd_epi16(pairs, pair_of(first, second));
}

#endif
