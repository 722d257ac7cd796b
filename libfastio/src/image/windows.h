/* The column pass laid out for a processor that can pick any values from a window of the row, which
 * it holds in registers. A span is as many output values as fill a vector, whatever their
 * pixels. */
#ifndef FASTIO_WINDOWS_H
#define FASTIO_WINDOWS_H

#include "arena.h"
#include "kernels.h"

#define FASTIO_SPAN 16
#define FASTIO_WIDE_WINDOW 64
#define FASTIO_NARROW_WINDOW 32

/* Two numbers for each value of a span: one for each tap of a pair. */
typedef struct fastio__span_row {
    int16_t pairs[FASTIO_SPAN][2];
} fastio__span_row;

typedef struct fastio__windows {
    size_t spans; /* even */
    int size;     /* of every window, in values */
    const int32_t *starts;
    /* For each span, the places of the first pair of taps in its window, then the weights of each
     * pair: one row if they are quick, and a low and a high one if they are exact. */
    const fastio__span_row *rows;
} fastio__windows;

/* A quick window holds every tap. An exact one holds the first pair, and moves on for the next.
 * Leaves `columns->windows` NULL if the taps lie too far apart. May set `arena->failed`. */
void fastio__windows_make(fastio__columns *columns, int quick, fastio__arena *arena);

#endif
