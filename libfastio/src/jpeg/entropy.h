/* Huffman-decodes several independent runs of blocks at once.
 *
 * One stream is a chain of dependent loads that leaves most of a core idle, so the lanes take turns
 * step by step. A step has no unpredictable branch, not even at the end of a block: a lane's whole
 * state is a slot in its buffer of blocks, and the slot picks the next table. Blocks stay in zigzag
 * order, so that one store holds all the symbols of a step. */
#ifndef FASTIO_JPEG_ENTROPY_H
#define FASTIO_JPEG_ENTROPY_H

#include "stream.h"

#define FASTIO_LANES 5

/* The blocks that a lane holds: a multiple of every MCU's. */
#define FASTIO_RUN_BLOCKS 48

/* A run starts from the last slot of a block before it. A block after it takes the values of a lane
 * that has finished, and is marking time. */
#define FASTIO_SLOTS (64 * (FASTIO_RUN_BLOCKS + 2))
#define FASTIO_LAST_SLOT (64 * (FASTIO_RUN_BLOCKS + 1) - 1)

typedef struct fastio__entropy {
    /* Steps write a little past their slot, and the spare room keeps each lane aligned. */
    int16_t coefficients[FASTIO_LANES][FASTIO_SLOTS + 32];
    const fastio__steps *steps[FASTIO_SLOTS]; /* for the symbols after each slot */
    const fastio__frame *frame;
    const uint8_t *next[FASTIO_LANES];
    uint64_t bits[FASTIO_LANES]; /* read from `next`, and followed by a 1 and then zeros */
    size_t slot[FASTIO_LANES];   /* the last that was set */
    size_t stop[FASTIO_LANES];
    int bad_code;
    fastio__steps idle; /* consumes nothing */
} fastio__entropy;

/* For decoding about `bytes` bytes, which says how large a table is worth making. NULL if out of
 * memory. */
fastio__entropy *fastio__entropy_make(const fastio__frame *frame, size_t bytes,
                                      fastio__arena *arena);

/* Sets a lane to decode `blocks` blocks, whole MCUs, from a filled stream. */
void fastio__entropy_start(fastio__entropy *entropy, int lane, const fastio__stream *stream,
                           int blocks);

static inline int fastio__entropy_done(const fastio__entropy *entropy, int lane) {
    return entropy->slot[lane] >= entropy->stop[lane];
}

/* Idles a lane that is done, and moves its stream on. Returns its blocks, with differences for DC
 * values, for the caller to use and zero; or NULL if the data was bad. */
int16_t *fastio__entropy_finish(fastio__entropy *entropy, int lane, fastio__stream *stream,
                                int blocks);

/* Both decode until a lane is done. At least one must have been started. */
void fastio__entropy_run(fastio__entropy *entropy);
void fastio__entropy_run_bmi2(fastio__entropy *entropy);

#endif
