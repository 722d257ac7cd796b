/* From a PNG's samples to the channels that a job asks for, as Pillow converts them. */
#ifndef FASTIO_PNG_CONVERT_H
#define FASTIO_PNG_CONVERT_H

#include "chunks.h"
#include "fastio_image.h"

typedef struct fastio__png_converter fastio__png_converter;

struct fastio__png_converter {
    /* Writes `count` pixels of an unfiltered row, from the one at `first`. Both are padded. */
    void (*run)(const fastio__png_converter *self, const uint8_t *row, size_t first, size_t count,
                uint8_t *out);
    size_t depth, samples, channels;
    int64_t key;           /* the samples of the transparent colour, 16 bits each, or -1 */
    uint8_t table[256][4]; /* the pixel for each value, where a pixel is one small sample */
};

/* Returns 0 if the file has no such samples, or if their values depend on Pillow's version. */
int fastio__png_converter_make(fastio__png_converter *converter, const fastio__png *png,
                               const fastio_image_options *options);

#endif
