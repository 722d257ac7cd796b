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

#endif
