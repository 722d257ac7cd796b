/* libwebp decodes a WebP, and makes pixels of little more than the crop. */
#include "webp.h"

#include <webp/decode.h>

#include "container.h"
#include "fastio_io.h"
#include "image/luma.h"
#include "memo.h"

/* libwebp upsamples a crop's chroma as if nothing lay outside it, which changes its edge pixels. */
#define LOSSY_MARGIN 2

int32_t fastio_webp_library_version(void) { return WebPGetDecoderVersion(); }

static int32_t probe(fastio_image *image, fastio_error *error) {
    (void)error;
    fastio__webp webp;
    if (fastio__webp_parse(image->data, (size_t)image->size, &webp))
        fastio__describe(image, FASTIO_ENCODING_WEBP, webp.height, webp.width, webp.orientation);
    return FASTIO_OK;
}

static int32_t begin(fastio__decoding *decoding) {
    const fastio_image *image = &decoding->job->image;
    fastio__webp *webp = decoding->header = fastio__allocate(decoding->arena, 1, sizeof *webp);
    if (!webp) return fastio__out_of_memory(decoding->error);
    const int covered = decoding->options->samples == FASTIO_SAMPLES_COLOURS &&
                        fastio__webp_parse(image->data, (size_t)image->size, webp) &&
                        webp->height == image->height && webp->width == image->width;
    return covered ? FASTIO_OK : fastio__leave_to_caller(decoding->error);
}

/* libwebp stops after a crop's last row, and damage shows only where the data runs out. So the crop
 * reaches the bottom, unless the file is known to be whole. Its corner is even, as chroma's is. */
static fastio__rect to_decode(const fastio__webp *webp, fastio__rect rect, int found_whole) {
    const int32_t margin = webp->lossy ? LOSSY_MARGIN : 0;
    const int32_t top = FASTIO_MAX(rect.top - margin, 0) & ~1;
    const int32_t left = FASTIO_MAX(rect.left - margin, 0) & ~1;
    const int32_t right = FASTIO_MIN(rect.left + rect.width + margin, webp->width);
    const int32_t bottom = FASTIO_MIN(rect.top + rect.height + margin, webp->height);
    return (fastio__rect){top, left, (found_whole ? bottom : webp->height) - top, right - left};
}

static int32_t decode(const fastio__webp *webp, fastio__rect rect, size_t channels,
                      uint8_t *pixels, fastio_error *error) {
    WebPDecoderConfig config;
    if (!WebPInitDecoderConfig(&config)) return fastio__leave_to_caller(error);
    config.options.use_cropping = 1;
    config.options.crop_top = rect.top;
    config.options.crop_left = rect.left;
    config.options.crop_height = rect.height;
    config.options.crop_width = rect.width;
    config.output.colorspace = channels == 4 ? MODE_RGBA : MODE_RGB;
    config.output.is_external_memory = 1;
    const size_t stride = (size_t)rect.width * channels;
    config.output.u.RGBA = (WebPRGBABuffer){pixels, (int)stride, (size_t)rect.height * stride};
    const VP8StatusCode status = WebPDecode(webp->frame, webp->frame_size, &config);
    WebPFreeDecBuffer(&config.output);
    /* Not even a lack of memory is certain, as libwebp reports that for some damaged alpha too. */
    return status == VP8_STATUS_OK ? FASTIO_OK : fastio__leave_to_caller(error);
}

/* Decodes as little as is safe, and sets `rect` to that. The memo notes a whole file by an entry
 * with no value. */
static int32_t decode_around(const fastio__decoding *decoding, size_t channels, fastio__rect *rect,
                             uint8_t **pixels) {
    const fastio_image *image = &decoding->job->image;
    const fastio__memo memo = {decoding->options->memo, decoding->options->memo_size};
    fastio__memo_key key = {0, image->size};
    int found_whole = image->found_whole;
    if (!found_whole && memo.words) {
        size_t size;
        key.checksum = fastio_checksum(image->data, (size_t)image->size, 0);
        found_whole = fastio__memo_find(memo, key, &size, decoding->arena) != NULL;
    }
    *rect = to_decode(decoding->header, *rect, found_whole);
    const size_t stride = (size_t)rect->width * channels;
    *pixels = fastio__allocate(decoding->arena, (size_t)rect->height, stride);
    uint8_t *entry = fastio__allocate(decoding->arena, fastio__memo_entry_size(0), 1);
    if (decoding->arena->failed) return fastio__out_of_memory(decoding->error);
    const int32_t status = decode(decoding->header, *rect, channels, *pixels, decoding->error);
    if (!status && !found_whole && memo.words) {
        fastio__memo_entry_write(entry, key, NULL, 0);
        fastio__memo_add(memo, entry);
    }
    return status;
}

static void make_grey(uint8_t *row, size_t count) {
    for (size_t x = 0; x < count; x++)
        row[x] = fastio__luma(row[3 * x], row[3 * x + 1], row[3 * x + 2]);
}

static void make_opaque(uint8_t *row, size_t count) {
    for (size_t x = 0; x < count; x++) row[4 * x + 3] = 255;
}

static int32_t open_rows(const fastio__decoding *decoding, fastio__rect rect, fastio__rows *rows) {
    const fastio__webp *webp = decoding->header;
    const int32_t wanted = decoding->options->channels;
    const size_t channels = wanted == 4 ? 4 : 3;
    fastio__rect decoded = rect;
    uint8_t *pixels;
    const int32_t status = decode_around(decoding, channels, &decoded, &pixels);
    if (status) return status;

    const size_t stride = (size_t)decoded.width * channels;
    pixels += (size_t)(rect.top - decoded.top) * stride;
    pixels += (size_t)(rect.left - decoded.left) * channels;
    /* A lossless file has alpha values even if it says that it does not use them. */
    const int unused_alpha = wanted == 4 && !webp->has_alpha && !webp->lossy;
    for (size_t y = 0; y < (size_t)rect.height; y++) {
        if (wanted == 1) make_grey(pixels + y * stride, (size_t)rect.width);
        if (unused_alpha) make_opaque(pixels + y * stride, (size_t)rect.width);
    }
    rows->pixels = pixels;
    rows->stride = stride;
    return FASTIO_OK;
}

const fastio__decoder fastio__webp_decoder = {probe, begin, open_rows, NULL};
