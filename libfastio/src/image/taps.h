/* Which source pixels make each output pixel of one axis, and with what weights. */
#ifndef FASTIO_TAPS_H
#define FASTIO_TAPS_H

#include "arena.h"
#include "kernels.h"

/* One axis of a job. In a source reduced while decoding, a pixel stands for `reduction` pixels of
 * the image, and the crop starts `phase` of those into the first. */
typedef struct fastio__axis {
    int32_t crop_length;
    int32_t resized_length;
    int32_t window_start;
    int32_t window_length;
    int32_t reduction;
    int32_t phase;
} fastio__axis;

typedef struct fastio__taps {
    int32_t count;    /* output pixels */
    int32_t first;    /* the source pixels that they need, counted from the crop's start */
    int32_t length;
    int32_t longest;  /* the most taps that an output has */
    size_t stride;    /* between the weights of two outputs */
    int32_t *starts;  /* each output's first tap, counted from `first` */
    int32_t *sizes;
    int32_t *weights; /* not for the nearest filter */
} fastio__taps;

/* What FASTIO_FILTER_AREA becomes, on both axes, once either of them is enlarged. */
#define FASTIO_FILTER_AREA_PAIRS (FASTIO_FILTER_LANCZOS + 1)

/* No output of this axis, inside the window or not, has more taps. */
int64_t fastio__taps_bound(const fastio__axis *axis, int32_t filter);

/* Each output's weights add up to 1 << bits. On failure, `arena->failed` is set. */
void fastio__taps_make(fastio__taps *taps, const fastio__axis *axis, int32_t filter, int bits,
                       fastio__arena *arena);

/* Only the `first` and `length` that fastio__taps_make would give. May set `arena->failed`. */
fastio__taps fastio__taps_reach(const fastio__axis *axis, int32_t filter, fastio__arena *arena);

/* Lays taps out for the quick or the exact column kernel. The row that it reads must have room for
 * `taps->longest + 1` pixels more than `taps->length`. On failure, `arena->failed` is set. */
void fastio__columns_make(fastio__columns *columns, const fastio__taps *taps, size_t channels,
                          int quick, int mirrored, fastio__arena *arena);

#endif
