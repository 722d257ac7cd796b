#include "analyser.h"

#include <stdlib.h>
#include <string.h>

#include "bands.h"
#include "error.h"

int32_t fastio__analyser_open(analyser *a, const fastio_framing *framing, fastio_error *error) {
    const fastio_filters *filters = framing->filters;
    if (framing->window_length < 1 || framing->window_length > framing->nfft ||
        framing->nfft > INT32_MAX || framing->step < 1 || framing->step > INT32_MAX ||
        (filters && !filters_fit(filters, framing->nfft))) {
        return fastio__fail(error, FASTIO_ERROR_ARGUMENT, "the spectrogram's sizes do not agree");
    }
    const size_t size = (size_t)framing->nfft, sums = filters ? (size_t)filters->count : 0;
    char *memory = malloc((4 * size + sums) * sizeof(float_lanes) + LANES_ALIGNMENT);
    if (!memory) return FASTIO_ERROR_MEMORY;
    float_lanes *data = aligned_for_lanes(memory);
    *a = (analyser){.framing = framing,
                    .count = filters ? filters->count : framing->nfft / 2 + 1,
                    .data = data,
                    .spare = data + size,
                    .rooms = (float *)(data + 2 * size),
                    .bins = (float *)(data + 3 * size),
                    .sums = (float *)(data + 4 * size),
                    .memory = memory};
    return FASTIO_OK;
}

void fastio__analyser_close(analyser *a) { free(a->memory); }

static int64_t mirrored(int64_t time, int64_t length) {
    int64_t period = length > 1 ? 2 * length - 2 : 1;
    time = (time < 0 ? -time : time) % period;
    return time < length ? time : period - time;
}

void fastio__find_frames(const analyser *a, const float *wave, int64_t length, int64_t padded,
                         int64_t first, int64_t used, const float *frames[LANES]) {
    const fastio_framing *framing = a->framing;
    for (int lane = 0; lane < used; lane++) {
        const int64_t start = (first + lane) * framing->step - framing->lead;
        if (start >= 0 && start + framing->window_length <= length) {
            frames[lane] = wave + start;
            continue;
        }
        float *room = a->rooms + lane * framing->window_length;
        for (int64_t i = 0; i < framing->window_length; i++) {
            int64_t time = start + i;
            if (framing->reflect && (time < 0 || time >= padded)) time = mirrored(time, padded);
            room[i] = time >= 0 && time < length ? wave[time] : 0;
        }
        frames[lane] = room;
    }
    for (int64_t lane = used; lane < LANES; lane++) frames[lane] = frames[0];
}

FASTIO_INLINE void gather(const float *const *frames, size_t time, float weight,
                          float *restrict out) {
    for (int i = 0; i < LANES; i++) out[i] = frames[i][time] * weight;
}

float *fastio__analyse(const analyser *a, const float *const frames[LANES]) {
    const fastio_framing *framing = a->framing;
    const size_t size = (size_t)framing->nfft, used = (size_t)framing->window_length;
    if (size % 2) {
        memset(a->data, 0, size * sizeof *a->data);
        for (size_t time = 0; time < used; time++) {
            gather(frames, time, framing->window[time], a->data[time].re);
        }
    } else {
        float *samples = (float *)a->data;
        for (size_t time = 0; time < used; time++) {
            gather(frames, time, framing->window[time] / 2, samples + time * LANES);
        }
        memset(samples + used * LANES, 0, (size - used) * LANES * sizeof(float));
    }
    fastio__float_powers(a->data, a->spare, size, framing->roots, framing->simd, a->bins);
    if (framing->power == 1) take_roots(a->bins, framing->nfft / 2 + 1);
    if (!framing->filters) return a->bins;
    filter_lanes(framing->filters, a->bins, a->sums);
    return a->sums;
}
