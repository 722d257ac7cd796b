/* Telling a JPEG that lacks only its end marker from one that is cut short. */
#ifndef FASTIO_JPEG_ENDING_H
#define FASTIO_JPEG_ENDING_H

#include "header.h"
#include "image/arena.h"

/* Reads through a file that has no end marker of its own, and fails unless it has every block. */
int32_t fastio__jpeg_check_ending(const fastio__jpeg_header *header, fastio__arena *arena,
                                  fastio_error *error);

#endif
