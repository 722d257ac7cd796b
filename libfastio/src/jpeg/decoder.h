/* Our own decoder, which does the work of only the blocks that a rectangle needs. */
#ifndef FASTIO_JPEG_DECODER_H
#define FASTIO_JPEG_DECODER_H

#include "blocks.h"
#include "jpeg.h"

const fastio__jpeg_kernels *fastio__jpeg_kernels_for(int32_t simd);

/* As fastio__jpeg_open. Without an index it first scans the whole file. */
int32_t fastio__decoder_open(const fastio__jpeg_request *request, fastio__rows *rows,
                             fastio__arena *arena, fastio_error *error);

#endif
