#include "kernels.h"

#ifdef FASTIO_HAS_NEON
#include <arm_neon.h>

static void quick_rows(const uint8_t *const *rows, const int32_t *weights, size_t taps,
                       size_t count, int16_t *out) {
    if (count < 16) {
        fastio__kernels_scalar.quick_rows(rows, weights, taps, count, out);
        return;
    }
    FOR_EACH_STEP(i, count, 16) {
        int16x8_t low = vdupq_n_s16((int16_t)(taps / 2)), high = low;
        for (size_t tap = 0; tap < taps; tap++) {
            /* The multiply is signed, and 1.0 fits only as a negative number. */
            const int16x8_t weight = vdupq_n_s16((int16_t)-weights[tap]);
            uint8x16_t row = vld1q_u8(rows[tap] + i);
            int16x8_t a = vreinterpretq_s16_u16(vshll_n_u8(vget_low_u8(row), FASTIO_FRACTION_BITS));
            int16x8_t b = vreinterpretq_s16_u16(vshll_high_n_u8(row, FASTIO_FRACTION_BITS));
            low = vaddq_s16(low, vqdmulhq_s16(vnegq_s16(a), weight));
            high = vaddq_s16(high, vqdmulhq_s16(vnegq_s16(b), weight));
        }
        vst1q_s16(out + i, low);
        vst1q_s16(out + i + 8, high);
    }
}

static uint8x8_t exact_levels(int32x4_t low, int32x4_t high) {
    return vqmovun_s16(vcombine_s16(vmovn_s32(vrshrq_n_s32(low, FASTIO_EXACT_BITS)),
                                    vmovn_s32(vrshrq_n_s32(high, FASTIO_EXACT_BITS))));
}

static int16x8_t widen(const uint8_t *from) {
    return vreinterpretq_s16_u16(vmovl_u8(vld1_u8(from)));
}

static void exact_rows(const uint8_t *const *rows, const int32_t *weights, size_t taps,
                       size_t count, uint8_t *out) {
    if (count < 8) {
        fastio__kernels_scalar.exact_rows(rows, weights, taps, count, out);
        return;
    }
    FOR_EACH_STEP(i, count, 8) {
        int32x4_t low = vdupq_n_s32(0), high = low;
        for (size_t tap = 0; tap < taps; tap++) {
            int16x8_t values = widen(rows[tap] + i);
            low = vmlaq_n_s32(low, vmovl_s16(vget_low_s16(values)), weights[tap]);
            high = vmlaq_n_s32(high, vmovl_high_s16(values), weights[tap]);
        }
        vst1_u8(out + i, exact_levels(low, high));
    }
}

/* Both column kernels give each pixel four sums, whatever the number of channels. */
static const uint8_t keep[5][16] = {[1] = {0, 4, 8, 12},
                                    [3] = {0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14},
                                    [4] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}};

static void quick_columns(const int16_t *in, const fastio__columns *columns, uint8_t *out) {
    enum { LAST_SHIFT = FASTIO_QUICK_COLUMN_BITS + FASTIO_FRACTION_BITS - 16 };
    const size_t channels = columns->channels, pairs = columns->taps / 2, count = columns->count;
    const uint8x16_t order = vld1q_u8(keep[channels]);
    for (size_t x = 0; x < count; x += 4, out += 4 * channels) {
        const int16_t *weights = fastio__quick_pair(columns, x, 0);
        const int32_t *offsets = columns->offsets + x;
        int32x4_t sums[4] = {vdupq_n_s32(0), vdupq_n_s32(0), vdupq_n_s32(0), vdupq_n_s32(0)};
        for (size_t pair = 0; pair < pairs; pair++, weights += 8 * FASTIO_COLUMN_GROUP) {
            for (size_t part = 0; part < 4; part++) {
                const int16_t *from = in + offsets[part] + 2 * pair * channels;
                int16x4_t weight = vld1_s16(weights + 16 * part);
                sums[part] = vmlal_lane_s16(sums[part], vld1_s16(from), weight, 0);
                sums[part] = vmlal_lane_s16(sums[part], vld1_s16(from + channels), weight, 1);
            }
        }
        int16x8_t low = vshrn_high_n_s32(vshrn_n_s32(sums[0], 16), sums[1], 16);
        int16x8_t high = vshrn_high_n_s32(vshrn_n_s32(sums[2], 16), sums[3], 16);
        uint8x16_t pixels = vqrshrun_high_n_s16(vqrshrun_n_s16(low, LAST_SHIFT), high, LAST_SHIFT);
        vst1q_u8(out, vqtbl1q_u8(pixels, order));
    }
}

