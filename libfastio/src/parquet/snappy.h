/* Snappy's encoders start afresh every 64 KiB, so a part of their output can be decoded alone.
 * The format does not promise that, and snappy's own library has no way to do it. */
#ifndef FASTIO_PARQUET_SNAPPY_H
#define FASTIO_PARQUET_SNAPPY_H

#include "cursor.h"

enum { SNAPPY_BLOCK = 1 << 16, SNAPPY_MOST_GROWTH = 22 };

/* Decodes `size` bytes from the start of a block, and moves `from` past the bytes that this took.
 * `dest` may be NULL. It fails if a copy reaches before the start, and, if the bytes must be
 * `whole`, if they end inside a literal or a copy. */
bool fastio__snappy_decode(cursor *from, uint8_t *dest, size_t size, bool whole);

#endif
