#include "chunks.h"

#include <libdeflate.h>
#include <string.h>

#include "image/exif.h"

enum { SIGNATURE_SIZE = 8, HEADER_SIZE = 13, NAME_SIZE = 4 };

/* Keeps the bits of a row within 31 bits. */
#define MAX_SIDE (1 << 24)

/* Deflate spends at least two bits on 258 bytes. */
#define MAX_INFLATION 1032

static uint32_t big_endian(const uint8_t *at) {
    return (uint32_t)at[0] << 24 | (uint32_t)at[1] << 16 | (uint32_t)at[2] << 8 | at[3];
}

static fastio__png_chunk chunk_at(const uint8_t *at) {
    return (fastio__png_chunk){at + 4 + NAME_SIZE, big_endian(at)};
}

static const uint8_t *end_of(fastio__png_chunk chunk) { return chunk.body + chunk.size + 4; }

fastio__png_chunk fastio__png_next(fastio__png_chunk chunk) { return chunk_at(end_of(chunk)); }

int fastio__png_crc_matches(fastio__png_chunk chunk) {
    const size_t covered = (size_t)chunk.size + NAME_SIZE;
    return libdeflate_crc32(0, chunk.body - NAME_SIZE, covered) ==
           big_endian(chunk.body + chunk.size);
}

static int is_named(fastio__png_chunk chunk, const char *name) {
    return !memcmp(chunk.body - NAME_SIZE, name, NAME_SIZE);
}

fastio__png_pass fastio__png_pass_of(const fastio__png *png, int number) {
    static const uint8_t adam7[7][4] = {{0, 0, 8, 8}, {0, 4, 8, 8}, {4, 0, 8, 4}, {0, 2, 4, 4},
                                        {2, 0, 4, 2}, {0, 1, 2, 2}, {1, 0, 2, 1}};
    static const uint8_t whole[4] = {0, 0, 1, 1};
    const uint8_t *grid = png->interlaced ? adam7[number] : whole;
    const int32_t width = fastio__png_places(grid[1], grid[3], png->width);
    const int32_t height = width ? fastio__png_places(grid[0], grid[2], png->height) : 0;
    const size_t stride = 1 + fastio__png_bytes(png, width);
    return (fastio__png_pass){grid[0], grid[1], grid[2], grid[3], height, width, stride};
}

static int read_header(fastio__png_chunk chunk, fastio__png *png) {
    /* By colour type. The depths are powers of two, so several fit in one number. */
    static const uint8_t samples[7] = {1, 0, 3, 1, 2, 0, 4};
    static const uint8_t depths[7] = {
        1 | 2 | 4 | 8 | 16, 0, 8 | 16, 1 | 2 | 4 | 8, 8 | 16, 0, 8 | 16};
    if (!is_named(chunk, "IHDR") || chunk.size != HEADER_SIZE || !fastio__png_crc_matches(chunk))
        return 0;
    const uint32_t width = big_endian(chunk.body), height = big_endian(chunk.body + 4);
    const uint8_t depth = chunk.body[8], colour = chunk.body[9], interlaced = chunk.body[12];
    const int other_methods = chunk.body[10] || chunk.body[11] || interlaced > 1;
    if (width - 1 >= MAX_SIDE || height - 1 >= MAX_SIDE || other_methods) return 0;
    if (colour >= sizeof depths || !(depths[colour] & depth) || (depth & (depth - 1))) return 0;
    *png = (fastio__png){.height = (int32_t)height, .width = (int32_t)width, .colour = colour,
                         .depth = depth, .samples = samples[colour], .interlaced = interlaced};
    for (int number = 0; number < fastio__png_passes(png); number++) {
        const fastio__png_pass pass = fastio__png_pass_of(png, number);
        png->filtered_size += (uint64_t)pass.height * pass.stride;
    }
    return 1;
}

static int take_data(fastio__png_chunk chunk, fastio__png_chunk previous, fastio__png *png) {
    if (!png->first_data.body) png->first_data = chunk;
    else if (!is_named(previous, "IDAT")) return 0;
    png->data_size += chunk.size;
    return 1;
}

/* These chunks come once, and before the pixels. */
static int take_table(fastio__png_chunk chunk, fastio__png_chunk *place, const fastio__png *png) {
    if (place->body || png->first_data.body || !chunk.size) return 0;
    *place = chunk;
    return fastio__png_crc_matches(chunk);
}

static int take_exif(fastio__png_chunk chunk, fastio__png *png) {
    if (png->orientation || !fastio__png_crc_matches(chunk)) return 0;
    png->orientation = fastio__exif_plain_orientation(chunk.body, chunk.size);
    return png->orientation;
}

static int fits_as_transparency(uint32_t size, const fastio__png *png) {
    if (png->colour == FASTIO_PNG_PALETTE) return size <= png->palette.size / 3;
    return png->samples % 2 && size == 2u * (unsigned)png->samples;
}

/* A chunk that pixels do not depend on starts with a small letter. */
static int is_ignorable(fastio__png_chunk chunk) {
    const uint8_t *name = chunk.body - NAME_SIZE;
    for (int i = 0; i < NAME_SIZE; i++) {
        const int letter = i ? name[i] | 0x20 : name[i];
        if (letter < 'a' || letter > 'z') return 0;
    }
    return 1;
}

/* ImageMagick's way, which Pillow reads. */
static int holds_exif_as_text(fastio__png_chunk chunk) {
    static const char key[] = "Raw profile type exif";
    return chunk.size >= sizeof key && !memcmp(chunk.body, key, sizeof key);
}

static int take(fastio__png_chunk chunk, fastio__png_chunk previous, fastio__png *png) {
    if (is_named(chunk, "IDAT")) return take_data(chunk, previous, png);
    if (is_named(chunk, "eXIf")) return take_exif(chunk, png);
    if (is_named(chunk, "PLTE"))
        return chunk.size % 3 == 0 && chunk.size <= 3 * 256 &&
               take_table(chunk, &png->palette, png);
    if (is_named(chunk, "tRNS"))
        return fits_as_transparency(chunk.size, png) && take_table(chunk, &png->transparency, png);
    return is_ignorable(chunk) && !holds_exif_as_text(chunk);
}

static int finish(fastio__png *png) {
    if (!png->orientation) png->orientation = 1;
    if (png->colour == FASTIO_PNG_PALETTE && !png->palette.body) return 0;
    /* So a few bytes cannot make anyone set much memory aside. */
    return png->filtered_size <= (uint64_t)png->data_size * MAX_INFLATION &&
           png->filtered_size <= SIZE_MAX / 2;
}

int fastio__png_parse(const uint8_t *data, size_t size, fastio__png *png) {
    if (size < SIGNATURE_SIZE || memcmp(data, "\x89PNG\r\n\x1a\n", SIGNATURE_SIZE)) return 0;
    fastio__png_chunk previous = {NULL, 0};
    for (size_t at = SIGNATURE_SIZE; size - at >= FASTIO_PNG_WRAPPING;) {
        const fastio__png_chunk chunk = chunk_at(data + at);
        if (chunk.size > size - at - FASTIO_PNG_WRAPPING) return 0;
        if (previous.body && is_named(chunk, "IEND")) return finish(png);
        if (!(previous.body ? take(chunk, previous, png) : read_header(chunk, png))) return 0;
        previous = chunk;
        at = (size_t)(end_of(chunk) - data);
    }
    return 0;
}
