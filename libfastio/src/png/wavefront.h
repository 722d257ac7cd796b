/* Unfilters 16 rows at once, one in each lane of a vector.
 *
 * A byte is predicted from those to its left and above it, so one row offers a vector no work. But
 * if each row runs a pixel behind the one above it, then all that a step needs was made by earlier
 * steps, in the same lane or in the one before. */
#ifndef FASTIO_PNG_WAVEFRONT_H
#define FASTIO_PNG_WAVEFRONT_H

#include "image/simd.h"

#define FASTIO_WAVEFRONT_ROWS 16

static inline int fastio__has_wavefront(int32_t simd) {
    return fastio__runs_avx2(simd) || simd == FASTIO_SIMD_NEON;
}

/* Works in place on a band of rows of `stride` bytes, a multiple of 16. Row `r` starts with
 * `r * pixel` zeros, which stay zeros. `above` is the row before the first, and is as long. */
void fastio__wavefront(const uint8_t *filters, const uint8_t *above, size_t pixel, uint8_t *band,
                       size_t stride);

#endif