static void exact_columns(const uint8_t *in, const fastio__columns *columns, uint8_t *out) {
    const size_t channels = columns->channels, taps = columns->taps, count = columns->count;
    const uint8x8_t order = vld1_u8(keep[channels]);
    for (size_t x = 0; x < count; x += 2, out += 2 * channels) {
        const int32_t *offsets = columns->offsets + x, *weights = columns->exact + x * taps;
        int32x4_t sums[2] = {vdupq_n_s32(0), vdupq_n_s32(0)};
        for (size_t tap = 0; tap < taps; tap++) {
            for (size_t part = 0; part < 2; part++) {
                int16x4_t values = vget_low_s16(widen(in + offsets[part] + tap * channels));
                sums[part] = vmlaq_n_s32(sums[part], vmovl_s16(values), weights[part * taps + tap]);
            }
        }
        vst1_u8(out, vtbl1_u8(exact_levels(sums[0], sums[1]), order));
    }
}

static uint8x16_t reversed(uint8x16_t bytes) {
    bytes = vrev64q_u8(bytes);
    return vextq_u8(bytes, bytes, 8);
}

static void mirror(const uint8_t *in, size_t count, size_t channels, uint8_t *out) {
    if (count < 16) {
        fastio__kernels_scalar.mirror(in, count, channels, out);
        return;
    }
    FOR_EACH_STEP(x, count, 16) {
        const uint8_t *from = in + (count - 16 - x) * channels;
        if (channels == 1) {
            vst1q_u8(out + x, reversed(vld1q_u8(from)));
        } else if (channels == 3) {
            uint8x16x3_t pixels = vld3q_u8(from);
            for (int channel = 0; channel < 3; channel++)
                pixels.val[channel] = reversed(pixels.val[channel]);
            vst3q_u8(out + 3 * x, pixels);
        } else {
            uint8x16x4_t pixels = vld4q_u8(from);
            for (int channel = 0; channel < 4; channel++)
                pixels.val[channel] = reversed(pixels.val[channel]);
            vst4q_u8(out + 4 * x, pixels);
        }
    }
}

static void split(const uint8_t *in, size_t count, size_t channels, uint8_t *out, size_t stride) {
    if (count < 16) {
        fastio__kernels_scalar.split(in, count, channels, out, stride);
        return;
    }
    FOR_EACH_STEP(x, count, 16) {
        if (channels == 3) {
            uint8x16x3_t pixels = vld3q_u8(in + 3 * x);
            for (size_t plane = 0; plane < 3; plane++)
                vst1q_u8(out + plane * stride + x, pixels.val[plane]);
        } else {
            uint8x16x4_t pixels = vld4q_u8(in + 4 * x);
            for (size_t plane = 0; plane < 4; plane++)
                vst1q_u8(out + plane * stride + x, pixels.val[plane]);
        }
    }
}

/* Converts whole vectors, and returns how many values that was. */
FASTIO_INLINE size_t to_floats(const uint8_t *in, size_t count, const fastio__affine *map,
                               size_t size, uint8_t *out) {
    size_t i = 0;
    for (size_t phase = 0; i + 8 <= count; i += 8, phase = phase == 16 ? 0 : phase + 8) {
        int16x8_t levels = widen(in + i);
        int32x4_t halves[2] = {vmovl_s16(vget_low_s16(levels)), vmovl_high_s16(levels)};
        for (size_t at = 0; at < 8; at += 4) {
            float32x4_t value = vcvtq_f32_s32(halves[at / 4]);
            value = vmulq_f32(value, vld1q_f32(map->scale + phase + at));
            value = vaddq_f32(value, vld1q_f32(map->bias + phase + at));
            if (size == 4) vst1q_u8(out + 4 * (i + at), vreinterpretq_u8_f32(value));
            else vst1_u8(out + 2 * (i + at), vreinterpret_u8_f16(vcvt_f16_f32(value)));
        }
    }
    /* The scalar code starts where the pattern does. */
    return i == count ? count : i - i % FASTIO_PATTERN;
}

static void to_float32(const uint8_t *in, size_t count, const fastio__affine *map, uint8_t *out) {
    size_t done = to_floats(in, count, map, 4, out);
    fastio__kernels_scalar.to_float32(in + done, count - done, map, out + 4 * done);
}

static void to_float16(const uint8_t *in, size_t count, const fastio__affine *map, uint8_t *out) {
    size_t done = to_floats(in, count, map, 2, out);
    fastio__kernels_scalar.to_float16(in + done, count - done, map, out + 2 * done);
}

const fastio__kernels fastio__kernels_neon = {
    quick_rows, exact_rows, quick_columns, exact_columns, mirror,
    split,      to_float32, to_float16,    NULL,          NULL};
#endif
