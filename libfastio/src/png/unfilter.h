/* Undoes the filters of a pass's rows, a band at a time, and only as far as a crop reaches. */
#ifndef FASTIO_PNG_UNFILTER_H
#define FASTIO_PNG_UNFILTER_H

#include "chunks.h"
#include "image/arena.h"
#include "image/rows.h"

enum { FASTIO_PNG_NONE, FASTIO_PNG_SUB, FASTIO_PNG_UP, FASTIO_PNG_AVERAGE, FASTIO_PNG_PAETH };

typedef struct fastio__unfilter {
    const uint8_t *filtered; /* the next row that is not in a band yet */
    size_t stride;           /* of the filtered rows */
    size_t rows_left;
    size_t size;  /* the bytes that are wanted of each row */
    size_t pixel; /* the bytes of a pixel, or 1 if it has less */
    int vectors;
    uint8_t *above; /* the row before the band */
    uint8_t *band;
    size_t band_stride, band_rows, rows_given;
} fastio__unfilter;

/* Prepares to give the rows of `rect`, which lies in the pass whose rows start at `filtered`. May
 * set `arena->failed`. */
void fastio__unfilter_begin(fastio__unfilter *unfilter, const fastio__png *png,
                            const fastio__png_pass *pass, const uint8_t *filtered,
                            fastio__rect rect, int32_t simd, fastio__arena *arena);

/* The next row, from the pass's first column to the rectangle's last. It is padded, and lasts until
 * the next call. */
const uint8_t *fastio__unfilter_next(fastio__unfilter *unfilter);

#endif
