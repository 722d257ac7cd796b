/* Streams source rows through a resize to the store. */
#ifndef FASTIO_RESIZE_H
#define FASTIO_RESIZE_H

#include "rows.h"
#include "store.h"
#include "taps.h"

typedef enum fastio__method {
    FASTIO_COPY,
    FASTIO_NEAREST,
    FASTIO_QUICK,           /* bilinear in 16 bits, rows first */
    FASTIO_EXACT,           /* Pillow's own arithmetic, columns first */
    FASTIO_EXACT_ROWS_FIRST /* the same, in Pillow's order for very tall images */
} fastio__method;

typedef struct fastio__resize {
    fastio__method method;
    fastio__taps y, x; /* `first` and `length` say which part of the crop to supply */
} fastio__resize;

fastio__method fastio__resize_method(const fastio__axis *y, const fastio__axis *x, int32_t filter);

/* May set `arena->failed`. */
void fastio__resize_plan(fastio__resize *resize, const fastio__axis *y, const fastio__axis *x,
                         int32_t filter, fastio__arena *arena);

int32_t fastio__resize_run(const fastio__resize *resize, fastio__rows *rows, int flip_x,
                           const fastio__store *store, fastio__arena *arena, fastio_error *error);

#endif
