/* The row kernels of the resize and the store. kernels_scalar.c defines their results.
 * "Padded" buffers have FASTIO_SLACK bytes after them; no other may be overrun. */
#ifndef FASTIO_KERNELS_H
#define FASTIO_KERNELS_H

#include "arena.h"
#include "fastio_image.h"
#include "simd.h"

/* The weights of one output value add up to 1 << bits. */
#define FASTIO_QUICK_ROW_BITS 15
#define FASTIO_QUICK_COLUMN_BITS 14
#define FASTIO_EXACT_BITS 22

/* Exact weights are cut in two at this bit, so that both parts fit in 16. */
#define FASTIO_LOW_WEIGHT_BITS 11

/* Quick rows keep this many bits of fraction for the column pass. */
#define FASTIO_FRACTION_BITS 7

/* Column kernels work on this many output pixels at a time. */
#define FASTIO_COLUMN_GROUP 8

/* Scales and biases repeat with this period, a multiple of each channel count and vector width. */
#define FASTIO_PATTERN 24

/* Rows are not padded, so a loop's last step overlaps the one before it. */
#define FOR_EACH_STEP(i, count, step)                                                              \
    for (size_t next = 0, i; i = FASTIO_MIN(next, (count) - (step)), next < (count); next += (step))

typedef struct fastio__affine {
    float scale[FASTIO_PATTERN];
    float bias[FASTIO_PATTERN];
    int streamed; /* the output may bypass the cache, until `fence` */
} fastio__affine;

/* Streaming pays only for whole cache lines. */
static inline int fastio__streams(const fastio__affine *map, const uint8_t *out, size_t size) {
    return map->streamed && (uintptr_t)out % 64 == 0 && size % 64 == 0;
}

typedef struct fastio__columns {
    size_t count;           /* output pixels; the arrays are filled up to a whole group */
    size_t taps;            /* of every output; even */
    size_t channels;        /* 1, 3 or 4 */
    const int32_t *offsets; /* of each output's first tap, in values */
    const int32_t *exact;   /* [output][tap] */
    const int16_t *parts;   /* of the exact ones: [output][pair of taps][low, high][tap in pair] */
    const int16_t *quick;   /* [group][pair of taps][output][4 copies][tap in pair] */
    const struct fastio__windows *windows; /* the same again, if `rearrange` has made them */
} fastio__columns;

/* A group's outputs come in the order 0 4 1 5 2 6 3 7, so that each half of a vector gets four
 * neighbours. */
static inline size_t fastio__quick_place(size_t x, size_t pair, size_t pairs) {
    const size_t group = FASTIO_COLUMN_GROUP;
    return ((x / group * pairs + pair) * group + x % 4 * 2 + x % group / 4) * 8;
}

static inline const int16_t *fastio__quick_pair(const fastio__columns *columns, size_t x,
                                                size_t pair) {
    return columns->quick + fastio__quick_place(x, pair, columns->taps / 2);
}

typedef struct fastio__kernels {
    /* Weighted sums of `taps` rows of `count` values. */
    void (*quick_rows)(const uint8_t *const *rows, const int32_t *weights, size_t taps,
                       size_t count, int16_t *out);
    void (*exact_rows)(const uint8_t *const *rows, const int32_t *weights, size_t taps,
                       size_t count, uint8_t *out);
    /* Weighted sums along a row. Both buffers are padded. */
    void (*quick_columns)(const int16_t *in, const fastio__columns *columns, uint8_t *out);
    void (*exact_columns)(const uint8_t *in, const fastio__columns *columns, uint8_t *out);
    /* Reverses the order of `count` pixels. */
    void (*mirror)(const uint8_t *in, size_t count, size_t channels, uint8_t *out);
    /* Deals `count` pixels of 3 or 4 channels to planes that lie `stride` apart. */
    void (*split)(const uint8_t *in, size_t count, size_t channels, uint8_t *out, size_t stride);
    /* `out` need not be aligned. */
    void (*to_float32)(const uint8_t *in, size_t count, const fastio__affine *map, uint8_t *out);
    void (*to_float16)(const uint8_t *in, size_t count, const fastio__affine *map, uint8_t *out);
    void (*fence)(void); /* NULL if nothing is ever streamed */
    /* Adds a layout of its own for the quick or the exact column kernel. NULL if there is none. */
    void (*rearrange)(fastio__columns *columns, int quick, fastio__arena *arena);
} fastio__kernels;

extern const fastio__kernels fastio__kernels_scalar;
extern const fastio__kernels fastio__kernels_avx2;
extern const fastio__kernels fastio__kernels_avx512;
extern const fastio__kernels fastio__kernels_neon;

/* NULL if this build lacks the level. */
const fastio__kernels *fastio__kernels_for(int32_t simd);

#endif
