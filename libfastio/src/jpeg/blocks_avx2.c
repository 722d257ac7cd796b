#include "blocks.h"

#ifdef FASTIO_HAS_AVX2
#include "image/avx2.h"

/* A constant vector, spelled out so that every compiler works it out as it compiles. */
#define FOUR_WORDS(WORD, n) WORD(n), WORD(n + 1), WORD(n + 2), WORD(n + 3)
#define VECTOR_OF(WORD)                                                                            \
    _mm256_setr_epi16(FOUR_WORDS(WORD, 0), FOUR_WORDS(WORD, 4), FOUR_WORDS(WORD, 8),               \
                      FOUR_WORDS(WORD, 12))

/* What each of eight pairs adds to an output. `inputs` says which input each word is. */
FASTIO_AVX2 FASTIO_INLINE __m256i weigh(__m256i pairs, const int8_t inputs[16], int output) {
#define WEIGHT(word) fastio__idct_weight(inputs[word], output)
    return _mm256_madd_epi16(pairs, VECTOR_OF(WEIGHT));
}

/* Eight transforms side by side. `in` holds pairs of inputs, as `inputs` says: 0 and 4, then 2 and
 * 6, then the odd ones. In each half of out[i] come four of output 2i, then four of the
 * next. */
FASTIO_AVX2 FASTIO_INLINE void transform(const __m256i in[4], const int8_t inputs[4][16], int shift,
                                         int offset, __m256i out[4]) {
    const __m256i bias = _mm256_set1_epi32((2 * offset + 1) << (shift - 1));
    __m256i sum = _mm256_add_epi32(weigh(in[0], inputs[0], 0), bias);
    __m256i difference = _mm256_add_epi32(weigh(in[0], inputs[0], 1), bias);
    __m256i outer = weigh(in[1], inputs[1], 0), inner = weigh(in[1], inputs[1], 1);
    const __m256i even[4] = {_mm256_add_epi32(sum, outer), _mm256_add_epi32(difference, inner),
                             _mm256_sub_epi32(difference, inner), _mm256_sub_epi32(sum, outer)};
    __m256i wide[8];
    for (int i = 0; i < 4; i++) {
        __m256i odd = _mm256_add_epi32(weigh(in[2], inputs[2], i), weigh(in[3], inputs[3], i));
        wide[i] = _mm256_srai_epi32(_mm256_add_epi32(even[i], odd), shift);
        wide[7 - i] = _mm256_srai_epi32(_mm256_sub_epi32(even[i], odd), shift);
    }
    for (int i = 0; i < 4; i++) out[i] = _mm256_packs_epi32(wide[2 * i], wide[2 * i + 1]);
}

#define PICK_WORDS(a, b, which)                                                                    \
    _mm256_castps_si256(_mm256_shuffle_ps(_mm256_castsi256_ps(a), _mm256_castsi256_ps(b), which))

/* The shuffle that brings word `word` of vector `vector` out of the eight slots from `start`, or
 * zero if it is not among them. See `arrange` for what the vectors hold. */
FASTIO_INLINE int16_t shuffle_of(int vector, int word, int start) {
    static const int8_t columns[16] = {0, 4, 2, 6, 1, 3, 5, 7, 1, 3, 5, 7, 0, 4, 2, 6};
    const int u = columns[word], v = (2 * vector + word / 8 - u) & 7;
    const int at = fastio__slot_of[8 * v + u] - start;
    return (int16_t)(at >= 0 && at < 8 ? 0x0100 + 0x0202 * at : -1);
}

/* Takes what it can of a vector's halves from the slots that start at `low` and at `high`. */
FASTIO_AVX2 FASTIO_INLINE __m256i pick(const int16_t *block, int vector, int low, int high) {
#define SHUFFLE(word) shuffle_of(vector, word, (word) < 8 ? low : high)
    const __m256i slots = low == high ? load_twice(block + low) : load32(block + low);
    return _mm256_shuffle_epi8(slots, VECTOR_OF(SHUFFLE));
}

/* The rows that `arrange` leaves in each word. */
static const int8_t arranged_rows[4][16] = {{0, 4, 4, 0, 0, 4, 4, 0, 0, 4, 0, 4, 4, 0, 4, 0},
                                            {2, 6, 6, 2, 6, 2, 2, 6, 2, 6, 6, 2, 6, 2, 2, 6},
                                            {1, 5, 5, 1, 7, 3, 3, 7, 1, 5, 7, 3, 5, 1, 3, 7},
                                            {3, 7, 7, 3, 1, 5, 5, 1, 7, 3, 5, 1, 3, 7, 1, 5}};

