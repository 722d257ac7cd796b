/* From rings of Y, Cb and Cr rows to rows of RGB, whoever fills the rings. */
#ifndef FASTIO_JPEG_COLOUR_H
#define FASTIO_JPEG_COLOUR_H

#include "planes.h"

/* The samples of a rectangle of MCUs, made a row of MCUs at a time. */
typedef struct fastio__samples {
    /* Completes the rows up to `row`, and keeps the one before it. May decline. */
    int32_t (*fill)(void *filler, int32_t row, fastio_error *error);
    void *filler;
    const fastio__plane *plane; /* one for each component, with room for a sample after each row */
    int components;             /* 1 or 3 */
    int32_t ring_rows;          /* of MCUs */
    fastio__cover cover;
    const fastio__jpeg_kernels *kernels;
    int32_t last_stage;
} fastio__samples;

/* Sets the planes' sizes, and returns the MCUs that a rectangle of the reduced image needs. The
 * frame needs only its header's size and its sampling. */
fastio__cover fastio__size_planes(fastio__plane planes[3], const fastio__frame *frame,
                                  fastio__rect rect, int32_t reduction);

/* Makes `rows` give the rectangle that the cover was made for, which is `width` pixels wide. */
int32_t fastio__colour_open(const fastio__samples *samples, int32_t width, fastio__rows *rows,
                            fastio__arena *arena, fastio_error *error);

#endif
