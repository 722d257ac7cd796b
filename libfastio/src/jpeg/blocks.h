/* From coefficients to RGB, with libjpeg's accurate arithmetic. blocks_scalar.c defines the
 * results. Kernels may read and write FASTIO_SLACK bytes past the end of a row. */
#ifndef FASTIO_JPEG_BLOCKS_H
#define FASTIO_JPEG_BLOCKS_H

#include "entropy.h"

/* The weights of libjpeg's "islow" transform, multiplied out. Output i is EVEN(i) + ODD(i), and
 * output 7 - i is their difference. ODD(i) weighs inputs 1, 3, 5 and 7. EVEN(i) is the sum (i = 0,
 * 3) or difference of inputs 0 and 4, plus (i = 0, 1) or minus a rotation of inputs 2 and 6. */
enum { FASTIO_IDCT_ONE = 8192, FASTIO_IDCT_FIRST_SHIFT = 11, FASTIO_IDCT_SECOND_SHIFT = 18 };
static const int16_t fastio__idct_rotation[2][2] = {{10703, 4433}, {4433, -10704}};
static const int16_t fastio__idct_odd[4][4] = {{11363, 9633, 6437, 2260},
                                               {9633, -2259, -11362, -6436},
                                               {6437, -11362, 2261, 9633},
                                               {2260, -6436, 9633, -11363}};

/* The weights of the approximate mode's transform of four points. */
enum { FASTIO_IDCT_4_ONE = 256, FASTIO_IDCT_4_NEAR = 334, FASTIO_IDCT_4_FAR = 139 };

/* What an input adds to one of the first four outputs. */
FASTIO_INLINE int16_t fastio__idct_weight(int input, int output) {
    const int inner = output == 1 || output == 2, sign = output < 2 ? 1 : -1;
    if (input % 2) return fastio__idct_odd[output][input / 2];
    if (input % 4) return (int16_t)(fastio__idct_rotation[inner][input / 4] * sign);
    return input && inner ? -FASTIO_IDCT_ONE : FASTIO_IDCT_ONE;
}

/* If the first pass stays under this, as it does for any real picture, no build of libjpeg-turbo
 * overflows its 16-bit sums. */
#define FASTIO_IDCT_LIMIT 16384

/* JFIF's colour matrix, in units of 2^-15. Red and blue also gain their whole chroma. */
enum {
    FASTIO_RED_FROM_CR = 13173,
    FASTIO_GREEN_FROM_CB = -11277,
    FASTIO_GREEN_FROM_CR = -23401,
    FASTIO_BLUE_FROM_CB = 25297
};

/* The slot in zigzag order of the coefficient in row v and column u, at 8 * v + u. */
static const uint8_t fastio__slot_of[64] = {
    0,  1,  5,  6,  14, 15, 27, 28, 2,  4,  7,  13, 16, 26, 29, 42, 3,  8,  12, 17, 25, 30,
    41, 43, 9,  11, 18, 24, 31, 40, 44, 53, 10, 19, 23, 32, 39, 45, 52, 54, 20, 22, 33, 38,
    46, 51, 55, 60, 21, 34, 37, 47, 50, 56, 59, 61, 35, 36, 48, 49, 57, 58, 62, 63};

/* Blocks in zigzag order that share a quantiser and lie evenly spaced, in a lane and in a plane. */
typedef struct fastio__block_row {
    int16_t *blocks;
    size_t count, block_step; /* no more blocks than a run has */
    const int16_t *quantiser; /* laid out as a block is */
    uint8_t *out;
    size_t out_step, stride;
} fastio__block_row;

FASTIO_INLINE int16_t fastio__dequantised(const fastio__block_row *row, int v, int u) {
    const int slot = fastio__slot_of[8 * v + u];
    return (int16_t)(row->blocks[slot] * row->quantiser[slot]);
}

/* Dequantises and transforms the blocks, and zeroes them. Returns 0 if one reached the limit. */
typedef int fastio__idct(const fastio__block_row *row);

typedef struct fastio__jpeg_kernels {
    void (*entropy)(fastio__entropy *entropy);
    fastio__idct *idct;
    /* Doubles the width of (3 * near + far) / 4 with a triangle filter, reading a sample beyond
     * each end. Even and odd outputs get their own rounding, in sixteenths. */
    void (*widen)(const uint8_t *near_row, const uint8_t *far_row, size_t count, int even_bias,
                  int odd_bias, uint8_t *out);
    void (*to_rgb)(const uint8_t *y, const uint8_t *cb, const uint8_t *cr, size_t count,
                   uint8_t *out);
    void (*grey_to_rgb)(const uint8_t *y, size_t count, uint8_t *out);
} fastio__jpeg_kernels;

extern const fastio__jpeg_kernels fastio__jpeg_kernels_scalar;
extern const fastio__jpeg_kernels fastio__jpeg_kernels_avx2;
extern const fastio__jpeg_kernels fastio__jpeg_kernels_avx512;
extern const fastio__jpeg_kernels fastio__jpeg_kernels_neon;

/* For the approximate mode: the n x n lowest frequencies give n x n samples. */
fastio__idct fastio__idct_4, fastio__idct_2, fastio__idct_1;

static inline fastio__idct *fastio__idct_for(const fastio__jpeg_kernels *kernels, int size) {
    if (size == 8) return kernels->idct;
    return size == 4 ? fastio__idct_4 : size == 2 ? fastio__idct_2 : fastio__idct_1;
}

static inline uint8_t fastio__clamp(int32_t value) {
    return (uint8_t)FASTIO_MIN(FASTIO_MAX(value, 0), 255);
}

#endif
