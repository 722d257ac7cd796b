/* Decodes a rectangle of MCUs into rings of Y, Cb and Cr rows, a few MCU rows at a time. */
#ifndef FASTIO_JPEG_PLANES_H
#define FASTIO_JPEG_PLANES_H

#include "blocks.h"
#include "jpeg.h"

typedef struct fastio__plane {
    int block_size;          /* samples along a block's side: 8 unless reduced */
    int mcu_width, mcu_height;
    fastio__idct *idct;
    int16_t quantiser[64];
    uint8_t *samples; /* with room for one before each row */
    size_t stride;
} fastio__plane;

/* A segment being decoded. */
typedef struct fastio__lane {
    fastio__stream stream;
    int32_t row;         /* of the grid; negative when the lane is free */
    int32_t column, end; /* the MCUs that remain */
    int32_t run;         /* how many of them the entropy decoder has in hand */
    int16_t dc[3];
    const fastio__checkpoint *goal; /* the next checkpoint, if the segment runs all the way to it */
} fastio__lane;

typedef struct fastio__planes {
    fastio__plane plane[3];
    const fastio__jpeg_kernels *kernels;
    fastio__frame frame;
    fastio__grid grid;
    int32_t left, right; /* the columns of MCUs to keep, within the grid's */
    int32_t last_stage;
    int32_t ring_rows;              /* of MCUs */
    int32_t next_row, next_segment; /* to hand to a lane */
    fastio__lane lanes[FASTIO_LANES];
    fastio__entropy *entropy;
} fastio__planes;

/* The caller has set the members up to `last_stage`, and each plane's sizes. May set
 * `arena->failed`. */
void fastio__planes_start(fastio__planes *planes, fastio__arena *arena);

/* Completes grid rows up to `row`, and keeps the one before it. May decline. */
int32_t fastio__planes_decode(fastio__planes *planes, int32_t row, fastio_error *error);

#endif
