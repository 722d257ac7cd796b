/* Pads a picture on its way to the store, so that each byte of the result is written once. */
#include <stdlib.h>
#include <string.h>

#include "error.h"
#include "fastio_targets.h"
#include "store.h"

static int lies_within(int64_t start, int64_t length, int64_t whole) {
    return start >= 0 && length >= 0 && whole <= INT32_MAX && length <= whole - start;
}

static int fits(const fastio_margins *m, const fastio__store *store, const fastio_sheet *sheet) {
    const uint64_t channels = store->channels;
    return lies_within(m->top, m->height, m->frame_height) &&
           lies_within(m->left, m->width, m->frame_width) &&
           (uint64_t)(m->height * m->width) * channels <= (uint64_t)sheet->source_size &&
           (uint64_t)(m->frame_height * m->frame_width) ==
               (uint64_t)sheet->dest_size / (channels * store->value_size);
}

int32_t fastio_margins_kernel(const void *source, void *dest, const void *settings,
                              const void *constants, const fastio_sheet *sheet,
                              fastio_error *error) {
    const fastio_margins *m = settings;
    fastio_image_options options;
    memcpy(&options, constants, sizeof options);
    const uint8_t *fill = (const uint8_t *)constants + sizeof options;
    const fastio__kernels *kernels = fastio__kernels_for(options.simd);
    if (!kernels || (options.channels != 1 && options.channels != 3 && options.channels != 4))
        return fastio__fail(error, FASTIO_ERROR_ARGUMENT, "those options cannot be stored");
    fastio__store store;
    fastio__store_init(&store, kernels, &options);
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