/* Turns zigzag order into pairs of rows, with the columns in the order 0 4 2 6 1 3 5 7.
 *
 * Each diagonal lies in one piece, and diagonals d and d + 8 together have one value of each
 * column. Vector i first takes those of d = 2i and d = 2i + 1 as its halves. Putting every row in
 * the same place in all columns would cost more shuffles, so the weights follow the rows
 * instead. */
FASTIO_AVX2 FASTIO_INLINE void arrange(const int16_t *block, __m256i pairs[4]) {
    const __m256i diagonals[4] = {_mm256_or_si256(pick(block, 0, 0, 0), pick(block, 0, 35, 43)),
                                  _mm256_or_si256(pick(block, 1, 2, 2), pick(block, 1, 46, 54)),
                                  _mm256_or_si256(pick(block, 2, 7, 15), pick(block, 2, 56, 56)),
                                  _mm256_or_si256(pick(block, 3, 20, 28), pick(block, 3, 56, 56))};
    __m256i even[2], odd[2];
    for (int i = 0; i < 2; i++) {
        even[i] = _mm256_unpacklo_epi16(diagonals[i], diagonals[i + 2]);
        odd[i] = _mm256_unpackhi_epi16(diagonals[i], diagonals[i + 2]);
    }
    for (int i = 0; i < 2; i++) {
        pairs[i] = _mm256_blend_epi32(even[i], even[1 - i], 0xAC);
        pairs[i + 2] = _mm256_permute2x128_si256(odd[i], odd[1 - i], 0x21);
    }
}

FASTIO_AVX2 FASTIO_INLINE void take_block(int16_t *block, const __m256i quantiser[4],
                                          __m256i pairs[4]) {
    __m256i in[4];
    arrange(block, in);
    for (int i = 0; i < 4; i++) {
        pairs[i] = _mm256_mullo_epi16(in[i], quantiser[i]);
        store32(block + 16 * i, _mm256_setzero_si256());
    }
}

/* With the columns in that order, the results come out paired for the next pass. */
FASTIO_AVX2 FASTIO_INLINE void first_pass(__m256i pairs[4]) {
    __m256i out[4];
    transform(pairs, arranged_rows, FASTIO_IDCT_FIRST_SHIFT, 0, out);
    for (int i = 0; i < 4; i++) pairs[i] = out[i];
}

/* Returns the magnitudes of the first pass's results. */
FASTIO_AVX2 FASTIO_INLINE __m256i turn(__m256i pairs[4]) {
    __m256i magnitudes = _mm256_setzero_si256();
    for (int i = 0; i < 4; i++)
        magnitudes = _mm256_or_si256(magnitudes, _mm256_abs_epi16(pairs[i]));
    const __m256i top[2] = {PICK_WORDS(pairs[0], pairs[1], 0x88),
                            PICK_WORDS(pairs[0], pairs[1], 0xDD)};
    const __m256i bottom[2] = {PICK_WORDS(pairs[2], pairs[3], 0x88),
                               PICK_WORDS(pairs[2], pairs[3], 0xDD)};
    for (int i = 0; i < 2; i++) {
        pairs[i] = _mm256_inserti128_si256(top[i], _mm256_castsi256_si128(bottom[i]), 1);
        pairs[i + 2] = _mm256_permute2x128_si256(top[i], bottom[i], 0x31);
    }
    return magnitudes;
}

