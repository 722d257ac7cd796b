/* Finds checkpoints by reading and checking all of the entropy-coded data. */
#ifndef FASTIO_JPEG_SCAN_H
#define FASTIO_JPEG_SCAN_H

#include "frame.h"

/* Allocates and fills the grid's checkpoints. May decline. */
int32_t fastio__scan(const fastio__frame *frame, fastio__grid *grid, fastio__arena *arena,
                     fastio_error *error);

/* Finds the bit of the file at which the last block ends. May decline. */
int32_t fastio__scan_to_end(const fastio__frame *frame, uint64_t *bit, fastio__arena *arena,
                            fastio_error *error);

#endif
