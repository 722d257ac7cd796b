/* The stored form of a file's checkpoints. docs/jpeg.md gives the bytes. */
#ifndef FASTIO_JPEG_INDEX_H
#define FASTIO_JPEG_INDEX_H

#include "frame.h"

#define FASTIO_INDEX_VERSION 1

/* The most bytes that a file of this size is worth. */
size_t fastio__index_budget(size_t file_size);

/* Checks all of the entropy-coded data, and makes an index in the arena. It aims at `budget` bytes,
 * but has at least one checkpoint a row. May decline. */
int32_t fastio__index_make(const fastio__frame *frame, size_t budget, const uint8_t **index,
                           size_t *index_size, fastio__arena *arena, fastio_error *error);

/* The same, but the index is written only if it fits in `budget` bytes, which `index` must hold. */
int32_t fastio__index_write(const fastio__frame *frame, size_t budget, uint8_t *index,
                            size_t *index_size, fastio__arena *arena, fastio_error *error);

/* Widens the grid to the nearest checkpoints, makes its step a multiple of theirs, and fills it. */
int32_t fastio__index_read(const fastio__frame *frame, const uint8_t *index, size_t index_size,
                           fastio__grid *grid, fastio__arena *arena, fastio_error *error);

int32_t fastio__index_mismatch(fastio_error *error);

#endif
