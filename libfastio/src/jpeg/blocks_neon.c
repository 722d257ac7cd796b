#include "blocks.h"

#ifdef FASTIO_HAS_NEON
#include "idct_neon.h"

/* Dequantises a block into rows, and zeroes it. Its low and high bytes are looked up apart, as each
 * then fits one table of 64 bytes. */
FASTIO_INLINE void take_rows(int16_t *block, const int16_t *quantiser, int16x8_t rows[8]) {
    uint8x16x4_t low, high;
    for (int i = 0; i < 4; i++) {
        uint8x16_t two[2];
        for (int j = 0; j < 2; j++, block += 8, quantiser += 8) {
            two[j] = vreinterpretq_u8_s16(vmulq_s16(vld1q_s16(block), vld1q_s16(quantiser)));
            vst1q_s16(block, vdupq_n_s16(0));
        }
        low.val[i] = vuzp1q_u8(two[0], two[1]);
        high.val[i] = vuzp2q_u8(two[0], two[1]);
    }
    for (int i = 0; i < 4; i++) {
        const uint8x16_t slots = vld1q_u8(fastio__slot_of + 16 * i);
        const uint8x16_t lows = vqtbl4q_u8(low, slots), highs = vqtbl4q_u8(high, slots);
        rows[2 * i] = vreinterpretq_s16_u8(vzip1q_u8(lows, highs));
        rows[2 * i + 1] = vreinterpretq_s16_u8(vzip2q_u8(lows, highs));
    }
}

static int idct(const fastio__block_row *given) {
    fastio__block_row row = *given;
    int16x8_t largest = vdupq_n_s16(0);
    for (; row.count > 0; row.count--, row.blocks += row.block_step, row.out += row.out_step) {
        int16x8_t rows[8];
        int32x4_t low[8], high[8];
        take_rows(row.blocks, row.quantiser, rows);
        transform(rows, low, high);
        for (int i = 0; i < 8; i++) {
            rows[i] = vqrshrn_high_n_s32(vqrshrn_n_s32(low[i], FASTIO_IDCT_FIRST_SHIFT), high[i],
                                         FASTIO_IDCT_FIRST_SHIFT);
            largest = vmaxq_s16(largest, vqabsq_s16(rows[i]));
        }
        transpose(rows);
        transform(rows, low, high);
        for (int i = 0; i < 8; i++)
            rows[i] = vshrn_high_n_s32(vshrn_n_s32(low[i], 16), high[i], 16);
        transpose(rows);
        for (size_t y = 0; y < 8; y++) {
            int8x8_t centred = vqrshrn_n_s16(rows[y], FASTIO_IDCT_SECOND_SHIFT - 16);
            vst1_u8(row.out + y * row.stride, veor_u8(vreinterpret_u8_s8(centred), vdup_n_u8(128)));
        }
    }
    return vmaxvq_s16(largest) < FASTIO_IDCT_LIMIT;
}

static uint16x8_t blend(const uint8_t *near_row, const uint8_t *far_row) {
    return vmlal_u8(vmovl_u8(vld1_u8(far_row)), vld1_u8(near_row), vdup_n_u8(3));
}

static void widen(const uint8_t *near_row, const uint8_t *far_row, size_t count, int even_bias,
                  int odd_bias, uint8_t *out) {
    const uint16x8_t biases[2] = {vdupq_n_u16((uint16_t)even_bias),
                                  vdupq_n_u16((uint16_t)odd_bias)};
    for (size_t i = 0; i < count; i += 8, near_row += 8, far_row += 8) {
        const uint16x8_t centre = blend(near_row, far_row);
        uint8x8x2_t pairs;
        for (int odd = 0; odd < 2; odd++) {
            uint16x8_t side = blend(near_row + 2 * odd - 1, far_row + 2 * odd - 1);
            pairs.val[odd] = vshrn_n_u16(vmlaq_n_u16(vaddq_u16(side, biases[odd]), centre, 3), 4);
        }
        vst2_u8(out + 2 * i, pairs);
    }
}

static int16x8_t centred_chroma(const uint8_t *from) {
    return vreinterpretq_s16_u16(vsubl_u8(vld1_u8(from), vdup_n_u8(128)));
}

static int16x4_t green_part(int16x4_t blue, int16x4_t red) {
    return vrshrn_n_s32(
        vmlal_n_s16(vmull_n_s16(blue, FASTIO_GREEN_FROM_CB), red, FASTIO_GREEN_FROM_CR), 15);
}

static void to_rgb(const uint8_t *y, const uint8_t *cb, const uint8_t *cr, size_t count,
                   uint8_t *out) {
    for (size_t x = 0; x < count; x += 8) {
        const int16x8_t luma = vreinterpretq_s16_u16(vmovl_u8(vld1_u8(y + x)));
        const int16x8_t blue = centred_chroma(cb + x), red = centred_chroma(cr + x);
        const int16x8_t parts[3] = {
            vaddq_s16(red, vqrdmulhq_n_s16(red, FASTIO_RED_FROM_CR)),
            vcombine_s16(green_part(vget_low_s16(blue), vget_low_s16(red)),
                         green_part(vget_high_s16(blue), vget_high_s16(red))),
            vaddq_s16(blue, vqrdmulhq_n_s16(blue, FASTIO_BLUE_FROM_CB))};
        uint8x8x3_t pixels;
        for (int i = 0; i < 3; i++) pixels.val[i] = vqmovun_s16(vaddq_s16(luma, parts[i]));
        vst3_u8(out + 3 * x, pixels);
    }
}

static void grey_to_rgb(const uint8_t *y, size_t count, uint8_t *out) {
    for (size_t x = 0; x < count; x += 16) {
        uint8x16x3_t pixels;
        pixels.val[0] = pixels.val[1] = pixels.val[2] = vld1q_u8(y + x);
        vst3q_u8(out + 3 * x, pixels);
    }
}

const fastio__jpeg_kernels fastio__jpeg_kernels_neon = {fastio__entropy_run, idct, widen, to_rgb,
                                                        grey_to_rgb};
#endif
