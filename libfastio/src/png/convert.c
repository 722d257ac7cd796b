#include "convert.h"

#include <string.h>

#include "image/luma.h"
#include "image/simd.h"

typedef fastio__png_converter converter;

static void copy(const converter *self, const uint8_t *row, size_t first, size_t count,
                 uint8_t *out) {
    memcpy(out, row + first * self->channels, count * self->channels);
}

/* All four bytes of an entry are written, and the next pixel overwrites those that are spare. */
static void look_up_bytes(const converter *self, const uint8_t *row, size_t first, size_t count,
                          uint8_t *out) {
    const size_t channels = self->channels;
    for (size_t x = 0; x < count; x++) memcpy(out + x * channels, self->table[row[first + x]], 4);
}

static void look_up_bits(const converter *self, const uint8_t *row, size_t first, size_t count,
                         uint8_t *out) {
    const size_t channels = self->channels, depth = self->depth, mask = ((size_t)1 << depth) - 1;
    for (size_t x = 0, bit = first * depth; x < count; x++, bit += depth)
        memcpy(out + x * channels, self->table[row[bit / 8] >> (8 - depth - bit % 8) & mask], 4);
}

static void drop_alpha(const converter *self, const uint8_t *row, size_t first, size_t count,
                       uint8_t *out) {
    (void)self;
    for (size_t x = 0; x < count; x++) memcpy(out + 3 * x, row + 4 * (first + x), 4);
}

/* A pixel's samples as `key` holds them. */
FASTIO_INLINE int64_t key_of(const uint8_t *pixel, size_t samples, size_t bytes) {
    int64_t key = 0;
    for (size_t i = 0; i < samples; i++)
        key = key << 16 | (bytes == 1 ? pixel[i] : pixel[2 * i] << 8 | pixel[2 * i + 1]);
    return key;
}

/* Of a sample of two bytes, the first is the high one. */
FASTIO_INLINE void mix_as(const converter *self, const uint8_t *in, size_t count, size_t samples,
                          size_t bytes, uint8_t *out) {
    const size_t channels = self->channels, step = samples * bytes;
    const size_t green = samples < 3 ? 0 : bytes, blue = 2 * green;
    const int64_t key = self->key;
    if (channels == 1) {
        for (size_t x = 0; x < count; x++, in += step)
            out[x] = samples < 3 ? in[0] : fastio__luma(in[0], in[green], in[blue]);
        return;
    }
    for (size_t x = 0; x < count; x++, in += step, out += channels) {
        uint8_t pixel[4] = {in[0], in[green], in[blue], 255};
        if (samples % 2 == 0) pixel[3] = in[step - bytes];
        else if (key >= 0 && key_of(in, samples, bytes) == key) pixel[3] = 0;
        memcpy(out, pixel, 4);
    }
}

static void mix(const converter *self, const uint8_t *row, size_t first, size_t count,
                uint8_t *out) {
    const size_t samples = self->samples, bytes = self->depth / 8;
    const uint8_t *in = row + first * samples * bytes;
    if (samples == 1) mix_as(self, in, count, 1, 2, out);
    else if (samples == 2) mix_as(self, in, count, 2, bytes, out);
    else if (samples == 3 && bytes == 1) mix_as(self, in, count, 3, 1, out);
    else if (samples == 3) mix_as(self, in, count, 3, 2, out);
    else mix_as(self, in, count, 4, bytes, out);
}

static void keep_deep(const converter *self, const uint8_t *row, size_t first, size_t count,
                      uint8_t *out) {
    const int32_t key = (int32_t)self->key;
    for (size_t x = 0; x < count; x++) {
        const int32_t grey = (int32_t)key_of(row + 2 * (first + x), 1, 2);
        const uint16_t pixel[2] = {(uint16_t)grey, grey == key ? 0 : UINT16_MAX};
        memcpy(out + 4 * x, pixel, 4);
    }
}

static void fill_entry(const converter *self, const fastio__png *png, int32_t samples,
                       size_t value, uint8_t *entry) {
    if (png->colour == FASTIO_PNG_GREY) {
        memset(entry, (int)(value * 255 / (((size_t)1 << self->depth) - 1)), 3);
        entry[3] = (int64_t)value == self->key ? 0 : 255;
    } else {
        memset(entry, 0, 3);
        if (3 * value < png->palette.size) memcpy(entry, png->palette.body + 3 * value, 3);
        entry[3] = value < png->transparency.size ? png->transparency.body[value] : 255;
    }
    /* Pillow stretches grey levels of two and four bits, even where they are labels. */
    const int as_stored = png->colour == FASTIO_PNG_PALETTE || self->depth == 1;
    if (samples == FASTIO_SAMPLES_LABELS && as_stored) entry[0] = (uint8_t)value;
    else if (self->channels == 1) entry[0] = fastio__luma(entry[0], entry[1], entry[2]);
}

/* Where Pillow departs from the standard, which a later version may mend. */
static int has_odd_transparency(const converter *self, const fastio__png *png) {
    const fastio__png_chunk chunk = png->transparency;
    if (!chunk.body) return 0;
    /* Pillow matches a palette's alphas with a pattern, whose end allows for a newline. */
    if (png->colour == FASTIO_PNG_PALETTE) return chunk.body[chunk.size - 1] == '\n';
    if (png->depth == 8) return (self->key & INT64_C(0xFF00FF00FF00)) != 0;
    return png->depth < 8 || png->colour == FASTIO_PNG_RGB;
}

int fastio__png_converter_make(converter *self, const fastio__png *png,
                               const fastio_image_options *options) {
    const size_t depth = self->depth = (size_t)png->depth;
    const size_t samples = self->samples = (size_t)png->samples;
    const size_t channels = self->channels = (size_t)options->channels;
    const int keyed = channels == 4 && png->transparency.body && png->colour != FASTIO_PNG_PALETTE;
    self->key = keyed ? key_of(png->transparency.body, samples, 2) : -1;
    if (channels == 4 && has_odd_transparency(self, png)) return 0;

    const int labels = options->samples == FASTIO_SAMPLES_LABELS;
    const int one_small_sample = samples == 1 && depth <= 8;
    if (options->samples == FASTIO_SAMPLES_DEEP) {
        self->run = keep_deep;
        return samples == 1 && depth == 16;
    }
    if (depth == 8 && samples == channels && (labels || png->colour != FASTIO_PNG_PALETTE)) {
        self->run = copy;
    } else if (one_small_sample) {
        for (size_t value = 0; value < (size_t)1 << depth; value++)
            fill_entry(self, png, options->samples, value, self->table[value]);
        self->run = depth == 8 ? look_up_bytes : look_up_bits;
    } else {
        self->run = depth == 8 && samples == 4 && channels == 3 ? drop_alpha : mix;
    }
    return one_small_sample || !labels;
}
