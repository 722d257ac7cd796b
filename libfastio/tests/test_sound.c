/* The kernels of speech features, on blocks of exactly their sizes and at every SIMD level. */
#include "expect.h"

#include <math.h>

#include "fastio_sound.h"
#include "levels.h"

enum { LARGEST = 60, BANDS = 3, ROUNDS = 400 };

typedef struct tables {
    float window[LARGEST], roots[2 * LARGEST], weights[BANDS * LARGEST];
    double double_window[LARGEST], double_roots[2 * LARGEST];
    int64_t firsts[BANDS], ends[BANDS];
    fastio_filters filters;
} tables;

static void fill_tables(tables *t, int64_t nfft) {
    const int64_t bins = nfft / 2 + 1;
    for (int64_t i = 0; i < nfft; i++) {
        const double angle = -6.283185307179586 * (double)i / (double)nfft;
        t->window[i] = (float)(t->double_window[i] = 1 + sin(angle) / 2);
        t->roots[2 * i] = (float)(t->double_roots[2 * i] = cos(angle));
        t->roots[2 * i + 1] = (float)(t->double_roots[2 * i + 1] = sin(angle));
    }
    for (int64_t i = 0; i < BANDS * bins; i++) t->weights[i] = (float)(1 + i % 7);
    for (int64_t i = 0; i < BANDS; i++) t->firsts[i] = i * bins / BANDS, t->ends[i] = bins;
    t->filters = (fastio_filters){t->weights, t->firsts, t->ends, BANDS, bins};
}

/* Every level must fill the result with the same finite numbers. `simd` is among the constants. */
static void check(fastio_kernel kernel, const void *constants, int32_t *simd, int64_t length,
                  int64_t height, int64_t width, uint64_t *state) {
    static simd_levels levels;
    if (!levels.count) levels = levels_of_cpu();
    const size_t size = (size_t)(height * width) * sizeof(float);
    float *wave = malloc((size_t)length * sizeof(float) + !length);
    float *first = malloc(size), *out = malloc(size);
    EXPECT(wave && first && out);
    for (int64_t i = 0; i < length; i++) wave[i] = (float)(next_random(state) % 2001) / 1000 - 1;
    const uint64_t key = *state;
    fastio_sheet sheet = {length * 4, (int64_t)size, sizeof key, 0, length, 1, height, width, 0};
    fastio_error error;
    for (int level = 0; level < levels.count; level++) {
        *simd = levels.level[level];
        memset(out, 0xFF, size);
        EXPECT(kernel(wave, out, &key, constants, &sheet, &error) == FASTIO_OK);
        for (int64_t i = 0; i < height * width; i++) EXPECT(isfinite(out[i]));
        if (!level) memcpy(first, out, size);
        EXPECT(!memcmp(first, out, size));
    }
    if (kernel != fastio_spectra_kernel) {
        int64_t *sizes[] = {&sheet.height, &sheet.dest_height, &sheet.dest_width};
        ++*sizes[next_random(state) % 3];
        EXPECT(kernel(wave, out, &key, constants, &sheet, &error) == FASTIO_ERROR_ARGUMENT);
    }
    free(wave);
    free(first);
    free(out);
}

static int64_t up_to(int64_t most, uint64_t *state) { return 1 + next_random(state) % most; }

static void test_spectra_and_whisper(uint64_t *state) {
    tables t;
    const int64_t nfft = up_to(LARGEST, state), size = up_to(nfft, state), step = up_to(20, state);
    const int64_t length = up_to(300, state) - 1;
    fill_tables(&t, nfft);
    fastio_framing f = {t.window, t.roots, size, step, size / 2, nfft, 1, 2, &t.filters, 0};
    check(fastio_whisper_kernel, &f, &f.simd, length, BANDS, up_to(40, state), state);
    check(fastio_spectra_kernel, &f, &f.simd, length, length / step + 1, BANDS, state);
    f.filters = NULL, f.power = 1, f.reflect = 0;
    check(fastio_spectra_kernel, &f, &f.simd, length, length / step + 1, nfft / 2 + 1, state);
}

static void test_fbank(uint64_t *state) {
    tables t;
    const int64_t nfft = 2 * up_to(LARGEST / 2, state), size = up_to(nfft, state);
    const int64_t step = up_to(20, state), length = step + up_to(300, state) - 1;
    const int32_t options = (int32_t)next_random(state);
    fill_tables(&t, nfft);
    fastio_fbank o = {.window = t.double_window,
                      .roots = t.double_roots,
                      .window_length = size,
                      .step = step,
                      .lead = size / 2 - step / 2,
                      .nfft = nfft,
                      .filters = &t.filters,
                      .energy = options % 3,
                      .scale = 32768,
                      .dither = options & 1,
                      .preemphasis = 0.97,
                      .remove_dc_offset = options & 2,
                      .raw_energy = options & 4,
                      .use_power = options & 8,
                      .use_log = options & 16,
                      .subtract_mean = options & 32};
    const int64_t frames = (length + step / 2) / step, width = BANDS + (o.energy != 0);
    check(fastio_fbank_kernel, &o, &o.simd, length, frames, width, state);
}

int main(void) {
    uint64_t state = 1;
    for (int turn = 0; turn < ROUNDS; turn++) {
        test_spectra_and_whisper(&state);
        test_fbank(&state);
    }
    return 0;
}
