/* Each half of a vector holds the eight blocks of a group. Both halves take the same inputs, which
 * a load copies for nothing, and make different outputs of them. */
#include "strips.h"

#ifdef FASTIO_HAS_AVX2
#include "image/avx512.h"
#include "unpack_avx2.h"

/* Groups are opened this many at a time, so that unpacking need not wait for their codes. */
#define BATCH 16

/* The pairs of inputs of both passes, as the slots of a column have them. */
static const uint8_t paired[4][2] = {{0, 2}, {1, 3}, {6, 4}, {7, 5}};

/* Makes output `x` in the first half, and the next in the second. */
FASTIO_AVX512 FASTIO_INLINE __m512i weights_for(int x, int pair) {
    const int u = paired[pair][0], v = paired[pair][1];
    const int a = fastio__pair(fastio__idct_weight(u, x), fastio__idct_weight(v, x));
    const int b = fastio__pair(fastio__idct_weight(u, x + 1), fastio__idct_weight(v, x + 1));
    return _mm512_set_epi32(b, b, b, b, b, b, b, b, a, a, a, a, a, a, a, a);
}

/* Gives outputs 0 and 1, 2 and 3, 7 and 6, 5 and 4, not yet shifted, from two or four pairs that
 * lie `step` bytes apart. */
FASTIO_AVX512 FASTIO_INLINE void transform(const void *first, size_t step, int pairs, int bias,
                                           __m512i out[4]) {
    __m512i in[4];
    for (int pair = 0; pair < pairs; pair++)
        in[pair] = _mm512_broadcast_i64x4(load32((const uint8_t *)first + (size_t)pair * step));
    for (int i = 0; i < 2; i++) {
        __m512i even = _mm512_dpwssd_epi32(_mm512_set1_epi32(bias), in[0], weights_for(2 * i, 0));
        __m512i odd = _mm512_madd_epi16(in[1], weights_for(2 * i, 1));
        if (pairs == 4) {
            even = _mm512_dpwssd_epi32(even, in[2], weights_for(2 * i, 2));
            odd = _mm512_dpwssd_epi32(odd, in[3], weights_for(2 * i, 3));
        }
        out[i] = _mm512_add_epi32(even, odd);
        out[i + 2] = _mm512_sub_epi32(even, odd);
    }
}

/* How many pairs of columns and of rows count: two, if the rest are all zeros, or else four. */
FASTIO_INLINE int pairs_across(const opened *group) { return group->busy >> 16 ? 4 : 2; }
FASTIO_INLINE int pairs_down(const opened *group) { return group->busy & 0xCCCCCCCC ? 4 : 2; }

FASTIO_AVX512 FASTIO_INLINE void dequantise(const opened *group, const int16_t *quantiser, int down,
                                            __m256i columns[8][4]) {
    const uint8_t *values = group->values, *codes = group->codes;
    __m256i dc = pair_of(group->dc, 0);
    for (int u = 0, width = 2 * pairs_across(group); u < width; u++, codes += 4, quantiser += 8) {
        for (int i = 0; i < down; i++) {
            const __m256i pair = unpack(&values, codes[i]);
            columns[u][i] = _mm256_mullo_epi16(i ? pair : _mm256_add_epi16(pair, dc),
                                               repeat_pair(quantiser + 2 * i));
        }
        dc = _mm256_setzero_si256();
    }
}

/* `halfway` gets each pair of columns, with the rows in the order that `transform` gives. */
FASTIO_AVX512 FASTIO_INLINE void first_pass(__m256i columns[8][4], int across, int down,
                                            __m512i halfway[4][4]) {
    const int shift = FASTIO_IDCT_FIRST_SHIFT;
    for (int pair = 0; pair < across; pair++) {
        __m512i out[2][4];
        for (int i = 0; i < 2; i++)
            transform(columns[paired[pair][i]], sizeof(__m256i), down, 1 << (shift - 1), out[i]);
        for (int i = 0; i < 4; i++)
            halfway[pair][i] =
                _mm512_mask_blend_epi16(ODD_WORDS, _mm512_srai_epi32(out[0][i], shift),
                                        _mm512_slli_epi32(out[1][i], 16 - shift));
    }
}

/* Where the second pass leaves sample `i` of one row of all eight blocks. */
#define SAMPLE(i)                                                                                  \
    (FOLDED(i % 8) % 2 * 32 + i / 32 * 16 + FOLDED(i % 8) / 2 * 8 + i / 8 % 4 * 2 + i % 8 / 4)

FASTIO_AVX512 FASTIO_INLINE void second_pass(__m512i halfway[4][4], int across, uint8_t *out,
                                             size_t stride) {
    static const uint8_t block_by_block[64] = BYTE_ORDER_OF(SAMPLE);
    const int shift = FASTIO_IDCT_SECOND_SHIFT;
    for (size_t y = 0; y < 8; y++, out += stride) {
        __m512i x[4];
        transform((const uint8_t *)halfway + sizeof(__m256i) * (y < 4 ? y : 11 - y),
                  sizeof *halfway, across, 257 << (shift - 1), x);
        const __m512i samples = permute(_mm512_packus_epi16(shift_and_pair(x[0], x[2], shift),
                                                            shift_and_pair(x[1], x[3], shift)),
                                        block_by_block);
        store32(out, _mm512_castsi512_si256(samples));
        store32(out + 8 * stride, _mm512_extracti64x4_epi64(samples, 1));
    }
}

/* Each group is unpacked between the passes of the one before, so that no stage waits for the
 * last. */
FASTIO_AVX512 FASTIO_INLINE void decode_groups(const opened *groups, int32_t count,
                                               fastio__strip strip) {
    __m256i columns[8][4];
    __m512i halfway[4][4];
    for (int32_t i = 0;; i++) {
        const int down = i < count ? pairs_down(&groups[i]) : 0;
        if (down == 4) dequantise(&groups[i], strip.quantiser, 4, columns);
        else if (down == 2) dequantise(&groups[i], strip.quantiser, 2, columns);
        if (i > 0) {
            if (pairs_across(&groups[i - 1]) == 4) second_pass(halfway, 4, strip.out, strip.stride);
            else second_pass(halfway, 2, strip.out, strip.stride);
            strip.out += 8 * FASTIO_GROUP_WIDTH;
        }
        if (down == 4) first_pass(columns, pairs_across(&groups[i]), 4, halfway);
        else if (down == 2) first_pass(columns, pairs_across(&groups[i]), 2, halfway);
        else return;
    }
}

FASTIO_AVX512 int fastio__strip_avx512(fastio__strip strip) {
    while (strip.count > 0) {
        opened groups[BATCH];
        const int32_t count = FASTIO_MIN(strip.count, BATCH);
        for (int32_t i = 0; i < count; i++)
            if (!(strip.groups = open_group(strip.groups, strip.end, &groups[i]))) return 0;
        decode_groups(groups, count, strip);
        strip.count -= count;
        strip.out += 8 * FASTIO_GROUP_WIDTH * count;
    }
    return 1;
}
#endif
