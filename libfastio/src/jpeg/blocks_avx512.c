#include "blocks.h"

#ifdef FASTIO_HAS_AVX2
#include "image/avx512.h"

/* Inputs travel in pairs: `u` with `u + 2`. */
FASTIO_INLINE int pair_for(int x, int u) {
    return fastio__pair(fastio__idct_weight(u, x), fastio__idct_weight(u + 2, x));
}

/* Sixteen outputs, and the sixteen that mirror them, from two even and two odd pairs of inputs. */
FASTIO_AVX512 FASTIO_INLINE void butterfly(const __m512i in[4], const __m512i weights[4], int bias,
                                           __m512i *outputs, __m512i *mirrored) {
    __m512i even = _mm512_dpwssd_epi32(_mm512_set1_epi32(bias), in[0], weights[0]);
    __m512i odd = _mm512_madd_epi16(in[2], weights[2]);
    even = _mm512_dpwssd_epi32(even, in[1], weights[1]);
    odd = _mm512_dpwssd_epi32(odd, in[3], weights[3]);
    *outputs = _mm512_add_epi32(even, odd);
    *mirrored = _mm512_sub_epi32(even, odd);
}

/* Makes row `y` from pair `v` in the first half of each quarter, and the next row from the other
 * pair in the second half. */
FASTIO_AVX512 FASTIO_INLINE __m512i column_weights(int y, int v) {
    const int first = pair_for(y, v), second = pair_for(y + 1, v ^ 4);
    return _mm512_set4_epi32(second, second, first, first);
}

/* The first pass takes a vector of even rows and one of odd rows. Each quarter of those has two
 * columns: 0 and 2, 4 and 6, 1 and 3, 5 and 7. In it come a pair of rows of each column, and then
 * the other pair of each. These give 8 * row + column for each word. */
#define EVEN_ROWS(i) (8 * (i / 8 % 2 * 4 + i / 2 % 2 * 2) + i / 16 % 2 * 4 + i / 32 + i / 4 % 2 * 2)
#define ODD_ROWS(i) (EVEN_ROWS(i) + 8)

/* The results come out paired for the next pass, with rows 0 1 2 3 in each quarter of `halves[0]`
 * and 7 6 5 4 in each of `halves[1]`. */
FASTIO_AVX512 FASTIO_INLINE void first_pass(int16_t *block, const __m512i quantiser[2],
                                            const __m512i slots[2], __m512i halves[2]) {
    __m512i zigzag[2], in[4], wide[2][2];
    for (int i = 0; i < 2; i++) {
        zigzag[i] = _mm512_mullo_epi16(load64(block + 32 * i), quantiser[i]);
        store64(block + 32 * i, _mm512_setzero_si512());
    }
    for (int odd = 0; odd < 2; odd++) {
        in[2 * odd] = _mm512_permutex2var_epi16(zigzag[0], slots[odd], zigzag[1]);
        in[2 * odd + 1] = _mm512_shuffle_epi32(in[2 * odd], _MM_PERM_BADC);
    }
    for (int i = 0; i < 2; i++) {
        const __m512i weights[4] = {column_weights(2 * i, 0), column_weights(2 * i, 4),
                                    column_weights(2 * i, 1), column_weights(2 * i, 5)};
        butterfly(in, weights, 1 << (FASTIO_IDCT_FIRST_SHIFT - 1), &wide[0][i], &wide[1][i]);
    }
    for (int half = 0; half < 2; half++)
        halves[half] =
            _mm512_packs_epi32(_mm512_srai_epi32(wide[half][0], FASTIO_IDCT_FIRST_SHIFT),
                               _mm512_srai_epi32(wide[half][1], FASTIO_IDCT_FIRST_SHIFT));
}

/* Makes column `x` in quarter `x`. */
FASTIO_AVX512 FASTIO_INLINE __m512i row_weights(int u) {
    const int a = pair_for(0, u), b = pair_for(1, u), c = pair_for(2, u), d = pair_for(3, u);
    return _mm512_set_epi32(d, d, d, d, c, c, c, c, b, b, b, b, a, a, a, a);
}

/* Where the second pass leaves sample `i` of a block. */
#define SAMPLE(i) (16 * FOLDED(i % 8) + i % 8 / 4 + 2 * FOLDED(i / 8) + i / 32 * 8)

