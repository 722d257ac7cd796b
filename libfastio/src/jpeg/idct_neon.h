/* The parts of the IDCT that do not depend on what a lane is. */
#ifndef FASTIO_JPEG_IDCT_NEON_H
#define FASTIO_JPEG_IDCT_NEON_H

#include <arm_neon.h>

#include "blocks.h"

/* Four transforms side by side, not yet shifted. */
FASTIO_INLINE void transform_half(const int16x4_t in[8], int32x4_t out[8]) {
    const int32x4_t first = vshll_n_s16(in[0], 13);
    const int32x4_t sum = vmlal_n_s16(first, in[4], FASTIO_IDCT_ONE);
    const int32x4_t difference = vmlsl_n_s16(first, in[4], FASTIO_IDCT_ONE);
    int32x4_t turned[2];
    for (int i = 0; i < 2; i++)
        turned[i] = vmlal_n_s16(vmull_n_s16(in[2], fastio__idct_rotation[i][0]), in[6],
                                fastio__idct_rotation[i][1]);
    const int32x4_t even[4] = {vaddq_s32(sum, turned[0]), vaddq_s32(difference, turned[1]),
                               vsubq_s32(difference, turned[1]), vsubq_s32(sum, turned[0])};
    for (int i = 0; i < 4; i++) {
        int32x4_t odd = vmull_n_s16(in[1], fastio__idct_odd[i][0]);
        for (int j = 1; j < 4; j++) odd = vmlal_n_s16(odd, in[2 * j + 1], fastio__idct_odd[i][j]);
        out[i] = vaddq_s32(even[i], odd);
        out[7 - i] = vsubq_s32(even[i], odd);
    }
}

FASTIO_INLINE void transform(const int16x8_t in[8], int32x4_t low[8], int32x4_t high[8]) {
    int16x4_t halves[8];
    for (int i = 0; i < 8; i++) halves[i] = vget_low_s16(in[i]);
    transform_half(halves, low);
    for (int i = 0; i < 8; i++) halves[i] = vget_high_s16(in[i]);
    transform_half(halves, high);
}

/* Three perfect shuffles transpose eight vectors of eight. */
FASTIO_INLINE void transpose(int16x8_t rows[8]) {
    for (int round = 0; round < 3; round++) {
        int16x8_t mixed[8];
        for (int i = 0; i < 4; i++) {
            mixed[2 * i] = vzip1q_s16(rows[i], rows[i + 4]);
            mixed[2 * i + 1] = vzip2q_s16(rows[i], rows[i + 4]);
        }
        for (int i = 0; i < 8; i++) rows[i] = mixed[i];
    }
}

#endif
