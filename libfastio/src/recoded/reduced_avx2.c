/* The approximate mode's transforms, as jpeg/blocks_reduced.c defines them, with a block a lane. */
#include "strips.h"

#ifdef FASTIO_HAS_AVX2
#include <string.h>

#include "unpack_avx2.h"

/* Dequantises rows 0 and 2, and rows 1 and 3, of the first `size` columns. */
FASTIO_AVX2 FASTIO_INLINE void unpack_corner(const opened *group, const int16_t *quantiser,
                                             int size, __m256i columns[4][2]) {
    const uint8_t *values = group->values, *codes = group->codes;
    for (int u = 0; u < size; u++, codes += 4, quantiser += 8) {
        for (int i = 0; i < 2; i++) {
            __m256i pair = unpack(&values, codes[i]);
            if (u + i == 0) pair = _mm256_add_epi16(pair, pair_of(group->dc, 0));
            columns[u][i] = _mm256_mullo_epi16(pair, repeat_pair(quantiser + 2 * i));
        }
        values += fastio__pair_slots_of[codes[2]].size + fastio__pair_slots_of[codes[3]].size;
    }
}

/* Rounds away `shift` bits of one row of each block, and stores its first `size` samples. */
FASTIO_AVX2 FASTIO_INLINE void store_row(const __m256i row[4], int size, int shift, uint8_t *out,
                                         size_t stride) {
    static const int8_t by_block[3][16] = {{0, 1, 2, 3},
                                           {0, 4, 1, 5, 2, 6, 3, 7},
                                           {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15}};
    const __m256i bias = _mm256_set1_epi32(257 << (shift - 1));
    __m256i samples[4];
    for (int x = 0; x < 4; x++)
        samples[x] = _mm256_srai_epi32(_mm256_add_epi32(row[x % size], bias), shift);
    const __m256i packed = _mm256_packus_epi16(_mm256_packs_epi32(samples[0], samples[1]),
                                               _mm256_packs_epi32(samples[2], samples[3]));
    uint8_t bytes[32];
    store32(bytes, _mm256_shuffle_epi8(packed, load_twice(by_block[size / 2])));
    memcpy(out, bytes, FASTIO_GROUP_WIDTH * (size_t)size);
    memcpy(out + (size_t)size * stride, bytes + 16, FASTIO_GROUP_WIDTH * (size_t)size);
}

FASTIO_AVX2 FASTIO_INLINE void combine(__m256i sum, __m256i difference, __m256i outer,
                                       __m256i inner, __m256i out[4]) {
    out[0] = _mm256_add_epi32(sum, outer);
    out[1] = _mm256_add_epi32(difference, inner);
    out[2] = _mm256_sub_epi32(difference, inner);
    out[3] = _mm256_sub_epi32(sum, outer);
}

FASTIO_AVX2 FASTIO_INLINE __m256i times(__m256i values, int weight) {
    return _mm256_mullo_epi32(values, _mm256_set1_epi32(weight));
}

FASTIO_AVX2 FASTIO_INLINE void transform_4(__m256i columns[4][2], uint8_t *out, size_t stride) {
    const int one = FASTIO_IDCT_4_ONE, more = FASTIO_IDCT_4_NEAR, less = FASTIO_IDCT_4_FAR;
    __m256i halfway[4][4];
    for (int u = 0; u < 4; u++)
        combine(weigh(columns[u][0], one, one), weigh(columns[u][0], one, -one),
                weigh(columns[u][1], more, less), weigh(columns[u][1], less, -more), halfway[u]);
    for (int y = 0; y < 4; y++, out += stride) {
        __m256i in[4], row[4];
        for (int u = 0; u < 4; u++) in[u] = _mm256_srai_epi32(halfway[u][y], 6);
        combine(times(_mm256_add_epi32(in[0], in[2]), one),
                times(_mm256_sub_epi32(in[0], in[2]), one),
                _mm256_add_epi32(times(in[1], more), times(in[3], less)),
                _mm256_sub_epi32(times(in[1], less), times(in[3], more)), row);
        store_row(row, 4, 13, out, stride);
    }
}

FASTIO_AVX2 FASTIO_INLINE void transform_2(__m256i columns[4][2], uint8_t *out, size_t stride) {
    for (int sign = 1; sign >= -1; sign -= 2, out += stride) {
        __m256i in[2];
        for (int u = 0; u < 2; u++)
            in[u] = _mm256_add_epi32(weigh(columns[u][0], 1, 0), weigh(columns[u][1], sign, 0));
        const __m256i row[4] = {_mm256_add_epi32(in[0], in[1]), _mm256_sub_epi32(in[0], in[1])};
        store_row(row, 2, 3, out, stride);
    }
}

FASTIO_AVX2 FASTIO_INLINE int decode_strip(fastio__strip strip, int size) {
    for (; strip.count > 0; strip.count--, strip.out += FASTIO_GROUP_WIDTH * size) {
        opened group;
        __m256i columns[4][2];
        strip.groups = open_group(strip.groups, strip.end, &group);
        if (!strip.groups) return 0;
        unpack_corner(&group, strip.quantiser, size, columns);
        if (size == 4) transform_4(columns, strip.out, strip.stride);
        else if (size == 2) transform_2(columns, strip.out, strip.stride);
        else store_row((__m256i[4]){weigh(columns[0][0], 1, 0)}, 1, 3, strip.out, strip.stride);
    }
    return 1;
}

FASTIO_AVX2 int fastio__reduced_strip_avx2(fastio__strip strip) {
    if (strip.block_size == 4) return decode_strip(strip, 4);
    return strip.block_size == 2 ? decode_strip(strip, 2) : decode_strip(strip, 1);
}
#endif
