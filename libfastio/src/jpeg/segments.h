/* Cuts out of a JPEG what a GPU needs to decode a rectangle of it. */
#ifndef FASTIO_JPEG_SEGMENTS_H
#define FASTIO_JPEG_SEGMENTS_H

#include "fastio_image_gpu.h"
#include "image/rows.h"

/* Fills in `jpeg`, but for the places of its planes, and writes its payload. Returns the payload's
 * size, or 0 if the file is not covered, shows damage or needs over `room` bytes. */
uint64_t fastio__segments_write(const fastio_image *image, const fastio_image_options *options,
                                fastio__rect rect, fastio_gpu_jpeg *jpeg, uint8_t *payload,
                                uint64_t room, fastio__arena *arena);

#endif
