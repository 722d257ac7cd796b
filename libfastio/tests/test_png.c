/* Every crop of a PNG, at every SIMD level, is that part of the whole picture. Python's tests
 * compare whole pictures with Pillow's. */
#include "image_support.h"

#include <libdeflate.h>

enum { MOST_SIDE = 70, ROOM = 1 << 17 };

static uint8_t *put_number(uint8_t *at, size_t number) {
    for (int shift = 24; shift >= 0; shift -= 8) *at++ = (uint8_t)(number >> shift);
    return at;
}

static uint8_t *put_chunk(uint8_t *at, const char *name, const uint8_t *body, size_t size) {
    at = put_number(at, size);
    memcpy(at, name, 4);
    memcpy(at + 4, body, size);
    return put_number(at + 4 + size, libdeflate_crc32(0, at, 4 + size));
}

/* Any bytes are valid rows, so long as each row starts with the number of a filter. */
static size_t random_rows(int32_t height, int32_t width, int bits, int interlaced, uint64_t *seed,
                          uint8_t *rows) {
    static const int tops[] = {0, 0, 4, 0, 2, 0, 1}, lefts[] = {0, 4, 0, 2, 0, 1, 0};
    static const int downs[] = {8, 8, 8, 4, 4, 2, 2}, acrosses[] = {8, 8, 4, 4, 2, 2, 1};
    const int32_t least_filter = random_between(seed, 0, 4);
    size_t size = 0;
    for (int pass = 0; pass < (interlaced ? 7 : 1); pass++) {
        const int across = interlaced ? acrosses[pass] : 1;
        const int bytes = ((width - lefts[pass] + across - 1) / across * bits + 7) / 8;
        for (int y = tops[pass]; bytes && y < height; y += interlaced ? downs[pass] : 1) {
            rows[size++] = (uint8_t)random_between(seed, least_filter, 4);
            for (int i = 0; i < bytes; i++) rows[size++] = (uint8_t)next_random(seed);
        }
    }
    return size;
}

static fastio_image random_png(uint64_t *seed) {
    /* The colour type, the depth and the bits of a pixel. */
    static const uint8_t forms[][3] = {{0, 1, 1},  {0, 4, 4},   {0, 8, 8},  {0, 16, 16},
                                       {2, 8, 24}, {2, 16, 48}, {3, 2, 2},  {3, 8, 8},
                                       {4, 8, 16}, {4, 16, 32}, {6, 8, 32}, {6, 16, 64}};
    static uint8_t file[ROOM], rows[ROOM], stream[ROOM];
    const uint8_t *form = forms[random_between(seed, 0, 11)];
    const int32_t height = random_between(seed, 1, MOST_SIDE);
    const int32_t width = random_between(seed, 1, MOST_SIDE);
    uint8_t header[13] = {[8] = form[1], form[0], 0, 0, random_between(seed, 0, 2) == 0};
    put_number(put_number(header, (size_t)width), (size_t)height);
    size_t size = random_rows(height, width, form[2], header[12], seed, rows);
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(1);
    size = libdeflate_zlib_compress(compressor, rows, size, stream, ROOM);
    libdeflate_free_compressor(compressor);

    memcpy(file, "\x89PNG\r\n\x1a\n", 8);
    uint8_t *at = put_chunk(file + 8, "IHDR", header, sizeof header);
    if (form[0] == 3) at = put_chunk(at, "PLTE", rows, 600);
    at = put_chunk(at, "IDAT", stream, size / 2);
    at = put_chunk(at, "IDAT", stream + size / 2, size - size / 2);
    at = put_chunk(at, "IEND", rows, 0);
    fastio_image image = {.data = file, .size = (uint64_t)(at - file)};
    EXPECT(fastio_image_probe(&image, 1, NULL) == FASTIO_OK);
    EXPECT(image.encoding == FASTIO_ENCODING_PNG && image.height == height && image.width == width);
    return image;
}

int main(void) {
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        const int32_t simd = some_vector_level((uint32_t)round);
        const fastio_image image = random_png(&seed);
        const fastio_image_options options = {.channels = (int32_t[]){1, 3, 4}[round % 3]};
        const job_result whole = run_job(plain_job(image), options, FASTIO_SIMD_SCALAR);
        EXPECT(whole.status == FASTIO_OK);
        EXPECT(consume_equal(run_job(plain_job(image), options, simd), whole));
        expect_crop_of(image, whole.bytes, options, simd, &seed);
        expect_crop_of(image, whole.bytes, options, FASTIO_SIMD_SCALAR, &seed);
        free(whole.bytes);
    }
    return 0;
}