/* A load can copy one quarter to all four, which is all the transposing that is needed. */
FASTIO_AVX512 FASTIO_INLINE void second_pass(const __m512i halves[2], uint8_t *to, size_t stride) {
    static const uint8_t row_by_row[64] = BYTE_ORDER_OF(SAMPLE);
    const __m512i weights[4] = {row_weights(0), row_weights(4), row_weights(1), row_weights(5)};
    __m512i words[2];
    for (int half = 0; half < 2; half++) {
        __m512i in[4], left, right;
        for (int i = 0; i < 4; i++)
            in[i] = _mm512_broadcast_i32x4(load16((const uint8_t *)(halves + half) + 16 * i));
        butterfly(in, weights, 257 << (FASTIO_IDCT_SECOND_SHIFT - 1), &left, &right);
        words[half] = shift_and_pair(left, right, FASTIO_IDCT_SECOND_SHIFT);
    }
    const __m512i rows = permute(_mm512_packus_epi16(words[0], words[1]), row_by_row);
    store_two_rows(to, stride, _mm512_castsi512_si128(rows));
    store_two_rows(to + 2 * stride, stride, _mm512_extracti32x4_epi32(rows, 1));
    store_two_rows(to + 4 * stride, stride, _mm512_extracti32x4_epi32(rows, 2));
    store_two_rows(to + 6 * stride, stride, _mm512_extracti32x4_epi32(rows, 3));
}

FASTIO_AVX512 static int idct(const fastio__block_row *given) {
    static const uint8_t places[2][64] = {BYTE_ORDER_OF(EVEN_ROWS), BYTE_ORDER_OF(ODD_ROWS)};
    const fastio__block_row row = *given; /* which the stores cannot then alias */
    const __m512i slots[2] = {permute(load64(fastio__slot_of), places[0]),
                              permute(load64(fastio__slot_of), places[1])};
    const __m512i quantiser[2] = {load64(row.quantiser), load64(row.quantiser + 32)};
    __m512i halves[FASTIO_RUN_BLOCKS][2], magnitudes = _mm512_setzero_si512();
    for (size_t i = 0; i < row.count; i++) {
        first_pass(row.blocks + i * row.block_step, quantiser, slots, halves[i]);
        magnitudes = _mm512_ternarylogic_epi32(magnitudes, _mm512_abs_epi16(halves[i][0]),
                                               _mm512_abs_epi16(halves[i][1]), 0xFE /* or */);
    }
    for (size_t i = 0; i < row.count; i++)
        second_pass(halves[i], row.out + i * row.out_step, row.stride);
    return !_mm512_test_epi16_mask(magnitudes, _mm512_set1_epi16(-FASTIO_IDCT_LIMIT));
}

/* Sixteen times the output that lies between each pair of neighbours. */
FASTIO_AVX512 FASTIO_INLINE __m512i between(__m512i near_pairs, __m512i far_pairs, short weights,
                                            int bias) {
    const __m512i near_part = _mm512_maddubs_epi16(near_pairs, _mm512_set1_epi16(3 * weights));
    const __m512i far_part = _mm512_maddubs_epi16(far_pairs, _mm512_set1_epi16(weights));
    return _mm512_add_epi16(_mm512_add_epi16(near_part, _mm512_set1_epi16((short)bias)), far_part);
}

#define NEIGHBOURS(i) (i / 2 + i % 2)

/* Two neighbours give the odd output of the first and the even output of the second. */
FASTIO_AVX512 static void widen(const uint8_t *near_row, const uint8_t *far_row, size_t count,
                                int even_bias, int odd_bias, uint8_t *out) {
    static const uint8_t neighbours[64] = BYTE_ORDER_OF(NEIGHBOURS);
    const int first = 3 * near_row[0] + far_row[0], before = 3 * near_row[-1] + far_row[-1];
    out[0] = (uint8_t)((3 * first + before + even_bias) >> 4);
    for (size_t i = 0; i < count; i += 32) {
        const __m512i near_pairs = permute(load64(near_row + i), neighbours);
        const __m512i far_pairs = permute(load64(far_row + i), neighbours);
        const __m512i odd = between(near_pairs, far_pairs, 0x0103, odd_bias);
        const __m512i even = between(near_pairs, far_pairs, 0x0301, even_bias);
        store64(out + 2 * i + 1, _mm512_mask_blend_epi8(ODD_BYTES, _mm512_srli_epi16(odd, 4),
                                                        _mm512_slli_epi16(even, 4)));
    }
}

/* Twice the centred chroma of every second pixel. Doubling leaves room for factors above one. */
FASTIO_AVX512 FASTIO_INLINE __m512i doubled(const uint8_t *chroma, int odd) {
    const __m512i centred = _mm512_xor_si512(load64(chroma), _mm512_set1_epi8(-128));
    return _mm512_maddubs_epi16(_mm512_set1_epi16(odd ? 0x0200 : 0x0002), centred);
}

/* Half of 1 + fraction is rounded up, which changes the result for none of the 256 values. */
FASTIO_AVX512 FASTIO_INLINE __m512i scaled(__m512i chroma, int fraction) {
    return _mm512_mulhrs_epi16(chroma, _mm512_set1_epi16((short)((32768 + fraction + 1) / 2)));
}

