/* Window, transform, power and filters for LANES frames at a time, all within the CPU's cache. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "error.h"
#include "fastio_sound.h"
#include "fft.h"

typedef struct work {
    const fastio_framing *framing;
    lanes *data, *spare;
    float *edges; /* a window's length for each lane */
} work;

static int64_t mirrored(int64_t time, int64_t length) {
    int64_t period = length > 1 ? 2 * length - 2 : 1;
    time = (time < 0 ? -time : time) % period;
    return time < length ? time : period - time;
}

/* A frame's samples: in the sound, or put together in `edge` if they reach beyond it. */
static const float *frame_samples(const fastio_framing *framing, const float *wave, int64_t length,
                                  int64_t frame, float *edge) {
    int64_t start = frame * framing->step - framing->lead;
    if (start >= 0 && start + framing->window_length <= length) return wave + start;
    for (int64_t i = 0, time = start; i < framing->window_length; i++, time++) {
        if (time >= 0 && time < length) {
            edge[i] = wave[time];
        } else {
            edge[i] = framing->reflect && length ? wave[mirrored(time, length)] : 0;
        }
    }
    return edge;
}

static inline void gather(const float *const *frames, size_t time, float weight,
                          float *restrict out) {
    for (int i = 0; i < LANES; i++) out[i] = frames[i][time] * weight;
}

static inline void square(const float *restrict re, const float *restrict im, float *restrict out) {
    for (int i = 0; i < LANES; i++) out[i] = re[i] * re[i] + im[i] * im[i];
}

static float *powers_of_odd_size(const work *w, const float *const *frames) {
    size_t size = (size_t)w->framing->nfft;
    memset(w->data, 0, size * sizeof(lanes));
    for (size_t time = 0; time < (size_t)w->framing->window_length; time++) {
        gather(frames, time, w->framing->window[time], w->data[time].re);
    }
    lanes *z = fastio__fft(w->data, w->spare, size, w->framing->roots, 1);
    float *powers = (float *)(z == w->data ? w->spare : w->data);
    for (size_t bin = 0; bin <= size / 2; bin++) square(z[bin].re, z[bin].im, powers + bin * LANES);
    return powers;
}

/* Bins k and size / 2 - k of a real signal, from those of its even and odd samples as one. */
static inline void untangle(const lanes *a, const lanes *b, const float *root, float *restrict low,
                            float *restrict high) {
    float cosine = root[0], sine = root[1];
    for (int i = 0; i < LANES; i++) {
        float even_re = a->re[i] + b->re[i], even_im = a->im[i] - b->im[i];
        float odd_re = a->im[i] + b->im[i], odd_im = b->re[i] - a->re[i];
        float re = odd_re * cosine - odd_im * sine, im = odd_re * sine + odd_im * cosine;
        low[i] = (even_re + re) * (even_re + re) + (even_im + im) * (even_im + im);
        high[i] = (even_re - re) * (even_re - re) + (even_im - im) * (even_im - im);
    }
}

static float *powers_of_even_size(const work *w, const float *const *frames) {
    size_t half = (size_t)w->framing->nfft / 2, used = (size_t)w->framing->window_length;
    float *samples = (float *)w->data;
    /* Halved, as `untangle` doubles. */
    for (size_t time = 0; time < used; time++) {
        gather(frames, time, w->framing->window[time] / 2, samples + time * LANES);
    }
    memset(samples + used * LANES, 0, (2 * half - used) * LANES * sizeof(float));
    lanes *z = fastio__fft(w->data, w->spare, half, w->framing->roots, 2);
    float *powers = (float *)(z == w->data ? w->spare : w->data), twin[LANES];
    for (size_t k = 0; 2 * k <= half; k++) {
        float *high = 2 * k < half ? powers + (half - k) * LANES : twin;
        const float *root = w->framing->roots + 2 * k;
        untangle(z + k, z + (k ? half - k : 0), root, powers + k * LANES, high);
    }
    return powers;
}

