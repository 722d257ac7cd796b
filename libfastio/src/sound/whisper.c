/* Whisper's log-mel features. Frames that hold only padding are never transformed. */
#include "analyser.h"
#include "bands.h"
#include "error.h"
#include "logarithm.h"

#define LEAST_POWER 1e-10f
#define LOG10_OF_E 0.43429448f
/* Whisper keeps eight powers of ten below a clip's peak, and `scaled` makes each a quarter. */
#define RANGE 2.0f

static inline float scaled(float natural_log) { return natural_log * (LOG10_OF_E / 4) + 1; }

/* Writes the logarithms of the first `count` frames into rows of `width`, and gives the largest. */
static float write_logarithms(const analyser *a, const float *wave, int64_t length, int64_t count,
                              int64_t width, float *out) {
    float peaks[LANES];
    EACH_LANE(i) peaks[i] = logarithm(LEAST_POWER);
    for (int64_t first = 0; first < count; first += LANES) {
        const int64_t used = lanes_used(count - first);
        const float *frames[LANES];
        fastio__find_frames(a, wave, length, width * a->framing->step, first, used, frames);
        float *values = fastio__analyse(a, frames);
        take_logarithms(values, a->count * LANES, LEAST_POWER);
        for (int64_t band = 0; band < a->count; band++, values += LANES) {
            EACH_LANE(i) peaks[i] = at_least(peaks[i], values[i]);
            float *place = out + band * width + first;
            if (used == LANES) {
                memcpy(place, values, LANES * sizeof(float)); /* A fixed size needs no call. */
            } else {
                memcpy(place, values, (size_t)used * sizeof(float));
            }
        }
    }
    for (int i = 1; i < LANES; i++) peaks[0] = at_least(peaks[0], peaks[i]);
    return peaks[0];
}

int32_t fastio_whisper_kernel(const void *source, void *dest, const void *settings,
                              const void *constants, const fastio_sheet *sheet,
                              fastio_error *error) {
    (void)settings;
    const fastio_framing *framing = constants;
    const int64_t bands = sheet->dest_height, width = sheet->dest_width;
    if (!framing->filters || framing->filters->count != bands || width > INT32_MAX ||
        framing->lead < 0 || framing->lead > framing->window_length ||
        !holds_floats(sheet->source_size, sheet->height, 1) ||
        !holds_floats(sheet->dest_size, bands, width)) {
        return fastio__fail(error, FASTIO_ERROR_ARGUMENT, "the features' sizes do not agree");
    }
    analyser a;
    const int32_t status = fastio__analyser_open(&a, framing, error);
    if (status) return status;
    const int64_t step = framing->step, length = FASTIO_MIN(sheet->height, width * step);
    const int64_t count = FASTIO_MIN((length + framing->lead + step - 1) / step, width);
    const float least = scaled(write_logarithms(&a, source, length, count, width, dest)) - RANGE;
    fastio__analyser_close(&a);

    const float silence = at_least(scaled(logarithm(LEAST_POWER)), least);
    for (int64_t band = 0; band < bands; band++) {
        float *row = (float *)dest + band * width;
        for (int64_t time = 0; time < count; time++) row[time] = at_least(scaled(row[time]), least);
        for (int64_t time = count; time < width; time++) row[time] = silence;
    }
    return FASTIO_OK;
}
