/* The shape of a file that our own decoder covers, and places in its entropy-coded data. */
#ifndef FASTIO_JPEG_FRAME_H
#define FASTIO_JPEG_FRAME_H

#include "header.h"
#include "huffman.h"
#include "image/rows.h"

/* As the standard allows. A file that our decoder covers has at most 6. */
#define FASTIO_MAX_MCU_BLOCKS 10

typedef struct fastio__frame {
    const fastio__jpeg_header *header;
    int components;         /* 1 or 3 */
    int blocks_x, blocks_y; /* of luma in an MCU, 1 or 2; each chroma has one */
    int blocks;             /* in an MCU */
    int32_t rows, columns;  /* of MCUs */
    struct {
        int component;
        const fastio__huffman *dc, *ac;
    } block[FASTIO_MAX_MCU_BLOCKS];
} fastio__frame;

/* Sets all but `block`. Returns 0 for a file that our decoder does not cover. */
int fastio__frame_measure(fastio__frame *frame, const fastio__jpeg_header *header);

/* The same however the scans are coded: only the components and their sampling count. */
int fastio__frame_shape(fastio__frame *frame, const fastio__jpeg_header *header);

/* Declines a file that our decoder does not cover. */
int32_t fastio__frame_make(fastio__frame *frame, const fastio__jpeg_header *header,
                           fastio__arena *arena, fastio_error *error);

/* Takes any one scan of Huffman codes, whatever its components and their sampling. Sets only the
 * MCUs and their tables, which is enough to pass over the data. */
int32_t fastio__frame_make_for_scanning(fastio__frame *frame, const fastio__jpeg_header *header,
                                        fastio__arena *arena, fastio_error *error);

/* The MCUs under a rectangle and under the chroma samples next to it. */
typedef struct fastio__cover {
    int32_t top, rows, left, right;
    /* From here on, coordinates count from the top left of those MCUs. */
    int32_t x, y;                         /* of the rectangle */
    int32_t last_chroma_x, last_chroma_y; /* the image's, even if beyond those MCUs */
} fastio__cover;

/* `tall` and `wide` say whether chroma has half as many samples as luma along each axis. */
fastio__cover fastio__cover_of(fastio__rect rect, int32_t height, int32_t width, int32_t mcu_height,
                               int32_t mcu_width, int tall, int wide);

/* All that is needed to start decoding at an MCU. */
typedef struct fastio__checkpoint {
    uint64_t bit; /* in the file */
    int16_t dc[3];
} fastio__checkpoint;

/* A rectangle of MCUs, with each row cut into segments that can be decoded independently. */
typedef struct fastio__grid {
    int32_t top, rows;
    int32_t left, right; /* the columns of a row's first and last checkpoint */
    int32_t step;        /* MCUs in a segment; the last of a row may have fewer */
    int32_t segments;    /* in a row */
    fastio__checkpoint *points; /* [rows][segments + 1] */
} fastio__grid;

/* Sets `segments`, and allocates `points`, from the other members. */
int32_t fastio__grid_allocate(fastio__grid *grid, fastio__arena *arena, fastio_error *error);

static inline int32_t fastio__grid_column(const fastio__grid *grid, int32_t point) {
    return FASTIO_MIN(grid->left + point * grid->step, grid->right);
}

static inline fastio__checkpoint *fastio__grid_row(const fastio__grid *grid, int32_t row) {
    return grid->points + (size_t)row * ((size_t)grid->segments + 1);
}

#endif
