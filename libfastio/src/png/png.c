/* A PNG is inflated whole. Only what the crop depends on is unfiltered, and only the crop is
 * converted. */
#include "png.h"

#include <string.h>

#include "convert.h"
#include "inflate.h"
#include "unfilter.h"

typedef struct png_reader {
    fastio__png png;
    fastio__png_converter converter;
    fastio__unfilter unfilter;
    fastio__rect rect; /* in the pass that is being read */
} png_reader;

static int32_t probe(fastio_image *image, fastio_error *error) {
    (void)error;
    fastio__png png;
    if (fastio__png_parse(image->data, (size_t)image->size, &png))
        fastio__describe(image, FASTIO_ENCODING_PNG, png.height, png.width, png.orientation);
    return FASTIO_OK;
}

static int32_t begin(fastio__decoding *decoding) {
    const fastio_image *image = &decoding->job->image;
    png_reader *reader = decoding->header = fastio__allocate(decoding->arena, 1, sizeof *reader);
    if (!reader) return fastio__out_of_memory(decoding->error);
    fastio__png *png = &reader->png;
    const int covered = fastio__png_parse(image->data, (size_t)image->size, png) &&
                        png->height == image->height && png->width == image->width &&
                        fastio__png_converter_make(&reader->converter, png, decoding->options);
    return covered ? FASTIO_OK : fastio__leave_to_caller(decoding->error);
}

static int32_t decode_row(void *decoder, uint8_t *row) {
    png_reader *reader = decoder;
    reader->converter.run(&reader->converter, fastio__unfilter_next(&reader->unfilter),
                          (size_t)reader->rect.left, (size_t)reader->rect.width, row);
    return FASTIO_OK;
}

/* Prepares `decode_row` for a pass's share of `rect`. Returns 0 if it has none, or on failure. */
static int begin_pass(const fastio__decoding *decoding, const fastio__png_pass *pass,
                      const uint8_t *filtered, fastio__rect rect) {
    png_reader *reader = decoding->header;
    const int32_t top = fastio__png_places(pass->top, pass->down, rect.top);
    const int32_t left = fastio__png_places(pass->left, pass->across, rect.left);
    const int32_t bottom = fastio__png_places(pass->top, pass->down, rect.top + rect.height);
    const int32_t right = fastio__png_places(pass->left, pass->across, rect.left + rect.width);
    if (top == bottom || left == right) return 0;
    reader->rect = (fastio__rect){top, left, bottom - top, right - left};
    fastio__unfilter_begin(&reader->unfilter, &reader->png, pass, filtered, reader->rect,
                           decoding->options->simd, decoding->arena);
    return !decoding->arena->failed;
}

FASTIO_INLINE void spread(const uint8_t *in, size_t count, size_t channels, size_t step,
                          uint8_t *out) {
    for (size_t x = 0; x < count; x++) memcpy(out + x * step, in + x * channels, channels);
}

/* Puts the pixels of a pass that has begun in their places in `pixels`, which holds `rect`. */
static void place_pass(png_reader *reader, const fastio__png_pass *pass, fastio__rect rect,
                       uint8_t *row, uint8_t *pixels) {
    const size_t channels = reader->converter.channels, count = (size_t)reader->rect.width;
    const size_t step = (size_t)pass->across * channels;
    const size_t x = (size_t)(pass->left + reader->rect.left * pass->across - rect.left);
    for (int32_t i = 0; i < reader->rect.height; i++) {
        const size_t y = (size_t)(pass->top + (reader->rect.top + i) * pass->down - rect.top);
        uint8_t *out = pixels + (y * (size_t)rect.width + x) * channels;
        decode_row(reader, row);
        if (step == channels) memcpy(out, row, count * channels);
        else if (channels == 1) spread(row, count, 1, step, out);
        else if (channels == 3) spread(row, count, 3, step, out);
        else spread(row, count, 4, step, out);
    }
}

static void deinterlace(const fastio__decoding *decoding, const uint8_t *filtered,
                        fastio__rect rect, fastio__rows *rows) {
    png_reader *reader = decoding->header;
    uint8_t *row = fastio__allocate(decoding->arena, 1, rows->stride);
    uint8_t *pixels = fastio__allocate(decoding->arena, (size_t)rect.height, rows->stride);
    for (int number = 0; number < fastio__png_passes(&reader->png); number++) {
        const fastio__png_pass pass = fastio__png_pass_of(&reader->png, number);
        if (begin_pass(decoding, &pass, filtered, rect))
            place_pass(reader, &pass, rect, row, pixels);
        filtered += (size_t)pass.height * pass.stride;
    }
    rows->pixels = pixels;
}

static int32_t open_rows(const fastio__decoding *decoding, fastio__rect rect, fastio__rows *rows) {
    png_reader *reader = decoding->header;
    const uint8_t *filtered;
    int32_t status = fastio__png_inflate(&reader->png, &filtered, decoding->arena, decoding->error);
    if (status) return status;
    rows->stride = (size_t)rect.width * reader->converter.channels;
    if (reader->png.interlaced) {
        deinterlace(decoding, filtered, rect, rows);
    } else {
        const fastio__png_pass pass = fastio__png_pass_of(&reader->png, 0);
        begin_pass(decoding, &pass, filtered, rect);
        rows->decode = decode_row;
        rows->decoder = reader;
    }
    return decoding->arena->failed ? fastio__out_of_memory(decoding->error) : FASTIO_OK;
}

const fastio__decoder fastio__png_decoder = {probe, begin, open_rows, NULL};
