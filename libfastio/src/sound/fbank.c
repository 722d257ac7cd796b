/* Kaldi's filter banks. The spectrum is found in doubles: nothing bounds these logarithms from
 * below, so in floats a quiet band would show the rounding errors of the loud ones. */
#include <float.h>
#include <stdlib.h>

#include "bands.h"
#include "error.h"
#include "logarithm.h"
#include "splitmix.h"

typedef struct work {
    double_lanes *data, *spare;
    double *frame, *scratch; /* a window's length each */
    double *means;
    float *bins, *sums;
} work;

/* Unlike a spectrogram's mirror, this one repeats the first and the last sample. */
static int64_t mirrored(int64_t time, int64_t length) {
    time = (time < 0 ? -time - 1 : time) % (2 * length);
    return time < length ? time : 2 * length - 1 - time;
}

/* Noise of mean 0 and variance 1. A sum of four uniform numbers is close to normal, and needs no
 * function whose bits differ between systems. */
static double noise(uint64_t bits) {
    int32_t sum = -2 * 0xFFFF;
    for (int shift = 0; shift < 64; shift += 16) sum += (int32_t)(bits >> shift & 0xFFFF);
    return sum * (1.7320508075688772 / 65536); /* The root of 3. */
}

/* Several partial sums, so that additions need not wait for each other. */
static double sum_of(const double *values, int64_t count) {
    double sums[LANES] = {0}, total = 0;
    int64_t done = 0;
    for (; done + LANES <= count; done += LANES) EACH_LANE(i) sums[i] += values[done + i];
    for (; done < count; done++) total += values[done];
    for (int i = 0; i < LANES; i++) total += sums[i];
    return total;
}

/* Frame `number`, scaled, dithered and without its mean. */
static void read_frame(const fastio_fbank *o, const float *wave, int64_t length, uint64_t key,
                       int64_t number, double *frame) {
    const int64_t size = o->window_length;
    const int64_t start = number * o->step - o->lead;
    const double scale = o->scale, dither = o->dither;
    if (start >= 0 && start + size <= length) {
        for (int64_t i = 0; i < size; i++) frame[i] = wave[start + i] * scale;
    } else {
        for (int64_t i = 0; i < size; i++) frame[i] = wave[mirrored(start + i, length)] * scale;
    }
    if (dither != 0) {
        const uint64_t first_draw = (uint64_t)number * (uint64_t)size + 1;
        for (int64_t i = 0; i < size; i++) {
            frame[i] += dither * noise(hashed(key, first_draw + (uint64_t)i));
        }
    }
    if (o->remove_dc_offset) {
        const double mean = sum_of(frame, size) / (double)size;
        for (int64_t i = 0; i < size; i++) frame[i] -= mean;
    }
}

/* Pre-emphasis and the window, in place. The first sample stands in for the one before it. */
static void emphasise(const fastio_fbank *o, double *frame, double *spare) {
    const int64_t size = o->window_length;
    const double factor = o->preemphasis, *window = o->window;
    spare[0] = frame[0];
    memcpy(spare + 1, frame, (size_t)(size - 1) * sizeof *frame);
    for (int64_t i = 0; i < size; i++) frame[i] = (frame[i] - factor * spare[i]) * window[i];
}

static float log_energy(const fastio_fbank *o, const double *frame, double *squares) {
    for (int64_t i = 0; i < o->window_length; i++) squares[i] = frame[i] * frame[i];
    const float energy = (float)sum_of(squares, o->window_length);
    return logarithm(at_least(energy, at_least(o->energy_floor, FLT_EPSILON)));
}

