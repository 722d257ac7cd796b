#include "blocks.h"

/* Transforms the 8 values at `in` that lie 8 apart. */
FASTIO_INLINE void transform(const int16_t *in, int shift, int32_t out[8]) {
    const int32_t half = 1 << (shift - 1);
    const int32_t sum = (in[0] + in[32]) * FASTIO_IDCT_ONE + half;
    const int32_t difference = (in[0] - in[32]) * FASTIO_IDCT_ONE + half;
    int32_t turned[2];
    for (int i = 0; i < 2; i++)
        turned[i] = in[16] * fastio__idct_rotation[i][0] + in[48] * fastio__idct_rotation[i][1];
    const int32_t even[4] = {sum + turned[0], difference + turned[1], difference - turned[1],
                             sum - turned[0]};
    for (int i = 0; i < 4; i++) {
        int32_t odd = 0;
        for (int j = 0; j < 4; j++) odd += in[8 + 16 * j] * fastio__idct_odd[i][j];
        out[i] = (even[i] + odd) >> shift;
        out[7 - i] = (even[i] - odd) >> shift;
    }
}

static int idct(const fastio__block_row *given) {
    fastio__block_row row = *given;
    int in_range = 1;
    for (; row.count > 0; row.count--, row.blocks += row.block_step, row.out += row.out_step) {
        int16_t values[64], transposed[64];
        int32_t line[8];
        for (int i = 0; i < 64; i++) values[i] = fastio__dequantised(&row, i / 8, i % 8);
        memset(row.blocks, 0, sizeof values);
        for (int u = 0; u < 8; u++) {
            transform(values + u, FASTIO_IDCT_FIRST_SHIFT, line);
            for (int y = 0; y < 8; y++) {
                in_range &= abs(line[y]) < FASTIO_IDCT_LIMIT;
                transposed[8 * u + y] = (int16_t)line[y];
            }
        }
        for (size_t y = 0; y < 8; y++) {
            transform(transposed + y, FASTIO_IDCT_SECOND_SHIFT, line);
            for (size_t x = 0; x < 8; x++)
                row.out[y * row.stride + x] = fastio__clamp(line[x] + 128);
        }
    }
    return in_range;
}

static void widen(const uint8_t *near_row, const uint8_t *far_row, size_t count, int even_bias,
                  int odd_bias, uint8_t *out) {
    for (size_t i = 0; i < count; i++, near_row++, far_row++) {
        const int centre = 3 * (3 * near_row[0] + far_row[0]);
        out[2 * i] = (uint8_t)((centre + 3 * near_row[-1] + far_row[-1] + even_bias) >> 4);
        out[2 * i + 1] = (uint8_t)((centre + 3 * near_row[1] + far_row[1] + odd_bias) >> 4);
    }
}

static void to_rgb(const uint8_t *y, const uint8_t *cb, const uint8_t *cr, size_t count,
                   uint8_t *out) {
    for (size_t x = 0; x < count; x++) {
        const int32_t blue = cb[x] - 128, red = cr[x] - 128, half = 1 << 14;
        const int32_t green = blue * FASTIO_GREEN_FROM_CB + red * FASTIO_GREEN_FROM_CR;
        out[3 * x] = fastio__clamp(y[x] + red + ((red * FASTIO_RED_FROM_CR + half) >> 15));
        out[3 * x + 1] = fastio__clamp(y[x] + ((green + half) >> 15));
        out[3 * x + 2] = fastio__clamp(y[x] + blue + ((blue * FASTIO_BLUE_FROM_CB + half) >> 15));
    }
}

static void grey_to_rgb(const uint8_t *y, size_t count, uint8_t *out) {
    for (size_t x = 0; x < count; x++) out[3 * x] = out[3 * x + 1] = out[3 * x + 2] = y[x];
}

const fastio__jpeg_kernels fastio__jpeg_kernels_scalar = {fastio__entropy_run, idct, widen, to_rgb,
                                                          grey_to_rgb};
