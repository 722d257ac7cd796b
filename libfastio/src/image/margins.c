/* Pads a picture on its way to the store, so that each byte of the result is written once. */
#include <stdlib.h>
#include <string.h>

#include "error.h"
#include "fastio_targets.h"
#include "lengths.h"
#include "store.h"

static int lies_within(int64_t start, int64_t length, int64_t whole) {
    return start >= 0 && length >= 0 && fastio__is_side(whole) && length <= whole - start;
}

static int fits(const fastio_margins *m, const fastio__store *store, const fastio_sheet *sheet) {
    const int64_t channels = (int64_t)store->channels;
    return sheet->settings_size == (int64_t)sizeof *m && sheet->source_size >= 0 &&
           lies_within(m->top, m->height, m->frame_height) &&
           lies_within(m->left, m->width, m->frame_width) &&
           m->height * m->width <= sheet->source_size / channels &&
           fastio__is_size_of(sheet->dest_size, m->frame_height, m->frame_width,
                              channels * (int64_t)store->value_size);
}

/* Returns 0 unless the constants are options that can be stored, and one pixel. */
static int read_options(const void *constants, int64_t size, fastio_image_options *options) {
    if (size < (int64_t)sizeof *options) return 0;
    memcpy(options, constants, sizeof *options);
    const int32_t channels = options->channels;
    return (channels == 1 || channels == 3 || channels == 4) &&
           size == (int64_t)sizeof *options + channels && options->dtype >= FASTIO_DTYPE_UINT8 &&
           options->dtype <= FASTIO_DTYPE_FLOAT16 && fastio__kernels_for(options->simd);
}

int32_t fastio_margins_kernel(const void *source, void *dest, const void *settings,
                              const void *constants, const fastio_sheet *sheet,
                              fastio_error *error) {
    const fastio_margins *m = settings;
    fastio_image_options options;
    if (!read_options(constants, sheet->constants_size, &options))
        return fastio__fail(error, FASTIO_ERROR_ARGUMENT, "those options cannot be stored");
    const uint8_t *fill = (const uint8_t *)constants + sizeof options;
    fastio__store store;
    fastio__store_init(&store, fastio__kernels_for(options.simd), &options);
    if (!fits(m, &store, sheet))
        return fastio__fail(error, FASTIO_ERROR_ARGUMENT, "a picture does not fit its frame");

    const size_t channels = store.channels, width = (size_t)m->frame_width;
    const size_t stride = (size_t)m->width * channels;
    uint8_t *blank = malloc(2 * width * channels);
    if (!blank) return FASTIO_ERROR_MEMORY;
    uint8_t *line = blank + width * channels;
    for (size_t x = 0; x < 2 * width; x++)
        for (size_t channel = 0; channel < channels; channel++)
            blank[x * channels + channel] = fill[channel];

    const fastio_image_job frame = {
        .dest = dest, .window_height = (int32_t)m->frame_height, .window_width = (int32_t)width};
    fastio__store_begin(&store, &frame);
    for (int64_t y = 0; y < m->frame_height; y++) {
        const uint8_t *row = blank;
        if (y >= m->top && y < m->top + m->height) {
            row = (const uint8_t *)source + (size_t)(y - m->top) * stride;
            if (m->width < m->frame_width) {
                memcpy(line + (size_t)m->left * channels, row, stride);
                row = line;
            }
        }
        fastio__store_pixels(&store, (size_t)y, row, width);
    }
    fastio__store_end(&store);
    free(blank);
    return FASTIO_OK;
}
