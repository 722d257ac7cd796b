#include "raw.h"

#include <string.h>

/* Raw pixels need no decoding, and fastio__job_check has checked their size. */
static int32_t begin(fastio__decoding *decoding) {
    (void)decoding;
    return FASTIO_OK;
}

static int32_t open_rows(const fastio__decoding *decoding, fastio__rect rect, fastio__rows *rows) {
    const fastio_image *image = &decoding->job->image;
    const size_t channels = (size_t)decoding->options->channels;
    rows->stride = (size_t)image->width * channels;
    rows->pixels = image->data + (size_t)rect.top * rows->stride + (size_t)rect.left * channels;
    return FASTIO_OK;
}

static uint64_t room_for(const fastio_image_job *job) {
    return fastio__rgb_bytes(job->crop_height, job->crop_width);
}

/* The rectangle lies within the crop, so it always fits. */
static uint64_t write_payload(const fastio__staging *staging) {
    const fastio__rect rect = staging->rect;
    const size_t stride = 3 * (size_t)staging->image->width, row = 3 * (size_t)rect.width;
    const uint8_t *from = staging->image->data + (size_t)rect.top * stride + 3 * (size_t)rect.left;
    for (size_t y = 0; y < (size_t)rect.height; y++)
        memcpy(staging->payload + y * row, from + y * stride, row);
    return fastio__rgb_bytes(rect.height, rect.width);
}

static const fastio__stager stager = {room_for, write_payload};

const fastio__decoder fastio__raw_decoder = {NULL, begin, open_rows, &stager};
