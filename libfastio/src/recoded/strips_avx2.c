/* Each 32-bit lane is a block, so nothing is transposed until the samples are stored. */
#include "strips.h"

#ifdef FASTIO_HAS_AVX2
#include "unpack_avx2.h"

/* Groups are opened this many at a time, so that the transforms need not wait for their codes. */
#define BATCH 16

FASTIO_AVX2 FASTIO_INLINE void butterflies(const __m256i even[4], const __m256i odd[4],
                                           __m256i out[8]) {
    for (int i = 0; i < 4; i++) {
        out[i] = _mm256_add_epi32(even[i], odd[i]);
        out[7 - i] = _mm256_sub_epi32(even[i], odd[i]);
    }
}

/* `in` holds inputs 0 and 4, 6 and 2, 1 and 3, 7 and 5. The outputs are not yet shifted. */
FASTIO_AVX2 FASTIO_INLINE void transform_eight(const __m256i in[4], __m256i bias, __m256i out[8]) {
    const int one = FASTIO_IDCT_ONE;
    const __m256i sum = _mm256_add_epi32(weigh(in[0], one, one), bias);
    const __m256i difference = _mm256_add_epi32(weigh(in[0], one, -one), bias);
    const __m256i outer = weigh(in[1], fastio__idct_rotation[0][1], fastio__idct_rotation[0][0]);
    const __m256i inner = weigh(in[1], fastio__idct_rotation[1][1], fastio__idct_rotation[1][0]);
    const __m256i even[4] = {_mm256_add_epi32(sum, outer), _mm256_add_epi32(difference, inner),
                             _mm256_sub_epi32(difference, inner), _mm256_sub_epi32(sum, outer)};
    __m256i odd[4];
    for (int i = 0; i < 4; i++) {
        const int16_t *weights = fastio__idct_odd[i];
        odd[i] = _mm256_add_epi32(weigh(in[2], weights[0], weights[1]),
                                  weigh(in[3], weights[3], weights[2]));
    }
    butterflies(even, odd, out);
}

/* The same where `in` holds inputs 0 and 2, 1 and 3, and the others are zeros. */
FASTIO_AVX2 FASTIO_INLINE void transform_four(const __m256i in[2], __m256i bias, __m256i out[8]) {
    const int outer = fastio__idct_rotation[0][0], inner = fastio__idct_rotation[1][0];
    const int turns[4] = {outer, inner, -inner, -outer};
    __m256i even[4], odd[4];
    for (int i = 0; i < 4; i++) {
        even[i] = _mm256_add_epi32(weigh(in[0], FASTIO_IDCT_ONE, turns[i]), bias);
        odd[i] = weigh(in[1], fastio__idct_odd[i][0], fastio__idct_odd[i][1]);
    }
    butterflies(even, odd, out);
}

/* Unpacks and transforms `width` columns, of which only the first four rows count unless `tall`. */
FASTIO_AVX2 FASTIO_INLINE void first_pass(const opened *group, const int16_t *quantiser, int width,
                                          int tall, __m256i columns[8][8]) {
    const __m256i bias = _mm256_set1_epi32(1 << (FASTIO_IDCT_FIRST_SHIFT - 1));
    const uint8_t *values = group->values, *codes = group->codes;
    __m256i dc = pair_of(group->dc, 0);
    for (int u = 0; u < width; u++, codes += 4, quantiser += 8) {
        __m256i in[4];
        for (int i = 0; i < (tall ? 4 : 2); i++) in[i] = unpack(&values, codes[i]);
        in[0] = _mm256_add_epi16(in[0], dc);
        dc = _mm256_setzero_si256();
        for (int i = 0; i < (tall ? 4 : 2); i++)
            in[i] = _mm256_mullo_epi16(in[i], repeat_pair(quantiser + 2 * i));
        if (tall) {
            const __m256i paired[4] = {_mm256_blend_epi16(in[0], in[2], 0xAA),
                                       _mm256_blend_epi16(in[2], in[0], 0xAA), in[1], in[3]};
            transform_eight(paired, bias, columns[u]);
        } else {
            transform_four(in, bias, columns[u]);
        }
    }
}

