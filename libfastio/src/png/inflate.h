#ifndef FASTIO_PNG_INFLATE_H
#define FASTIO_PNG_INFLATE_H

#include "chunks.h"
#include "image/arena.h"

/* Gives the filtered rows of all passes, back to back and padded. Every checksum and every row's
 * filter is checked here, so that the verdict on a file does not depend on the crop. */
int32_t fastio__png_inflate(const fastio__png *png, const uint8_t **filtered, fastio__arena *arena,
                            fastio_error *error);

#endif