static void write_features(const fastio_fbank *o, const work *w, const float *wave,
                           const fastio_sheet *sheet, uint64_t key, float *out) {
    const int64_t bands = o->filters->count, width = sheet->dest_width;
    const int64_t first_band = o->energy == FASTIO_ENERGY_FIRST;
    const int has_energy = o->energy != FASTIO_ENERGY_NONE;
    double *samples = (double *)w->data;
    for (int64_t first = 0; first < sheet->dest_height; first += LANES) {
        const int64_t used = lanes_used(sheet->dest_height - first);
        const int64_t filled = used == LANES ? o->window_length : 0;
        memset(samples + filled * LANES, 0, (size_t)(o->nfft - filled) * LANES * sizeof *samples);
        for (int64_t lane = 0; lane < used; lane++) {
            float *energy = out + lane * width + (first_band ? 0 : bands);
            read_frame(o, wave, sheet->height, key, first + lane, w->frame);
            if (has_energy && o->raw_energy) *energy = log_energy(o, w->frame, w->scratch);
            emphasise(o, w->frame, w->scratch);
            if (has_energy && !o->raw_energy) *energy = log_energy(o, w->frame, w->scratch);
            for (int64_t i = 0; i < o->window_length; i++) {
                samples[i * LANES + lane] = w->frame[i] / 2;
            }
        }
        fastio__double_powers(w->data, w->spare, (size_t)o->nfft, o->roots, o->simd, w->bins);
        if (!o->use_power) take_roots(w->bins, o->filters->bins);
        filter_lanes(o->filters, w->bins, w->sums);
        if (o->use_log) take_logarithms(w->sums, bands * LANES, FLT_EPSILON);
        for (int64_t lane = 0; lane < used; lane++, out += width) {
            for (int64_t i = 0; i < bands; i++) out[first_band + i] = w->sums[i * LANES + lane];
        }
    }
}

static void subtract_means(float *features, int64_t count, int64_t width, double *means) {
    for (int64_t i = 0; i < width; i++) means[i] = 0;
    for (const float *row = features; row < features + count * width; row += width) {
        for (int64_t i = 0; i < width; i++) means[i] += row[i];
    }
    for (int64_t i = 0; i < width; i++) means[i] /= (double)count;
    for (float *row = features; row < features + count * width; row += width) {
        for (int64_t i = 0; i < width; i++) row[i] = (float)(row[i] - means[i]);
    }
}

static int sizes_agree(const fastio_fbank *o, const fastio_sheet *sheet) {
    return o->window_length >= 1 && o->window_length <= o->nfft && o->nfft <= INT32_MAX &&
           o->nfft % 2 == 0 && o->step >= 1 && o->step <= INT32_MAX && o->lead >= -o->step &&
           o->lead <= o->window_length && filters_fit(o->filters, o->nfft) &&
           sheet->dest_width == o->filters->count + (o->energy != FASTIO_ENERGY_NONE) &&
           holds_floats(sheet->dest_size, sheet->dest_height, sheet->dest_width) &&
           holds_floats(sheet->source_size, sheet->height, 1) && sheet->height >= 1 &&
           sheet->dest_height - 1 <= sheet->height / o->step &&
           sheet->settings_size == (int64_t)sizeof(uint64_t);
}

int32_t fastio_fbank_kernel(const void *source, void *dest, const void *settings,
                            const void *constants, const fastio_sheet *sheet, fastio_error *error) {
    const fastio_fbank *o = constants;
    if (!sizes_agree(o, sheet)) {
        return fastio__fail(error, FASTIO_ERROR_ARGUMENT, "the filter banks' sizes do not agree");
    }
    const size_t nfft = (size_t)o->nfft, size = (size_t)o->window_length;
    const size_t width = (size_t)sheet->dest_width, bins = (size_t)o->filters->bins;
    char *memory = malloc(LANES_ALIGNMENT + nfft * sizeof(double_lanes) +
                          (bins + width) * LANES * sizeof(float) +
                          (2 * size + width) * sizeof(double));
    if (!memory) return FASTIO_ERROR_MEMORY;
    work w = {.data = aligned_for_lanes(memory)};
    w.spare = w.data + nfft / 2;
    w.bins = (float *)(w.data + nfft);
    w.sums = w.bins + bins * LANES;
    w.frame = (double *)(w.sums + width * LANES);
    w.scratch = w.frame + size;
    w.means = w.scratch + size;
    uint64_t key;
    memcpy(&key, settings, sizeof key);
    write_features(o, &w, source, sheet, key, dest);
    if (o->subtract_mean) subtract_means(dest, sheet->dest_height, sheet->dest_width, w.means);
    free(memory);
    return FASTIO_OK;
}
