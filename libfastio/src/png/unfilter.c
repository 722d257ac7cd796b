#include "unfilter.h"

#include <stdlib.h>
#include <string.h>

#include "wavefront.h"

/* A wavefront takes about as long as this many rows do one by one, if their bytes must wait for
 * those to their left. */
#define ROWS_WORTH_A_WAVEFRONT 2

static uint8_t paeth(int left, int up, int corner) {
    const int from_left = abs(up - corner), from_up = abs(left - corner);
    const int from_corner = abs(left + up - 2 * corner);
    if (from_left <= from_up && from_left <= from_corner) return (uint8_t)left;
    return (uint8_t)(from_up <= from_corner ? up : corner);
}

/* This defines the result. */
static void unfilter_row(int filter, const uint8_t *in, const uint8_t *above, size_t size,
                         size_t pixel, uint8_t *out) {
    size_t i = 0;
    switch (filter) {
    case FASTIO_PNG_SUB:
        for (; i < pixel; i++) out[i] = in[i];
        for (; i < size; i++) out[i] = (uint8_t)(in[i] + out[i - pixel]);
        break;
    case FASTIO_PNG_UP:
        for (; i < size; i++) out[i] = (uint8_t)(in[i] + above[i]);
        break;
    case FASTIO_PNG_AVERAGE:
        for (; i < pixel; i++) out[i] = (uint8_t)(in[i] + above[i] / 2);
        for (; i < size; i++) out[i] = (uint8_t)(in[i] + (out[i - pixel] + above[i]) / 2);
        break;
    case FASTIO_PNG_PAETH:
        for (; i < pixel; i++) out[i] = (uint8_t)(in[i] + above[i]);
        for (; i < size; i++)
            out[i] = (uint8_t)(in[i] + paeth(out[i - pixel], above[i], above[i - pixel]));
        break;
    default:
        memcpy(out, in, size);
    }
}

/* Each row starts a pixel further right than the one above it, as a wavefront needs. */
static uint8_t *band_row(const fastio__unfilter *self, size_t row) {
    return self->band + row * (self->band_stride + self->pixel);
}

static int suits_wavefront(const fastio__unfilter *self) {
    size_t serial = 0;
    for (size_t row = 0; self->vectors && row < self->band_rows; row++) {
        const int filter = self->filtered[row * self->stride];
        serial += filter != FASTIO_PNG_NONE && filter != FASTIO_PNG_UP;
    }
    return serial >= ROWS_WORTH_A_WAVEFRONT;
}

static void unfilter_together(fastio__unfilter *self) {
    uint8_t filters[FASTIO_WAVEFRONT_ROWS] = {0};
    for (size_t row = 0; row < self->band_rows; row++) {
        const uint8_t *in = self->filtered + row * self->stride;
        filters[row] = in[0];
        memcpy(band_row(self, row), in + 1, self->size);
    }
    fastio__wavefront(filters, self->above, self->pixel, self->band, self->band_stride);
}

static void unfilter_in_turn(fastio__unfilter *self) {
    for (size_t row = 0; row < self->band_rows; row++) {
        const uint8_t *in = self->filtered + row * self->stride;
        const uint8_t *above = row ? band_row(self, row - 1) : self->above;
        unfilter_row(in[0], in + 1, above, self->size, self->pixel, band_row(self, row));
    }
}

static void next_band(fastio__unfilter *self) {
    if (self->band_rows) memcpy(self->above, band_row(self, self->band_rows - 1), self->size);
    self->band_rows = FASTIO_MIN(self->rows_left, FASTIO_WAVEFRONT_ROWS);
    if (suits_wavefront(self)) unfilter_together(self);
    else unfilter_in_turn(self);
    self->filtered += self->band_rows * self->stride;
    self->rows_left -= self->band_rows;
    self->rows_given = 0;
}

const uint8_t *fastio__unfilter_next(fastio__unfilter *self) {
    if (self->rows_given == self->band_rows) next_band(self);
    return band_row(self, self->rows_given++);
}

void fastio__unfilter_begin(fastio__unfilter *self, const fastio__png *png,
                            const fastio__png_pass *pass, const uint8_t *filtered,
                            fastio__rect rect, int32_t simd, fastio__arena *arena) {
    /* Nothing depends on the rows above one that does not look up. */
    size_t first = (size_t)rect.top;
    while (first && filtered[first * pass->stride] > FASTIO_PNG_SUB) first--;
    *self = (fastio__unfilter){.filtered = filtered + first * pass->stride,
                               .stride = pass->stride,
                               .rows_left = (size_t)(rect.top + rect.height) - first,
                               .size = fastio__png_bytes(png, rect.left + rect.width),
                               .pixel = fastio__png_bytes(png, 1)};
    const size_t rows = FASTIO_MIN(self->rows_left, FASTIO_WAVEFRONT_ROWS);
    self->vectors = rows == FASTIO_WAVEFRONT_ROWS && fastio__has_wavefront(simd);
    self->band_stride = (self->size + (rows - 1) * self->pixel + 15) / 16 * 16;
    self->above = fastio__allocate(arena, 1 + rows, self->band_stride);
    if (!self->above) return;
    memset(self->above, 0, (1 + rows) * self->band_stride);
    self->band = self->above + self->band_stride;
    for (; first < (size_t)rect.top; first++) fastio__unfilter_next(self);
}