/* Shifts two vectors of 32-bit values right, and pairs the low halves of the results. */
FASTIO_AVX2 FASTIO_INLINE __m256i narrow(__m256i first, __m256i second, int shift) {
    second = shift < 16 ? _mm256_slli_epi32(second, 16 - shift)
                        : _mm256_srai_epi32(second, shift - 16);
    return _mm256_blend_epi16(_mm256_srai_epi32(first, shift), second, 0xAA);
}

/* Stores one row of each block. */
FASTIO_AVX2 FASTIO_INLINE void store_row(const __m256i samples[8], uint8_t *out, size_t stride) {
    __m256i pairs[4];
    for (int i = 0; i < 4; i++)
        pairs[i] = narrow(samples[2 * i], samples[2 * i + 1], FASTIO_IDCT_SECOND_SHIFT);
    const __m256i at_0145 = _mm256_packus_epi16(pairs[0], pairs[2]);
    const __m256i at_2367 = _mm256_packus_epi16(pairs[1], pairs[3]);
    const __m256i left = _mm256_unpacklo_epi16(at_0145, at_2367);
    const __m256i right = _mm256_unpackhi_epi16(at_0145, at_2367);
    store_halves(out, out + 8 * stride, _mm256_unpacklo_epi32(left, right));
    store_halves(out + 16, out + 8 * stride + 16, _mm256_unpackhi_epi32(left, right));
}

/* Only the first four columns count unless `wide`. */
FASTIO_AVX2 FASTIO_INLINE void second_pass(__m256i columns[8][8], int wide, uint8_t *out,
                                           size_t stride) {
    static const uint8_t of_eight[4][2] = {{0, 4}, {6, 2}, {1, 3}, {7, 5}};
    static const uint8_t of_four[2][2] = {{0, 2}, {1, 3}};
    const __m256i bias = _mm256_set1_epi32(257 << (FASTIO_IDCT_SECOND_SHIFT - 1));
    for (int y = 0; y < 8; y++, out += stride) {
        __m256i in[4], samples[8];
        for (int i = 0; i < (wide ? 4 : 2); i++) {
            const uint8_t *pair = wide ? of_eight[i] : of_four[i];
            in[i] = narrow(columns[pair[0]][y], columns[pair[1]][y], FASTIO_IDCT_FIRST_SHIFT);
        }
        if (wide) transform_eight(in, bias, samples);
        else transform_four(in, bias, samples);
        store_row(samples, out, stride);
    }
}

FASTIO_AVX2 FASTIO_INLINE void decode_group(const opened *group, const int16_t *quantiser,
                                            uint8_t *out, size_t stride) {
    __m256i columns[8][8];
    const int width = group->busy >> 16 ? 8 : 4;
    if (group->busy & 0xCCCCCCCC) first_pass(group, quantiser, width, 1, columns);
    else first_pass(group, quantiser, width, 0, columns);
    if (width == 8) second_pass(columns, 1, out, stride);
    else second_pass(columns, 0, out, stride);
}

FASTIO_AVX2 int fastio__strip_avx2(fastio__strip strip) {
    for (; strip.count > 0; strip.count -= BATCH) {
        opened groups[BATCH];
        const int32_t count = FASTIO_MIN(strip.count, BATCH);
        for (int32_t i = 0; i < count; i++) {
            strip.groups = open_group(strip.groups, strip.end, &groups[i]);
            if (!strip.groups) return 0;
        }
        for (int32_t i = 0; i < count; i++, strip.out += 8 * FASTIO_GROUP_WIDTH)
            decode_group(&groups[i], strip.quantiser, strip.out, strip.stride);
    }
    return 1;
}
#endif