FASTIO_AVX2 FASTIO_INLINE void second_pass(const __m256i pairs[4], uint8_t *to, size_t stride) {
    static const int8_t transpose[16] = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
#define EIGHT_TIMES(a, b) {a, b, a, b, a, b, a, b, a, b, a, b, a, b, a, b}
    static const int8_t columns[4][16] = {EIGHT_TIMES(0, 4), EIGHT_TIMES(2, 6), EIGHT_TIMES(1, 3),
                                          EIGHT_TIMES(5, 7)};
    __m256i out[4];
    transform(pairs, columns, FASTIO_IDCT_SECOND_SHIFT, 128, out);
    __m256i left = _mm256_shuffle_epi8(_mm256_packus_epi16(out[0], out[1]), load_twice(transpose));
    __m256i right = _mm256_shuffle_epi8(_mm256_packus_epi16(out[2], out[3]), load_twice(transpose));
    __m256i rows_0145 = _mm256_unpacklo_epi32(left, right);
    __m256i rows_2367 = _mm256_unpackhi_epi32(left, right);
    store_two_rows(to, stride, _mm256_castsi256_si128(rows_0145));
    store_two_rows(to + 2 * stride, stride, _mm256_castsi256_si128(rows_2367));
    store_two_rows(to + 4 * stride, stride, _mm256_extracti128_si256(rows_0145, 1));
    store_two_rows(to + 6 * stride, stride, _mm256_extracti128_si256(rows_2367, 1));
}

/* One stage at a time over all the blocks: any two together are too long a chain to overlap. */
FASTIO_AVX2 static int idct(const fastio__block_row *row) {
    __m256i pairs[FASTIO_RUN_BLOCKS][4], quantiser[4], magnitudes = _mm256_setzero_si256();
    const size_t count = row->count, block_step = row->block_step;
    const size_t out_step = row->out_step, stride = row->stride;
    int16_t *blocks = row->blocks;
    uint8_t *out = row->out;
    arrange(row->quantiser, quantiser);
    for (size_t i = 0; i < count; i++) take_block(blocks + i * block_step, quantiser, pairs[i]);
    for (size_t i = 0; i < count; i++) first_pass(pairs[i]);
    for (size_t i = 0; i < count; i++) magnitudes = _mm256_or_si256(magnitudes, turn(pairs[i]));
    for (size_t i = 0; i < count; i++) second_pass(pairs[i], out + i * out_step, stride);
    return _mm256_testz_si256(magnitudes, _mm256_set1_epi16(-FASTIO_IDCT_LIMIT));
}

/* Weighs the byte pairs that start at `near_row` and `far_row`. */
FASTIO_AVX2 FASTIO_INLINE __m256i blend(const uint8_t *near_row, const uint8_t *far_row, int left,
                                        int right, int bias) {
    const short weights = (short)(left | right << 8);
    __m256i sum = _mm256_add_epi16(
        _mm256_maddubs_epi16(load32(near_row), _mm256_set1_epi16((short)(3 * weights))),
        _mm256_maddubs_epi16(load32(far_row), _mm256_set1_epi16(weights)));
    return _mm256_srli_epi16(_mm256_add_epi16(sum, _mm256_set1_epi16((short)bias)), 4);
}

FASTIO_AVX2 static void widen(const uint8_t *near_row, const uint8_t *far_row, size_t count,
                              int even_bias, int odd_bias, uint8_t *out) {
    for (size_t i = 0; i < count; i += 32, near_row += 32, far_row += 32, out += 64) {
        __m256i from[2]; /* the two outputs of each even sample, and of each odd one */
        for (int odd = 0; odd < 2; odd++) {
            __m256i first = blend(near_row + odd - 1, far_row + odd - 1, 1, 3, even_bias);
            __m256i second = blend(near_row + odd, far_row + odd, 3, 1, odd_bias);
            from[odd] = _mm256_or_si256(first, _mm256_slli_epi16(second, 8));
        }
        store_halves(out, out + 32, _mm256_unpacklo_epi16(from[0], from[1]));
        store_halves(out + 16, out + 48, _mm256_unpackhi_epi16(from[0], from[1]));
    }
}

/* Byte 16 * part + i of sixteen RGB pixels belongs to this pixel. */
static const int8_t pixel_of[3][16] = {
    {0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 5},
    {5, 5, 6, 6, 6, 7, 7, 7, 8, 8, 8, 9, 9, 9, 10, 10},
    {10, 11, 11, 11, 12, 12, 12, 13, 13, 13, 14, 14, 14, 15, 15, 15}};

/* A channel's sixteen bytes fall at sixteen different places of the three vectors, so one shuffle
 * puts them all in place, and blends pick them. */
