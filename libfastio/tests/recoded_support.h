/* What holds for recoded images, and made-up ones: for the test and the fuzzer. */
#ifndef FASTIO_RECODED_SUPPORT_H
#define FASTIO_RECODED_SUPPORT_H

#include "image_support.h"

#include "fastio_recoded.h"

static inline void put_number(uint8_t *at, size_t number, int size) {
    for (int i = 0; i < size; i++) at[i] = (uint8_t)(number >> 8 * i);
}

/* Returns its size. Half of the groups have only small values. */
static inline size_t make_group(uint8_t *group, uint64_t *seed) {
    static const uint8_t widths[16] = {0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 10, 12};
    const int full = random_between(seed, 0, random_between(seed, 0, 1) ? 16 : 2);
    const int brief = random_between(seed, 0, random_between(seed, 0, 1) ? 16 - full : 0);
    size_t size = 4, values = 0;
    for (int i = 0; i < 2 * full + brief; i++) {
        const int bits = i < 2 * full ? 4 : 2, codes = group[size++] = (uint8_t)next_random(seed);
        for (int shift = 0; shift < 8; shift += bits)
            values += widths[codes >> shift & ((1 << bits) - 1)];
    }
    for (; values > 0; values--) group[size++] = (uint8_t)next_random(seed);
    const size_t dc = next_random(seed) % 4096;
    put_number(group, dc | (size_t)(full << 12 | brief << 17) | size << 22, 4);
    return size;
}

/* A well-formed image whose coefficients are noise, which no JPEG need be able to hold. */
static inline fastio_image make_recoded(int longest_side, uint64_t *seed) {
    const int height = random_between(seed, 1, longest_side);
    const int width = random_between(seed, 5, longest_side);
    const int components = random_between(seed, 0, 3) ? 3 : 1, wide = random_between(seed, 1, 2);
    const int x = components == 1 ? 1 : random_between(seed, 1, 2);
    const int y = components == 1 ? 1 : random_between(seed, 1, 2);
    const int rows[2] = {(height + 15) / 16, (height + 16 * y - 1) / (16 * y)};
    const int columns[2] = {(width + 31) / 32, (width + 32 * x - 1) / (32 * x)};
    uint8_t *data = allocated(1024 + 3 * 1024 * (size_t)(rows[0] * columns[0]));
    const int header[] = {height, width, components | x << 8, y | wide << 8, 0, 0, 2, 0};
    for (int i = 0; i < 8; i++) put_number(data + 2 * i, (size_t)header[i], 2);
    uint8_t *offsets = data + 16;
    const int most = random_between(seed, 0, 1) ? 255 : 2;
    for (int left = 64 * components * wide; left > 0; left--)
        *offsets++ = (uint8_t)random_between(seed, 0, most);
    uint8_t *const groups = offsets + 4 * (rows[0] + (components - 1) * rows[1]) + 2, *at = groups;
    put_number(groups - 2, 0xD9FF, 2);
    for (int i = 0; i < components; i++) {
        for (int row = 0; row < rows[i > 0]; row++, offsets += 4) {
            put_number(offsets, (size_t)(at - groups), 4);
            for (int column = 0; column < columns[i > 0]; column++) at += make_group(at, seed);
        }
    }
    memset(at, 0, 64);
    const size_t size = (size_t)(at + 64 - data);
    return (fastio_image){realloc(data, size), size, .encoding = FASTIO_ENCODING_RECODED,
                          .height = height, .width = width, .orientation = 1};
}

static inline void free_image(fastio_image image) { free((void *)image.data); }

/* Its `data` is NULL if the file is left as it is, and has exactly `size` bytes otherwise. */
static inline fastio_image recode(fastio_image jpeg) {
    const size_t capacity = 4096 + jpeg.size + 5 * (size_t)(jpeg.height + 32) * (jpeg.width + 64);
    uint8_t *data = allocated(capacity);
    size_t size = 0;
    fastio_recode(jpeg.data, (size_t)jpeg.size, 20, data, capacity, &size, NULL);
    jpeg.encoding = FASTIO_ENCODING_RECODED;
    jpeg.data = size ? realloc(data, size) : NULL;
    jpeg.size = size;
    if (!size) free(data);
    return jpeg;
}

/* Its `data` is NULL if the image is refused. */
static inline fastio_image restore(fastio_image recoded, size_t first_capacity) {
    uint8_t *data = allocated(first_capacity);
    size_t size, again;
    const int32_t status = fastio_recoded_restore(&recoded, data, first_capacity, &size, NULL);
    if (!status && size > first_capacity) {
        data = realloc(data, size);
        EXPECT(!fastio_recoded_restore(&recoded, data, size, &again, NULL) && again == size);
    }
    if (status) free(data);
    return (fastio_image){status ? NULL : data, status ? 0 : size, .orientation = 1};
}

/* Runs a random job, which must give the same bytes at every level, or fail at every level. */
static inline int32_t check_levels(fastio_image recoded, simd_levels levels, uint64_t *seed) {
    recoded.orientation = random_between(seed, 0, 3) ? 1 : random_between(seed, 1, 8);
    fastio_image_options options = random_options(3, seed);
    options.approximate = random_between(seed, 0, 1);
    const fastio_image_job job = random_job(recoded, options.approximate ? 6 : 0, seed);
    const job_result expected = run_job(job, options, FASTIO_SIMD_SCALAR);
    for (int i = 0; i < vector_levels(levels); i++)
        EXPECT(consume_equal(run_job(job, options, levels.level[i]), expected));
    free(expected.bytes);
    return expected.status;
}

/* Whether a job on the recoded image gives what it does on libjpeg's decode of the file. */
static inline int has_pixels_of(fastio_image jpeg, fastio_image recoded, int32_t simd,
                                uint64_t *seed) {
    uint8_t *whole = allocated(3 * (size_t)jpeg.height * (size_t)jpeg.width);
    EXPECT(reference_decode(&jpeg, whole));
    const fastio_image_options options = {.channels = 3};
    fastio_image_job job = random_job(raw_image(whole, jpeg.height, jpeg.width, 3), 0, seed);
    const job_result expected = run_job(job, options, simd);
    job.image = recoded;
    job.image.orientation = 1;
    const int equal = !expected.status && consume_equal(run_job(job, options, simd), expected);
    free(expected.bytes);
    free(whole);
    return equal;
}

/* A recoded file has its pixels, and comes back as a JPEG that recodes to the same bytes. */
static inline void check_round_trip(fastio_image jpeg, fastio_image recoded, simd_levels levels,
                                    uint64_t *seed) {
    EXPECT(has_pixels_of(jpeg, recoded, levels.level[0], seed));
    EXPECT(check_levels(recoded, levels, seed) == FASTIO_OK);
    fastio_image restored = restore(recoded, next_random(seed) % (4 * (size_t)recoded.size));
    EXPECT(restored.data && !fastio_image_probe(&restored, 1, NULL));
    EXPECT(restored.orientation == jpeg.orientation);
    EXPECT(has_pixels_of(restored, recoded, levels.level[0], seed));
    const fastio_image again = recode(restored);
    EXPECT(again.size == recoded.size && !memcmp(again.data, recoded.data, (size_t)again.size));
    free_image(again);
    free_image(restored);
}

#endif