FASTIO_AVX512 FASTIO_INLINE __m512i green_of(__m512i blue, __m512i red) {
    const __m512i weights =
        _mm512_set1_epi32(fastio__pair(FASTIO_GREEN_FROM_CB, FASTIO_GREEN_FROM_CR));
    const __m512i half = _mm512_set1_epi32(1 << 15);
    const __m512i low = _mm512_dpwssd_epi32(half, _mm512_unpacklo_epi16(blue, red), weights);
    const __m512i high = _mm512_dpwssd_epi32(half, _mm512_unpackhi_epi16(blue, red), weights);
    /* The upper halves of the sums, without the three steps of shifting and packing. */
    const __m512i uppers = _mm512_set1_epi64(0x0F0E0B0A07060302);
    return _mm512_mask_shuffle_epi8(_mm512_shuffle_epi8(low, uppers), 0xFF00FF00FF00FF00u, high,
                                    uppers);
}

/* Stores 64 RGB pixels, but leaves out the last third if that would go beyond the slack. */
FASTIO_AVX512 FASTIO_INLINE void store_pixels(const __m512i thirds[3], size_t wanted,
                                              uint8_t *out) {
    store64(out, thirds[0]);
    store64(out + 64, thirds[1]);
    if (3 * wanted > 128) store64(out + 128, thirds[2]);
}

/* Channel `c` of pixel `p` belongs at byte 3p + c of three vectors, and no two pixels share a place
 * modulo 64. So one permutation puts a whole plane in place, and blends pick from the three. As 43
 * is the inverse of 3, it finds the pixel of a place. Sixteen pixels come even ones first. */
#define PACKED(p) (p / 16 * 16 + p % 2 * 8 + p % 16 / 2)
#define RED(i) PACKED((43 * i % 64))
#define GREEN(i) PACKED((43 * (i + 63) % 64))
#define BLUE(i) PACKED((43 * (i + 62) % 64))

FASTIO_AVX512 static void to_rgb(const uint8_t *y, const uint8_t *cb, const uint8_t *cr,
                                 size_t count, uint8_t *out) {
    static const uint8_t spread[3][64] = {BYTE_ORDER_OF(RED), BYTE_ORDER_OF(GREEN),
                                          BYTE_ORDER_OF(BLUE)};
    const uint64_t every_third = 0x9249249249249249u;
    for (size_t x = 0; x < count; x += 64) {
        __m512i wide[3][2], placed[3], thirds[3];
        for (int odd = 0; odd < 2; odd++) {
            const __m512i blue = doubled(cb + x, odd), red = doubled(cr + x, odd);
            const __m512i luma = odd ? _mm512_srli_epi16(load64(y + x), 8)
                                     : _mm512_and_si512(load64(y + x), _mm512_set1_epi16(255));
            wide[0][odd] = _mm512_add_epi16(luma, scaled(red, FASTIO_RED_FROM_CR));
            wide[1][odd] = _mm512_add_epi16(luma, green_of(blue, red));
            wide[2][odd] = _mm512_add_epi16(luma, scaled(blue, FASTIO_BLUE_FROM_CB));
        }
        for (int i = 0; i < 3; i++)
            placed[i] = permute(_mm512_packus_epi16(wide[i][0], wide[i][1]), spread[i]);
        for (int i = 0; i < 3; i++) {
            thirds[i] = _mm512_mask_blend_epi8(every_third << 1, placed[i], placed[(i + 1) % 3]);
            thirds[i] = _mm512_mask_blend_epi8(every_third << 2, thirds[i], placed[(i + 2) % 3]);
        }
        store_pixels(thirds, count - x, out + 3 * x);
    }
}

#define FIRST_THIRD(i) (i / 3)
#define SECOND_THIRD(i) ((i + 64) / 3)
#define LAST_THIRD(i) ((i + 128) / 3)

FASTIO_AVX512 static void grey_to_rgb(const uint8_t *y, size_t count, uint8_t *out) {
    static const uint8_t tripled[3][64] = {BYTE_ORDER_OF(FIRST_THIRD), BYTE_ORDER_OF(SECOND_THIRD),
                                           BYTE_ORDER_OF(LAST_THIRD)};
    for (size_t x = 0; x < count; x += 64) {
        __m512i thirds[3];
        for (int i = 0; i < 3; i++) thirds[i] = permute(load64(y + x), tripled[i]);
        store_pixels(thirds, count - x, out + 3 * x);
    }
}

const fastio__jpeg_kernels fastio__jpeg_kernels_avx512 = {fastio__entropy_run_bmi2, idct, widen,
                                                          to_rgb, grey_to_rgb};
#endif
