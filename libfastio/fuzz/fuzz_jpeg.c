/* libFuzzer's target. Beyond memory safety, it checks that whatever decodes gives libjpeg-turbo's
 * pixels, at every SIMD level and with or without a true index. */
#include "image_support.h"
#include "input.h"
#include "jpeg/ending.h"
#include "jpeg/index.h"
#include "staging.h"

/* Larger images cost time and reach no new code. */
#define MAX_PIXELS (1 << 17)

static uint8_t *copied(const uint8_t *bytes, size_t size) {
    return memcpy(allocated(size), bytes, size);
}

/* As fastio_jpeg_index, but for a file of any size. */
static size_t true_index(const fastio_image *image, uint8_t *index, size_t budget) {
    fastio__jpeg_header header;
    fastio__frame frame;
    fastio__arena arena = {0};
    size_t size = 0;
    if (!fastio__jpeg_parse(image->data, image->size, &header, NULL) &&
        !fastio__jpeg_check_ending(&header, &arena, NULL) &&
        !fastio__frame_make(&frame, &header, &arena, NULL))
        fastio__index_write(&frame, budget, index, &size, &arena, NULL);
    fastio__arena_free(&arena);
    return size;
}

static void compare_with_libjpeg(fastio_image_job job, fastio_image_options options, int32_t simd,
                                 job_result ours) {
    uint8_t *whole = allocated(3 * (size_t)job.image.height * (size_t)job.image.width);
    EXPECT(reference_decode(&job.image, whole));
    const int32_t orientation = job.image.orientation;
    job.image = raw_image(whole, job.image.height, job.image.width, 3);
    job.image.orientation = orientation;
    EXPECT(consume_equal(run_job(job, options, simd), ours));
    free(whole);
}

/* Remembering changes neither the verdict nor the pixels, even once the memo is damaged. */
static void exercise_memo(fastio_image_job job, fastio_image_options options, int32_t simd,
                          uint64_t seed) {
    const job_result plain = run_job(job, options, simd);
    uint64_t memo[128] = {0};
    options.memo = memo;
    options.memo_size = sizeof memo;
    for (int round = 0; round < 3; round++) {
        if (round == 2) memo[next_random(&seed) % 32] ^= (uint64_t)1 << next_random(&seed) % 64;
        const job_result result = run_job(job, options, simd);
        EXPECT(result.status == plain.status);
        if (plain.status) free(result.bytes);
        else EXPECT(consume_equal(result, plain));
    }
    free(plain.bytes);
}

static void exercise(fastio_image image, const uint8_t *damage, size_t damage_size, uint64_t seed) {
    const int32_t simd = some_vector_level(next_random(&seed));
    image.orientation =
        random_between(&seed, 0, 1) ? image.orientation : random_between(&seed, 1, 8);
    fastio_image_job job = random_job(image, random_between(&seed, 0, 2) * 20, &seed);
    fastio_image_options options = random_options(3, &seed);
    options.approximate = random_between(&seed, 0, 3) == 0;
    const int32_t level = random_between(&seed, 0, 3) ? simd : FASTIO_SIMD_SCALAR;
    exercise_memo(job, options, level, seed);
    exercise_staging(job);

    uint8_t index[4096];
    size_t index_size;
    if (image.size / 8 + 64 <= sizeof index)
        fastio_jpeg_index(image.data, image.size, 4, index, sizeof index, &index_size, NULL);
    index_size = true_index(&image, index, (size_t)random_between(&seed, 16, 600));
    if (index_size) {
        job.image.index = index;
        job.image.index_size = index_size;
        exercise_staging(job);
        job_result indexed = run_job(job, options, simd);
        EXPECT(indexed.status == FASTIO_OK);
        /* A small file without its index goes to libjpeg, which approximates differently. */
        if (!options.approximate) job.image.index_size = 0;
        EXPECT(consume_equal(run_job(job, options, level), indexed));
        if (!options.approximate) compare_with_libjpeg(job, options, simd, indexed);
        free(indexed.bytes);
    }

    /* The damage is laid over the true index, or stands for one. */
    if (damage_size == 0) return;
    job.image.index_size = index_size ? index_size : damage_size;
    uint8_t *forged = copied(index_size ? index : damage, job.image.index_size);
    for (size_t i = 0; i + 1 < damage_size && index_size; i += 2)
        forged[damage[i] % index_size] ^= damage[i + 1];
    job.image.index = forged;
    free(run_job(job, options, level).bytes);
    exercise_staging(job);
    free(forged);
}

/* An index that was true until some of the file's bytes were overwritten. */
static void exercise_stale_index(fastio_image image, uint64_t seed) {
    uint8_t index[600], *file = copied(image.data, image.size);
    image.index = index;
    image.index_size = true_index(&image, index, sizeof index);
    image.data = file;
    const int32_t first = random_between(&seed, 0, (int32_t)image.size - 1);
    for (size_t at = (size_t)first, left = next_random(&seed) % 40; at < image.size && left; left--)
        file[at++] = (uint8_t)next_random(&seed);
    const fastio_image_options options = {.channels = 3};
    if (image.index_size) free(run_job(plain_job(image), options, FASTIO_SIMD_SCALAR).bytes);
    free(file);
}

/* A job with one number replaced is refused, or runs within its buffers. */
static void exercise_raw(const uint8_t *bytes, size_t size, uint64_t seed) {
    static const int32_t numbers[] = {INT32_MIN, -1, 0, 1, 2, 7, 300, INT32_MAX};
    const int32_t channels = (int32_t[]){1, 3, 4}[random_between(&seed, 0, 2)];
    const int32_t width = random_between(&seed, 1, 64), height = (int32_t)size / channels / width;
    if (height == 0) return;
    fastio_image image = raw_image(NULL, height, width, channels);
    uint8_t *pixels = copied(bytes, image.size);
    image.data = pixels;
    image.orientation = random_between(&seed, 1, 8);
    fastio_image_job job = random_job(image, random_between(&seed, 0, 1) * 40, &seed);
    int32_t *fields[] = {&job.image.height, &job.image.width, &job.image.orientation,
                         &job.crop_top,     &job.crop_left,   &job.crop_height,
                         &job.crop_width,   &job.window_top,  &job.window_left,
                         &job.resized_height, &job.resized_width};
    const int32_t field = random_between(&seed, 0, 21);
    if (field < 11) *fields[field] = numbers[random_between(&seed, 0, 7)];
    free(run_job(job, random_options(channels, &seed), FASTIO_SIMD_SCALAR).bytes);
    const int32_t simd = some_vector_level(next_random(&seed));
    free(run_job(job, random_options(channels, &seed), simd).bytes);
    if (channels == 3) exercise_staging(job);
    free(pixels);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < INPUT_JPEG) return 0;
    uint64_t seed;
    memcpy(&seed, data + INPUT_SEED, sizeof seed);
    fastio_image image = {.data = data + INPUT_JPEG, .size = size - INPUT_JPEG};
    if (fastio_image_probe(&image, 1, NULL) || image.encoding != FASTIO_ENCODING_JPEG) {
        exercise_raw(image.data, image.size < 2000 ? image.size : 2000, seed);
    } else if ((int64_t)image.height * image.width <= MAX_PIXELS) {
        exercise(image, data + INPUT_DAMAGE, data[INPUT_DAMAGE_SIZE] % (MAX_DAMAGE + 1), seed);
        if (seed % 4 == 0) exercise_stale_index(image, seed);
    }
    return 0;
}