static void store_filtered(const fastio_filters *filters, const float *bins, int64_t frames,
                           float *out) {
    for (int64_t filter = 0; filter < filters->count; filter++) {
        const float *weights = filters->weights + filter * filters->bins;
        float sums[LANES] = {0};
        for (int64_t bin = filters->firsts[filter]; bin < filters->ends[filter]; bin++) {
            for (int i = 0; i < LANES; i++) sums[i] += weights[bin] * bins[bin * LANES + i];
        }
        for (int64_t i = 0; i < frames; i++) out[i * filters->count + filter] = sums[i];
    }
}

static void store_bins(const float *bins, int64_t count, int64_t frames, float *out) {
    for (int64_t i = 0; i < frames; i++) {
        for (int64_t bin = 0; bin < count; bin++) out[i * count + bin] = bins[bin * LANES + i];
    }
}

static void write_wave(const work *w, const fastio_filters *filters, const float *wave,
                       int64_t length, int64_t frames, float *out) {
    const fastio_framing *framing = w->framing;
    int64_t bin_count = framing->nfft / 2 + 1;
    for (int64_t first = 0; first < frames; first += LANES) {
        int64_t used = frames - first < LANES ? frames - first : LANES;
        const float *samples[LANES];
        for (int i = 0; i < LANES; i++) {
            float *edge = w->edges + i * framing->window_length;
            samples[i] = !i || i < used ? frame_samples(framing, wave, length, first + i, edge)
                                        : samples[0];
        }
        float *bins = (framing->nfft % 2 ? powers_of_odd_size : powers_of_even_size)(w, samples);
        if (framing->power == 1) {
            for (int64_t i = 0; i < bin_count * LANES; i++) bins[i] = sqrtf(bins[i]);
        }
        if (filters) {
            store_filtered(filters, bins, used, out);
        } else {
            store_bins(bins, bin_count, used, out);
        }
        out += used * (filters ? filters->count : bin_count);
    }
}

int32_t fastio_spectra_kernel(const void *source, void *dest, const void *settings,
                              const void *constants, const fastio_sheet *sheet,
                              fastio_error *error) {
    (void)settings;
    const fastio_framing *framing = constants;
    const fastio_filters *filters = framing->filters;
    if (framing->window_length < 1 || framing->window_length > framing->nfft || framing->step < 1 ||
        (filters && filters->bins != framing->nfft / 2 + 1)) {
        return fastio__fail(error, FASTIO_ERROR_ARGUMENT, "the spectrogram's sizes do not agree");
    }
    size_t size = (size_t)framing->nfft;
    char *memory = malloc((3 * size + 1) * sizeof(lanes));
    if (!memory) return FASTIO_ERROR_MEMORY;
    lanes *data = (lanes *)(memory + (sizeof(lanes) - (uintptr_t)memory % sizeof(lanes)));
    const work w = {framing, data, data + size, (float *)(data + 2 * size)};
    write_wave(&w, filters, source, sheet->height, sheet->dest_height, dest);
    free(memory);
    return FASTIO_OK;
}

int32_t fastio_filter_kernel(const void *source, void *dest, const void *settings,
                             const void *constants, const fastio_sheet *sheet,
                             fastio_error *error) {
    (void)settings, (void)error;
    const fastio_filters *filters = constants;
    const float *spectra = source;
    float *out = dest;
    for (int64_t frame = 0; frame < sheet->height; frame++, spectra += filters->bins) {
        for (int64_t filter = 0; filter < filters->count; filter++) {
            const float *weights = filters->weights + filter * filters->bins;
            float sum = 0;
            for (int64_t bin = filters->firsts[filter]; bin < filters->ends[filter]; bin++) {
                sum += weights[bin] * spectra[bin];
            }
            *out++ = sum;
        }
    }
    return FASTIO_OK;
}
