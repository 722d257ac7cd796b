/* Decoding through libjpeg-turbo, which covers every kind of file that is accepted. */
#ifndef FASTIO_JPEG_LIBRARY_H
#define FASTIO_JPEG_LIBRARY_H

#include "header.h"
#include "image/rows.h"

/* As fastio__jpeg_open. */
int32_t fastio__library_open(const fastio__jpeg_header *header, fastio__rect rect,
                             int32_t reduction, fastio__rows *rows, fastio__arena *arena,
                             fastio_error *error);

/* Decodes all of the entropy-coded data, to find damage. */
int32_t fastio__library_check(const fastio__jpeg_header *header, fastio__arena *arena,
                              fastio_error *error);

/* Also fails if a scan is missing, or if stray bytes follow one. */
int32_t fastio__library_check_ending(const fastio__jpeg_header *header, fastio__arena *arena,
                                     fastio_error *error);

/* A file's coefficients, as its last scan leaves them. It starts zeroed. */
typedef struct fastio__coefficients {
    void *decoder;
    uint16_t quantisers[4][64]; /* row by row, as they stood at each component's first scan */
} fastio__coefficients;

/* Declines a file whose scans leave bits out, as libjpeg would smooth its blocks. The caller
 * releases the coefficients even after a failure. */
int32_t fastio__library_read(const fastio__jpeg_header *header, fastio__coefficients *coefficients,
                             fastio__arena *arena, fastio_error *error);

/* Points `*blocks` at a row of a component's blocks, until the next call. */
int32_t fastio__library_blocks(const fastio__coefficients *coefficients, int component, int32_t row,
                               const int16_t **blocks);

void fastio__library_release(fastio__coefficients *coefficients);

#endif
