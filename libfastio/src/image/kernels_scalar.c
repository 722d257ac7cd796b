#include <string.h>

#include "kernels.h"

static uint8_t exact_level(int32_t sum) {
    sum += 1 << (FASTIO_EXACT_BITS - 1);
    return (uint8_t)(sum < 0 ? 0 : FASTIO_MIN(sum >> FASTIO_EXACT_BITS, 255));
}

static void quick_rows(const uint8_t *const *rows, const int32_t *weights, size_t taps,
                       size_t count, int16_t *out) {
    const int shift = FASTIO_QUICK_ROW_BITS - FASTIO_FRACTION_BITS;
    /* Each product is rounded down, by half a unit on average. */
    for (size_t i = 0; i < count; i++) out[i] = (int16_t)(taps / 2);
    for (size_t tap = 0; tap < taps; tap++) {
        const uint8_t *row = rows[tap];
        int32_t weight = weights[tap];
        for (size_t i = 0; i < count; i++)
            out[i] = (int16_t)(out[i] + (row[i] * weight >> shift));
    }
}

static void exact_rows(const uint8_t *const *rows, const int32_t *weights, size_t taps,
                       size_t count, uint8_t *out) {
    for (size_t i = 0; i < count; i++) {
        int32_t sum = 0;
        for (size_t tap = 0; tap < taps; tap++) sum += rows[tap][i] * weights[tap];
        out[i] = exact_level(sum);
    }
}

static void quick_columns(const int16_t *in, const fastio__columns *columns, uint8_t *out) {
    const size_t channels = columns->channels, taps = columns->taps, group = FASTIO_COLUMN_GROUP;
    const int shift = FASTIO_QUICK_COLUMN_BITS + FASTIO_FRACTION_BITS;
    for (size_t x = 0; x < columns->count; x++) {
        const int16_t *weights = fastio__quick_pair(columns, x, 0);
        for (size_t channel = 0; channel < channels; channel++) {
            const int16_t *values = in + columns->offsets[x] + channel;
            int32_t sum = 1 << (shift - 1);
            for (size_t tap = 0; tap < taps; tap++)
                sum += values[tap * channels] * weights[tap / 2 * group * 8 + tap % 2];
            *out++ = (uint8_t)(sum >> shift);
        }
    }
}

static void exact_columns(const uint8_t *in, const fastio__columns *columns, uint8_t *out) {
    const size_t channels = columns->channels, taps = columns->taps;
    for (size_t x = 0; x < columns->count; x++) {
        for (size_t channel = 0; channel < channels; channel++) {
            const uint8_t *values = in + columns->offsets[x] + channel;
            int32_t sum = 0;
            for (size_t tap = 0; tap < taps; tap++)
                sum += values[tap * channels] * columns->exact[x * taps + tap];
            *out++ = exact_level(sum);
        }
    }
}

static void mirror(const uint8_t *in, size_t count, size_t channels, uint8_t *out) {
    for (size_t x = count; x-- > 0;)
        for (size_t channel = 0; channel < channels; channel++) *out++ = in[x * channels + channel];
}

static void split(const uint8_t *in, size_t count, size_t channels, uint8_t *out, size_t stride) {
    for (size_t channel = 0; channel < channels; channel++)
        for (size_t x = 0; x < count; x++) out[channel * stride + x] = in[x * channels + channel];
}

static float mapped(const uint8_t *in, size_t i, const fastio__affine *map) {
    float scaled = (float)in[i] * map->scale[i % FASTIO_PATTERN];
    return scaled + map->bias[i % FASTIO_PATTERN];
}

static void to_float32(const uint8_t *in, size_t count, const fastio__affine *map, uint8_t *out) {
    for (size_t i = 0; i < count; i++) {
        float value = mapped(in, i, map);
        memcpy(out + i * sizeof value, &value, sizeof value);
    }
}

/* Rounds to nearest, ties to even, as the processors' own instructions do. */
static uint16_t half_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint32_t sign = bits >> 16 & 0x8000, magnitude = bits & 0x7FFFFFFF;
    int exponent = (int)(magnitude >> 23) - 127;
    if (magnitude > 0x7F800000) return (uint16_t)(sign | 0x7E00 | (magnitude >> 13 & 0x3FF));
    if (exponent > 15) return (uint16_t)(sign | 0x7C00);
    if (exponent < -25) return (uint16_t)sign;
    int subnormal = exponent < -14, dropped = subnormal ? -1 - exponent : 13;
    uint32_t wide = subnormal ? (magnitude & 0x7FFFFF) | 0x800000 : magnitude - (112u << 23);
    wide += (1u << (dropped - 1)) - 1 + (wide >> dropped & 1);
    return (uint16_t)(sign | wide >> dropped);
}

static void to_float16(const uint8_t *in, size_t count, const fastio__affine *map, uint8_t *out) {
    for (size_t i = 0; i < count; i++) {
        uint16_t value = half_of(mapped(in, i, map));
        memcpy(out + i * sizeof value, &value, sizeof value);
    }
}

const fastio__kernels fastio__kernels_scalar = {
    quick_rows, exact_rows, quick_columns, exact_columns, mirror,
    split,      to_float32, to_float16,    NULL,          NULL};
