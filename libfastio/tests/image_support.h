/* Generated JPEGs, libjpeg's own decode of them, and plain jobs: for the tests and the fuzzer. */
#ifndef FASTIO_IMAGE_SUPPORT_H
#define FASTIO_IMAGE_SUPPORT_H

#include "expect.h"

#include <jpeglib.h>
#include <setjmp.h>

#include "levels.h"

static inline int32_t random_between(uint64_t *seed, int32_t least, int32_t most) {
    return least + (int32_t)(next_random(seed) % (uint32_t)(most - least + 1));
}

static inline void random_span(uint64_t *seed, int32_t whole, int32_t *start, int32_t *length) {
    *length = random_between(seed, 0, 3) ? random_between(seed, 1, whole) : whole;
    *start = random_between(seed, 0, whole - *length);
}

static inline void *allocated(size_t size) {
    void *memory = malloc(size ? size : 1);
    EXPECT(memory);
    return memory;
}

typedef struct jpeg_recipe {
    int height, width;
    int components;         /* 1 or 3 */
    int blocks_x, blocks_y; /* of luma in an MCU */
    int quality, grain;
    int restart_interval, optimised, progressive;
} jpeg_recipe;

static inline jpeg_recipe random_recipe(uint64_t *seed, int longest_side) {
    static const int qualities[] = {1, 30, 75, 90, 100}, grains[] = {0, 8, 60, 255};
    static const int intervals[] = {0, 0, 0, 1, 3, 20};
    jpeg_recipe recipe;
    recipe.height = random_between(seed, 1, longest_side);
    recipe.width = random_between(seed, 1, longest_side);
    recipe.components = random_between(seed, 0, 5) ? 3 : 1;
    recipe.blocks_x = random_between(seed, 0, 15) ? random_between(seed, 1, 2) : 4;
    recipe.blocks_y = random_between(seed, 1, 2);
    recipe.quality = qualities[random_between(seed, 0, 4)];
    recipe.grain = grains[random_between(seed, 0, 3)];
    recipe.restart_interval = intervals[random_between(seed, 0, 5)];
    recipe.optimised = random_between(seed, 0, 1);
    recipe.progressive = random_between(seed, 0, 9) == 0;
    return recipe;
}

/* Ramps that wrap into sharp edges, under grain, followed by `padding` zero bytes. */
static inline uint8_t *make_jpeg(jpeg_recipe recipe, size_t padding, uint64_t *seed, size_t *size) {
    /* A buffer that libjpeg grew would belong to its C runtime, which on Windows may be another. */
    const size_t capacity = 4096 + 16 * (size_t)(recipe.height + 16) * (size_t)(recipe.width + 32);
    unsigned char *encoded = allocated(capacity), *row = allocated(3 * (size_t)recipe.width);
    unsigned long length = (unsigned long)capacity;
    struct jpeg_compress_struct jpeg;
    struct jpeg_error_mgr errors;
    jpeg.err = jpeg_std_error(&errors);
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &encoded, &length);
    jpeg.image_height = (JDIMENSION)recipe.height;
    jpeg.image_width = (JDIMENSION)recipe.width;
    jpeg.input_components = recipe.components;
    jpeg.in_color_space = recipe.components == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, recipe.quality, TRUE);
    jpeg.comp_info[0].h_samp_factor = recipe.blocks_x;
    jpeg.comp_info[0].v_samp_factor = recipe.blocks_y;
    jpeg.restart_interval = (unsigned)recipe.restart_interval;
    jpeg.optimize_coding = recipe.optimised ? TRUE : FALSE;
    if (recipe.progressive) jpeg_simple_progression(&jpeg);
    jpeg_start_compress(&jpeg, TRUE);
    for (int y = 0; y < recipe.height; y++) {
        for (int i = 0; i < recipe.width * recipe.components; i++) {
            const int x = i / recipe.components, channel = i % recipe.components;
            row[i] = (unsigned char)(x * (channel + 1) + y * (5 - 2 * channel) +
                                     random_between(seed, 0, recipe.grain));
        }
        jpeg_write_scanlines(&jpeg, &row, 1);
    }
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    *size = length + padding;
    uint8_t *file = allocated(*size);
    memcpy(file, encoded, length);
    memset(file + length, 0, padding);
    free(encoded);
    free(row);
    return file;
}

static inline void leave_libjpeg(j_common_ptr jpeg) { longjmp(*(jmp_buf *)jpeg->client_data, 1); }

static inline void say_nothing(j_common_ptr jpeg) { (void)jpeg; }