FASTIO_AVX2 FASTIO_INLINE void store_rgb(const __m256i planes[3], uint8_t *out) {
    static const int8_t spread[3][16] = {{0, 11, 6, 1, 12, 7, 2, 13, 8, 3, 14, 9, 4, 15, 10, 5},
                                         {5, 0, 11, 6, 1, 12, 7, 2, 13, 8, 3, 14, 9, 4, 15, 10},
                                         {10, 5, 0, 11, 6, 1, 12, 7, 2, 13, 8, 3, 14, 9, 4, 15}};
    static const int8_t thirds[18] = {0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1};
    __m256i placed[3];
    for (int i = 0; i < 3; i++) placed[i] = _mm256_shuffle_epi8(planes[i], load_twice(spread[i]));
    for (int part = 0; part < 3; part++) {
        __m256i bytes =
            _mm256_blendv_epi8(placed[part], placed[(part + 1) % 3], load_twice(thirds + 1));
        bytes = _mm256_blendv_epi8(bytes, placed[(part + 2) % 3], load_twice(thirds));
        store_halves(out + 16 * part, out + 48 + 16 * part, bytes);
    }
}

FASTIO_AVX2 FASTIO_INLINE __m256i widen_half(__m256i bytes, int high) {
    const __m256i zero = _mm256_setzero_si256();
    return high ? _mm256_unpackhi_epi8(bytes, zero) : _mm256_unpacklo_epi8(bytes, zero);
}

/* Weighs pairs of signed Cb and Cr. */
FASTIO_AVX2 FASTIO_INLINE __m256i weigh_chroma(__m256i pairs, int blue, int red) {
    return _mm256_maddubs_epi16(_mm256_set1_epi16((short)(blue | red << 8)), pairs);
}

/* The weights' high and low bytes are applied apart, so that the sums fit 16 bits. */
FASTIO_AVX2 FASTIO_INLINE __m256i green_part(__m256i pairs) {
    const int blue = -FASTIO_GREEN_FROM_CB, red = -FASTIO_GREEN_FROM_CR;
    __m256i low = weigh_chroma(pairs, blue % 256, red % 256);
    low = _mm256_srai_epi16(_mm256_add_epi16(low, _mm256_set1_epi16(255)), 8);
    const __m256i sum = _mm256_add_epi16(weigh_chroma(pairs, blue / 256, red / 256), low);
    return _mm256_mulhrs_epi16(sum, _mm256_set1_epi16(-256));
}

/* Twice the chroma by half the weight rounds as the whole weight does, for all 256 values. */
FASTIO_AVX2 FASTIO_INLINE __m256i times_weight(__m256i doubled, int fraction) {
    return _mm256_mulhrs_epi16(doubled, _mm256_set1_epi16((short)((32768 + fraction + 1) / 2)));
}

FASTIO_AVX2 static void to_rgb(const uint8_t *y, const uint8_t *cb, const uint8_t *cr, size_t count,
                               uint8_t *out) {
    const __m256i centre = _mm256_set1_epi8(-128);
    for (size_t x = 0; x < count; x += 32) {
        const __m256i blue = _mm256_xor_si256(load32(cb + x), centre);
        const __m256i red = _mm256_xor_si256(load32(cr + x), centre);
        __m256i wide[3][2], planes[3];
        for (int half = 0; half < 2; half++) {
            const __m256i luma = widen_half(load32(y + x), half);
            const __m256i pairs =
                half ? _mm256_unpackhi_epi8(blue, red) : _mm256_unpacklo_epi8(blue, red);
            const __m256i parts[3] = {times_weight(weigh_chroma(pairs, 0, 2), FASTIO_RED_FROM_CR),
                                      green_part(pairs),
                                      times_weight(weigh_chroma(pairs, 2, 0), FASTIO_BLUE_FROM_CB)};
            for (int i = 0; i < 3; i++) wide[i][half] = _mm256_add_epi16(luma, parts[i]);
        }
        for (int i = 0; i < 3; i++) planes[i] = _mm256_packus_epi16(wide[i][0], wide[i][1]);
        store_rgb(planes, out + 3 * x);
    }
}

FASTIO_AVX2 static void grey_to_rgb(const uint8_t *y, size_t count, uint8_t *out) {
    for (size_t x = 0; x < count; x += 16)
        for (size_t part = 0; part < 3; part++)
            store16(out + 3 * x + 16 * part,
                    _mm_shuffle_epi8(load16(y + x), load16(pixel_of[part])));
}

const fastio__jpeg_kernels fastio__jpeg_kernels_avx2 = {fastio__entropy_run_bmi2, idct, widen,
                                                        to_rgb, grey_to_rgb};
#endif
