/* A warp gives the same bytes at every SIMD level, and keeps within its buffers for any matrix. */
#include "expect.h"

#include <math.h>

#include "fastio_warp.h"
#include "levels.h"

enum { PHASES = 1 << FASTIO_WARP_PHASE_BITS, WHOLE = 1 << FASTIO_WARP_WEIGHT_BITS, FILL = 77 };

static uint64_t seed = 1;
static int16_t weights[PHASES][4];

static size_t below(size_t limit) { return next_random(&seed) % limit; }

static double within(double reach) { return reach * ((double)below(20001) / 10000 - 1); }

static void make_cubic(void) {
    for (int phase = 0; phase < PHASES; phase++) {
        const double after = (double)phase / PHASES, bend = WHOLE * after * (1 - after);
        int16_t *own = weights[phase];
        own[0] = (int16_t)(-bend * (1 - after));
        own[3] = (int16_t)(-bend * after);
        own[2] = (int16_t)(WHOLE * after - own[3]);
        own[1] = (int16_t)(WHOLE - own[0] - own[2] - own[3]);
    }
}

/* Shifts and shears have loops of their own, so they come as often as general maps. */
static fastio_warp some_warp(void) {
    const double absurd[] = {1e15, -1e15, 1e-300, 0, 4e9, NAN, INFINITY, -0.5};
    fastio_warp warp = {{1, 0, 0, 0, 1, 0}, 0};
    for (size_t changes = below(2) ? 1 : 9; changes; changes--) {
        const size_t i = below(6);
        warp.matrix[i] = below(20) ? within(i % 3 == 2 ? 12 : 1.5) : absurd[below(8)];
    }
    return warp;
}

/* The result has exactly its size, so that a sanitizer sees an overrun. */
static uint8_t *warped(const uint8_t *source, fastio_warp warp, fastio_sheet sheet, int32_t simd) {
    static const uint8_t fills[] = {FILL, FILL, FILL, FILL, FILL};
    const fastio_warp_options options = {weights[0], fills, simd, 1, sizeof fills};
    uint8_t *out = malloc((size_t)sheet.dest_size);
    fastio_error error;
    EXPECT(out && fastio_warp_kernel(source, out, &warp, &options, &sheet, &error) == FASTIO_OK);
    return out;
}

static void check_case(void) {
    const int64_t channels = 1 + (int64_t)below(5);
    fastio_sheet sheet = {.height = 1 + (int64_t)below(12), .width = 1 + (int64_t)below(50)};
    sheet.dest_height = 1 + (int64_t)below(12);
    sheet.dest_width = 1 + (int64_t)below(50);
    sheet.source_size = sheet.height * sheet.width * channels;
    sheet.dest_size = sheet.dest_height * sheet.dest_width * channels;
    sheet.settings_size = sizeof(fastio_warp);
    sheet.constants_size = sizeof(fastio_warp_options);
    uint8_t *source = malloc((size_t)sheet.source_size);
    EXPECT(source);
    const size_t kind = below(3);
    for (int64_t i = 0; i < sheet.source_size; i++) {
        source[i] = (uint8_t)(kind == 0 ? FILL : kind == 1 ? 255 * below(2) : below(256));
    }
    const fastio_warp warp = some_warp();
    uint8_t *scalar = warped(source, warp, sheet, FASTIO_SIMD_SCALAR);
    uint8_t *vector = warped(source, warp, sheet, some_vector_level((uint32_t)below(2)));
    EXPECT(!memcmp(scalar, vector, (size_t)sheet.dest_size));
    for (int64_t i = 0; kind == 0 && i < sheet.dest_size; i++) EXPECT(scalar[i] == FILL);
    free(source);
    free(scalar);
    free(vector);
}

static int32_t status_of(fastio_sheet sheet, double filter) {
    const uint8_t pixel = FILL;
    const fastio_warp warp = {{1, 0, 0, 0, 1, 0}, filter};
    const fastio_warp_options options = {weights[0], &pixel, FASTIO_SIMD_SCALAR, 1, 1};
    uint8_t out;
    return fastio_warp_kernel(&pixel, &out, &warp, &options, &sheet, NULL);
}

static void check_refusals(void) {
    fastio_sheet s = {1, 1, sizeof(fastio_warp), sizeof(fastio_warp_options), 1, 1, 1, 1, 0};
    EXPECT(status_of(s, 0) == FASTIO_OK);
    EXPECT(status_of(s, 1) && status_of(s, -1) && status_of(s, NAN));
    int64_t *members[] = {&s.source_size,    &s.dest_size,  &s.settings_size,
                          &s.constants_size, &s.height,     &s.width,
                          &s.dest_height,    &s.dest_width, &s.plane};
    for (size_t i = 0; i < sizeof members / sizeof *members; i++) {
        for (int change = -1; change <= 1; change += 2) {
            *members[i] += change;
            EXPECT(status_of(s, 0) == FASTIO_ERROR_ARGUMENT);
            *members[i] -= change;
        }
    }
}

int main(void) {
    make_cubic();
    check_refusals();
    for (int i = 0; i < 20000; i++) check_case();
    return 0;
}
