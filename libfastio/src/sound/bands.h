/* What the kernels of spectra share: checks of sizes, and the steps after the transform. */
#ifndef FASTIO_BANDS_H
#define FASTIO_BANDS_H

#include <math.h>
#include <string.h>

#include "fastio_sound.h"
#include "fft.h"
#include "image/simd.h"

static inline int64_t lanes_used(int64_t frames) { return FASTIO_MIN(frames, LANES); }

/* Whether `size` bytes are exactly `height` x `width` floats. */
static inline int holds_floats(int64_t size, int64_t height, int64_t width) {
    const int64_t count = size / (int64_t)sizeof(float);
    return size >= 0 && size % (int64_t)sizeof(float) == 0 && width > 0 && count % width == 0 &&
           count / width == height;
}

static inline int filters_fit(const fastio_filters *filters, int64_t nfft) {
    if (filters->bins != nfft / 2 + 1 || filters->count < 1 || filters->count > INT32_MAX) return 0;
    for (int64_t i = 0; i < filters->count; i++) {
        if (filters->firsts[i] < 0 || filters->ends[i] > filters->bins) return 0;
    }
    return 1;
}

/* Turns `count` x LANES powers into magnitudes. */
static inline void take_roots(float *bins, int64_t count) {
    for (int64_t i = 0; i < count * LANES; i++) bins[i] = sqrtf(bins[i]);
}

/* From bins x LANES to count x LANES. */
static inline void filter_lanes(const fastio_filters *filters, const float *restrict bins,
                                float *restrict out) {
    for (int64_t filter = 0; filter < filters->count; filter++, out += LANES) {
        const float *weights = filters->weights + filter * filters->bins;
        float sums[LANES] = {0};
        for (int64_t bin = filters->firsts[filter]; bin < filters->ends[filter]; bin++) {
            for (int i = 0; i < LANES; i++) sums[i] += weights[bin] * bins[bin * LANES + i];
        }
        memcpy(out, sums, sizeof sums);
    }
}

#endif
