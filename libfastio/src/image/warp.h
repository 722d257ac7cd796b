/* The inner loops of a warp. Every form of each gives the same bytes. */
#ifndef FASTIO_IMAGE_WARP_H
#define FASTIO_IMAGE_WARP_H

#include "fastio_warp.h"
#include "simd.h"

enum {
    WARP_PLACE_BITS = 32, /* of a place, below its whole pixels */
    WARP_DROPPED_BITS = 8, /* of a sum along x, so that it fits in 16 */
    WARP_LAST_SHIFT = 2 * FASTIO_WARP_WEIGHT_BITS - WARP_DROPPED_BITS,
    WARP_SLACK = 16 /* bytes that may be read beyond the last pixel */
};

/* A picture with its rim repeated, so that no tap falls outside it. */
typedef struct warp_source {
    const uint8_t *pixels;
    size_t stride, channels;
    const int16_t *weights;
} warp_source;

/* Evenly spaced places in a warp_source. The whole part of each is its first tap. */
typedef struct warp_walk {
    int64_t x, y, step_x, step_y;
} warp_walk;

FASTIO_INLINE const uint8_t *warp_corner(warp_source source, warp_walk walk) {
    return source.pixels + (size_t)(walk.y >> WARP_PLACE_BITS) * source.stride +
           (size_t)(walk.x >> WARP_PLACE_BITS) * source.channels;
}

FASTIO_INLINE const int16_t *warp_weights(warp_source source, int64_t place) {
    return source.weights + 4 * (size_t)((uint32_t)place >> (32 - FASTIO_WARP_PHASE_BITS));
}

FASTIO_INLINE warp_walk warp_next(warp_walk walk) {
    walk.x += walk.step_x;
    walk.y += walk.step_y;
    return walk;
}

/* `count` pixels, each from the four by four around its place. */
void fastio__warp_walk_scalar(warp_source source, warp_walk walk, uint8_t *out, size_t count);

/* `count` bytes, each from four that lie `gap` apart. */
void fastio__warp_slide_scalar(const uint8_t *from, size_t gap, const int16_t *weights,
                               uint8_t *out, size_t count);

#ifdef FASTIO_HAS_AVX2
void fastio__warp_walk_avx2(warp_source source, warp_walk walk, uint8_t *out, size_t count);
void fastio__warp_slide_avx2(const uint8_t *from, size_t gap, const int16_t *weights, uint8_t *out,
                             size_t count);
#endif

#endif
