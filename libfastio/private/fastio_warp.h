/* Affine warps of 8-bit pictures, which sample as Pillow's do.
 * Private: free to change in any release. */
#ifndef FASTIO_WARP_H
#define FASTIO_WARP_H

#include "fastio_chain.h"

enum {
    FASTIO_WARP_PHASE_BITS = 11, /* a place between two pixels is rounded to this many bits */
    FASTIO_WARP_WEIGHT_BITS = 14
};

typedef struct fastio_warp {
    double matrix[6]; /* xx, xy, x0, yx, yy, y0: from an output pixel's indices to the source's */
    double filter;    /* which of the filters in `weights`; a double, as a row of one array */
} fastio_warp;

typedef struct fastio_warp_options {
    /* For each filter and phase, the weights of the four pixels around a place. They sum to
     * 1 << FASTIO_WARP_WEIGHT_BITS, and phase 0 takes the second pixel alone. */
    const int16_t *weights;
    const uint8_t *fills; /* one pixel for each plane */
    int32_t simd;
    int32_t filters;    /* how many `weights` holds */
    int64_t fills_size; /* in bytes */
} fastio_warp_options;

/* A kernel whose settings are a fastio_warp, and its constants fastio_warp_options. A pixel whose
 * centre comes from outside the source is the fill. For the others, the source's rim is repeated
 * outwards, and the weighted sum is rounded down. Any matrix is safe. */
FASTIO_API int32_t fastio_warp_kernel(const void *source, void *dest, const void *settings,
                                      const void *constants, const fastio_sheet *sheet,
                                      fastio_error *error);

#endif
