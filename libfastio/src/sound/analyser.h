/* Window, transform, power and filters for LANES frames at a time, all within the CPU's cache. */
#ifndef FASTIO_ANALYSER_H
#define FASTIO_ANALYSER_H

#include "fastio_sound.h"
#include "fft.h"

typedef struct analyser {
    const fastio_framing *framing;
    int64_t count; /* the values that a frame gives: its bins, or its filters' sums */
    float_lanes *data, *spare;
    float *bins, *sums;
    float *rooms; /* a window's length for each lane, in which a frame can be put together */
    void *memory;
} analyser;

/* Checks the framing. Only an analyser that has opened is to be closed. */
int32_t fastio__analyser_open(analyser *a, const fastio_framing *framing, fastio_error *error);
void fastio__analyser_close(analyser *a);

/* Points `frames` at the `used` frames from `first` on, and its other lanes at the first of them.
 * The sound counts as `padded` samples, of which those from `length` on are zeros. */
void fastio__find_frames(const analyser *a, const float *wave, int64_t length, int64_t padded,
                         int64_t first, int64_t used, const float *frames[LANES]);

/* Gives `count` x LANES values, which the caller may change, and which last until the next call. */
float *fastio__analyse(const analyser *a, const float *const frames[LANES]);

#endif
