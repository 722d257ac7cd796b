/* Transforms for the approximate mode, which drop the frequencies that a smaller block cannot show.
 * Every SIMD level shares them. */
#include "blocks.h"

FASTIO_INLINE void clear(int16_t *block) { memset(block, 0, 64 * sizeof *block); }

/* The 4-point transform, times 256. */
FASTIO_INLINE void transform(const int32_t in[4], int32_t out[4]) {
    const int32_t sum = FASTIO_IDCT_4_ONE * (in[0] + in[2]);
    const int32_t difference = FASTIO_IDCT_4_ONE * (in[0] - in[2]);
    const int32_t outer = FASTIO_IDCT_4_NEAR * in[1] + FASTIO_IDCT_4_FAR * in[3];
    const int32_t inner = FASTIO_IDCT_4_FAR * in[1] - FASTIO_IDCT_4_NEAR * in[3];
    out[0] = sum + outer;
    out[1] = difference + inner;
    out[2] = difference - inner;
    out[3] = sum - outer;
}

int fastio__idct_4(const fastio__block_row *given) {
    fastio__block_row row = *given;
    for (; row.count > 0; row.count--, row.blocks += row.block_step, row.out += row.out_step) {
        int32_t transposed[4][4], in[4], out[4];
        for (int u = 0; u < 4; u++) {
            for (int v = 0; v < 4; v++) in[v] = fastio__dequantised(&row, v, u);
            transform(in, out);
            for (int y = 0; y < 4; y++) transposed[y][u] = out[y] >> 6;
        }
        clear(row.blocks);
        for (size_t y = 0; y < 4; y++) {
            transform(transposed[y], out);
            for (size_t x = 0; x < 4; x++)
                row.out[y * row.stride + x] = fastio__clamp(((out[x] + 4096) >> 13) + 128);
        }
    }
    return 1;
}

int fastio__idct_2(const fastio__block_row *given) {
    fastio__block_row row = *given;
    for (; row.count > 0; row.count--, row.blocks += row.block_step, row.out += row.out_step) {
        const int32_t mean = fastio__dequantised(&row, 0, 0) + 8 * 128 + 4;
        const int32_t across = fastio__dequantised(&row, 0, 1);
        const int32_t down = fastio__dequantised(&row, 1, 0);
        const int32_t diagonal = fastio__dequantised(&row, 1, 1);
        clear(row.blocks);
        row.out[0] = fastio__clamp((mean + down + (across + diagonal)) >> 3);
        row.out[1] = fastio__clamp((mean + down - (across + diagonal)) >> 3);
        row.out[row.stride] = fastio__clamp((mean - down + (across - diagonal)) >> 3);
        row.out[row.stride + 1] = fastio__clamp((mean - down - (across - diagonal)) >> 3);
    }
    return 1;
}

int fastio__idct_1(const fastio__block_row *given) {
    fastio__block_row row = *given;
    for (; row.count > 0; row.count--, row.blocks += row.block_step, row.out += row.out_step) {
        row.out[0] = fastio__clamp(((fastio__dequantised(&row, 0, 0) + 4) >> 3) + 128);
        clear(row.blocks);
    }
    return 1;
}
