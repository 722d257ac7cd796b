/* Resampling by any ratio, with a tabulated kernel. */
#include <stdbool.h>

#include "fastio_sound.h"

enum { SUMS = FASTIO_TAP_MULTIPLE };

/* Between two rows of weights. Separate sums let a compiler use SIMD without reordering any. */
static float weighted(const float *samples, const float *weights, int64_t taps, float share) {
    float low[SUMS] = {0}, high[SUMS] = {0};
    for (int64_t tap = 0; tap < taps; tap += SUMS) {
        /* GCC would unroll this first, then vectorise the loop around it, at a third the speed. */
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 8
#pragma GCC unroll 1
#endif
        for (int i = 0; i < SUMS; i++) {
            low[i] += samples[tap + i] * weights[tap + i];
            high[i] += samples[tap + i] * weights[taps + tap + i];
        }
    }
    for (int i = 0; i < SUMS; i++) low[i] += share * (high[i] - low[i]);
    return (low[0] + low[2]) + (low[1] + low[3]);
}

static void stretch(const float *wave, int64_t length, int64_t channels, double scale,
                    const float *weights, int64_t taps, float *out, int64_t out_length) {
    float gathered[FASTIO_MAX_TAPS];
    for (int64_t j = 0; j < out_length; j++) {
        double position = (double)j / scale;
        int64_t whole = (int64_t)position, first = whole + 1 - taps / 2;
        double fine = (position - (double)whole) * FASTIO_PHASES;
        int64_t phase = (int64_t)fine;
        for (int64_t channel = 0; channel < channels; channel++) {
            const float *samples = gathered;
            if (channels == 1 && first >= 0 && first + taps <= length) {
                samples = wave + first;
            } else {
                for (int64_t tap = 0, time = first; tap < taps; tap++, time++) {
                    bool inside = time >= 0 && time < length;
                    gathered[tap] = inside ? wave[time * channels + channel] : 0;
                }
            }
            *out++ = weighted(samples, weights + phase * taps, taps, (float)(fine - (double)phase));
        }
    }
}

int32_t fastio_stretch_kernel(const void *source, void *dest, const void *settings,
                              const void *constants, const fastio_sheet *sheet,
                              fastio_error *error) {
    (void)error;
    const int64_t taps = sheet->constants_size / (int64_t)sizeof(float) / (FASTIO_PHASES + 1);
    stretch(source, sheet->height, sheet->width, *(const double *)settings, constants, taps, dest,
            sheet->dest_height);
    return FASTIO_OK;
}