/* The whole image as RGB, by libjpeg's defaults. Returns 0 if it refuses. */
static inline int reference_decode(const fastio_image *image, uint8_t *rgb) {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    jmp_buf escape;
    jpeg.err = jpeg_std_error(&errors);
    errors.error_exit = leave_libjpeg;
    errors.output_message = say_nothing;
    jpeg.client_data = &escape;
    jpeg_create_decompress(&jpeg);
    if (setjmp(escape)) {
        jpeg_destroy_decompress(&jpeg);
        return 0;
    }
    jpeg_mem_src(&jpeg, image->data, (unsigned long)image->size);
    jpeg_read_header(&jpeg, TRUE);
    jpeg.out_color_space = JCS_RGB;
    jpeg_start_decompress(&jpeg);
    EXPECT((int32_t)jpeg.output_height == image->height);
    EXPECT((int32_t)jpeg.output_width == image->width);
    while (jpeg.output_scanline < jpeg.output_height) {
        uint8_t *row = rgb + 3 * (size_t)jpeg.output_scanline * jpeg.output_width;
        jpeg_read_scanlines(&jpeg, &row, 1);
    }
    jpeg_destroy_decompress(&jpeg);
    return 1;
}

static inline fastio_image raw_image(const uint8_t *pixels, int32_t height, int32_t width,
                                     int32_t channels) {
    return (fastio_image){pixels, (uint64_t)height * (uint64_t)width * (uint64_t)channels,
                          .height = height, .width = width, .orientation = 1};
}

/* The whole oriented image, unchanged. */
static inline fastio_image_job plain_job(fastio_image image) {
    fastio_image_job job = {.image = image};
    const int transposed = image.orientation > 4;
    job.crop_height = job.resized_height = job.window_height =
        transposed ? image.width : image.height;
    job.crop_width = job.resized_width = job.window_width = transposed ? image.height : image.width;
    return job;
}

/* Any crop, window and flips, with a resize to at most `longest_side` unless that is 0. */
static inline fastio_image_job random_job(fastio_image image, int32_t longest_side,
                                          uint64_t *seed) {
    fastio_image_job job = plain_job(image);
    random_span(seed, job.crop_height, &job.crop_top, &job.crop_height);
    random_span(seed, job.crop_width, &job.crop_left, &job.crop_width);
    job.resized_height = longest_side ? random_between(seed, 1, longest_side) : job.crop_height;
    job.resized_width = longest_side ? random_between(seed, 1, longest_side) : job.crop_width;
    random_span(seed, job.resized_height, &job.window_top, &job.window_height);
    random_span(seed, job.resized_width, &job.window_left, &job.window_width);
    job.flip_x = random_between(seed, 0, 1);
    job.flip_y = random_between(seed, 0, 1);
    job.filter = random_between(seed, FASTIO_FILTER_BILINEAR, FASTIO_FILTER_LANCZOS);
    return job;
}

static inline fastio_image_options random_options(int32_t channels, uint64_t *seed) {
    /* The scales reach float16's subnormals and its infinity. */
    fastio_image_options options = {.channels = channels,
                                    .scale = {0.0171f, 3e-7f, -300.0f, 1.0f},
                                    .bias = {-2.1f, 0.0f, 7.0f, 0.25f}};
    options.dtype = random_between(seed, 0, 2);
    options.planar = random_between(seed, 0, 1);
    return options;
}

typedef struct job_result {
    int32_t status;
    uint8_t *bytes; /* of exactly `size`, so that a sanitizer sees an overrun */
    size_t size;
} job_result;

static inline job_result run_job(fastio_image_job job, fastio_image_options options, int32_t simd) {
    static const size_t value_sizes[] = {1, 4, 2};
    job_result result;
    result.size = (size_t)job.window_height * (size_t)job.window_width * (size_t)options.channels *
                  value_sizes[options.dtype];
    job.dest = result.bytes = allocated(result.size);
    job.dest_size = result.size;
    options.simd = simd;
    result.status = fastio_image_run(&job, 1, &options, NULL);
    return result;
}

/* Compares a result with the expected one, and frees it. */
static inline int consume_equal(job_result result, job_result expected) {
    const int equal = result.status == expected.status && result.size == expected.size &&
                      (result.status || !memcmp(result.bytes, expected.bytes, result.size));
    free(result.bytes);
    return equal;
}

/* A random crop of a file must be that of its stored `pixels`. */
static inline void expect_crop_of(fastio_image image, const uint8_t *pixels,
                                  fastio_image_options options, int32_t simd, uint64_t *seed) {
    fastio_image_job job = random_job(image, 0, seed);
    const job_result found = run_job(job, options, simd);
    EXPECT(found.status == FASTIO_OK);
    job.image = raw_image(pixels, image.height, image.width, options.channels);
    job.image.orientation = image.orientation;
    EXPECT(consume_equal(run_job(job, options, simd), found));
    free(found.bytes);
}

#endif
