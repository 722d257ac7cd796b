/* Spectrograms and filter banks, with time as the first axis. */
#include "analyser.h"
#include "bands.h"

int32_t fastio_spectra_kernel(const void *source, void *dest, const void *settings,
                              const void *constants, const fastio_sheet *sheet,
                              fastio_error *error) {
    (void)settings;
    analyser a;
    const int32_t status = fastio__analyser_open(&a, constants, error);
    if (status) return status;
    float *out = dest;
    for (int64_t first = 0; first < sheet->dest_height; first += LANES) {
        const int64_t used = lanes_used(sheet->dest_height - first);
        const float *frames[LANES];
        fastio__find_frames(&a, source, sheet->height, sheet->height, first, used, frames);
        const float *values = fastio__analyse(&a, frames);
        for (int64_t lane = 0; lane < used; lane++) {
            for (int64_t i = 0; i < a.count; i++) *out++ = values[i * LANES + lane];
        }
    }
    fastio__analyser_close(&a);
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
