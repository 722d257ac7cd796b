/* The planes of Y, Cb and Cr that the GPU's kernels fill, however the coefficients are stored. */
#ifndef FASTIO_JPEG_GPU_PLANES_H
#define FASTIO_JPEG_GPU_PLANES_H

#include "fastio_image_gpu.h"
#include "frame.h"

/* Describes the MCUs under a rectangle, and the rectangle's place in them. */
static inline fastio_gpu_jpeg fastio__gpu_planes(const fastio__frame *frame, fastio__rect rect) {
    const fastio__cover cover =
        fastio__cover_of(rect, frame->header->height, frame->header->width, 8 * frame->blocks_y,
                         8 * frame->blocks_x, frame->blocks_y > 1, frame->blocks_x > 1);
    return (fastio_gpu_jpeg){
        .components = frame->components,
        .blocks_x = frame->blocks_x,
        .blocks_y = frame->blocks_y,
        .top = cover.top,
        .rows = cover.rows,
        .left = cover.left,
        .right = cover.right,
        .x = cover.x,
        .y = cover.y,
        .width = rect.width,
        .height = rect.height,
        .last_chroma_x = FASTIO_MIN(cover.last_chroma_x, 8 * (cover.right - cover.left) - 1),
        .last_chroma_y = cover.last_chroma_y};
}

#endif
