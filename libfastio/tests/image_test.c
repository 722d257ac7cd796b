/* Every SIMD level gives the scalar bytes, and our JPEG decoder gives libjpeg-turbo's. */
#include "image_support.h"

static const fastio_image_options plain_rgb = {.channels = 3};

/* Zeros after a file's end raise the budget of its index, so that small images get one. */
#define PADDING 40000

typedef struct sample {
    uint8_t *file, *index;
    fastio_image image;
} sample;

static void index_sample(sample *made) {
    size_t capacity = (size_t)made->image.size / 8 + 64, size;
    made->image.index = made->index = allocated(capacity);
    EXPECT(fastio_image_probe(&made->image, 1, NULL) == FASTIO_OK);
    EXPECT(fastio_jpeg_index(made->file, (size_t)made->image.size, 0, made->index, capacity, &size,
                             NULL) == FASTIO_OK);
    made->image.index_size = size;
}

static sample make_sample(jpeg_recipe recipe, size_t padding, uint64_t *seed) {
    size_t size;
    sample made = {.file = make_jpeg(recipe, padding, seed, &size)};
    made.image = (fastio_image){.data = made.file, .size = size};
    index_sample(&made);
    return made;
}

static void free_sample(sample made) {
    free(made.file);
    free(made.index);
}

static void test_levels_agree_on_raw_pixels(int32_t simd) {
    static const int32_t channel_counts[] = {1, 3, 4};
    uint64_t seed = 1;
    for (int round = 0; round < 1500; round++) {
        const int32_t channels = channel_counts[round % 3], tall = round % 50 == 0;
        const int32_t height = random_between(&seed, 1, tall ? 3000 : 100);
        const int32_t width = random_between(&seed, 1, tall ? 20 : 100);
        fastio_image image = raw_image(NULL, height, width, channels);
        uint8_t *pixels = allocated((size_t)image.size);
        fill_randomly(pixels, (size_t)image.size);
        image.data = pixels;
        image.orientation = tall ? 1 : random_between(&seed, 1, 8);
        const fastio_image_job job = random_job(image, round % 4 ? 80 : 0, &seed);
        const fastio_image_options options = random_options(channels, &seed);
        job_result scalar = run_job(job, options, FASTIO_SIMD_SCALAR);
        EXPECT(scalar.status == FASTIO_OK);
        EXPECT(consume_equal(run_job(job, options, simd), scalar));
        free(scalar.bytes);
        free(pixels);
    }
}

/* Large, aligned float outputs bypass the cache. */
static void test_levels_agree_on_streamed_floats(int32_t simd) {
    enum { SIDE = 224, VALUES = SIDE * SIDE * 3 };
    uint8_t *pixels = allocated(VALUES), *room = allocated(4 * VALUES + 64);
    fill_randomly(pixels, VALUES);
    uint64_t seed = 2;
    for (int form = 0; form < 4; form++) {
        fastio_image_options options = random_options(3, &seed);
        options.dtype = form % 2 ? FASTIO_DTYPE_FLOAT16 : FASTIO_DTYPE_FLOAT32;
        options.planar = form / 2;
        fastio_image_job job = plain_job(raw_image(pixels, SIDE, SIDE, 3));
        job_result scalar = run_job(job, options, FASTIO_SIMD_SCALAR);
        job.dest = room + (64 - (uintptr_t)room % 64);
        job.dest_size = scalar.size;
        options.simd = simd;
        EXPECT(fastio_image_run(&job, 1, &options, NULL) == FASTIO_OK);
        EXPECT(!memcmp(job.dest, scalar.bytes, scalar.size));
        free(scalar.bytes);
    }
    free(pixels);
    free(room);
}

/* Each job on the file, with and without its index, equals that job on libjpeg's whole decode. */
static void expect_libjpeg_pixels(fastio_image image, int32_t simd, uint64_t *seed) {
    uint8_t *whole = allocated(3 * (size_t)image.height * (size_t)image.width);
    EXPECT(reference_decode(&image, whole));
    for (int round = 0; round < 6; round++) {
        image.orientation = round < 4 ? 1 : random_between(seed, 1, 8);
        fastio_image_job job =
            round ? random_job(image, round % 2 ? 0 : 40, seed) : plain_job(image);
        fastio_image_options options = round < 4 ? plain_rgb : random_options(3, seed);
        fastio_image_job raw = job;
        raw.image = raw_image(whole, image.height, image.width, 3);
        raw.image.orientation = image.orientation;
        job_result expected = run_job(raw, options, simd);
        EXPECT(expected.status == FASTIO_OK);
        EXPECT(consume_equal(run_job(job, options, simd), expected));
        EXPECT(consume_equal(run_job(job, options, FASTIO_SIMD_SCALAR), expected));
        job.image.index_size = 0;
        EXPECT(consume_equal(run_job(job, options, simd), expected));
        free(expected.bytes);
    }
    free(whole);
}

static void test_jpeg_equals_libjpeg(int32_t simd) {
    uint64_t seed = 3;
    for (int round = 0; round < 200; round++) {
        const jpeg_recipe recipe = random_recipe(&seed, round % 20 ? 100 : 500);
        sample made = make_sample(recipe, round % 3 ? PADDING : 0, &seed);
        const int covered = !recipe.progressive && recipe.blocks_x < 4 &&
                            (recipe.components == 1 || recipe.width > 4);
        if (round % 3) EXPECT((made.image.index_size > 0) == covered);
        expect_libjpeg_pixels(made.image, simd, &seed);
        free_sample(made);
    }
}

/* Large files are scanned in several places at once. These have more data than is taken in one
 * go, blocks of a few bits, only full blocks, long restart intervals, or no colour. */
static void test_large_files_equal_libjpeg(int32_t simd) {
    static const jpeg_recipe recipes[] = {
        {700, 700, 3, 1, 1, 95, .grain = 60},
        {1200, 1200, 3, 2, 2, 1, .optimised = 1},
        {300, 300, 3, 1, 1, 100, .grain = 255},
        {500, 500, 3, 2, 1, 90, 60, .restart_interval = 500},
        {500, 500, 1, 1, 1, 90, .grain = 60},
    };
    uint64_t seed = 8;
    for (size_t i = 0; i < sizeof recipes / sizeof *recipes; i++) {
        sample made = make_sample(recipes[i], PADDING, &seed);
        EXPECT(made.image.size > PADDING + 20000 && made.image.index_size > 0);
        expect_libjpeg_pixels(made.image, simd, &seed);
        free_sample(made);
    }
}

/* No code is all ones, so the damage is certain, whichever lane of the scanner it falls to. */
static void test_a_bad_code_anywhere_in_a_large_file_is_refused(void) {
    static const uint8_t ones[] = {0, 0xFF, 0, 0xFF, 0, 0xFF, 0, 0xFF, 0, 0xFF, 0, 0xFF, 0};
    uint64_t seed = 9;
    sample made = make_sample((jpeg_recipe){300, 300, 3, 2, 2, 90, .grain = 60}, 0, &seed);
    const size_t size = (size_t)made.image.size;
    EXPECT(size > 20000);
    for (size_t at = 1000; at + 100 < size; at += 97) {
        uint8_t sound[sizeof ones];
        size_t index_size;
        memcpy(sound, made.file + at, sizeof ones);
        memcpy(made.file + at, ones, sizeof ones);
        EXPECT(fastio_jpeg_index(made.file, size, 0, made.index, size / 8 + 64, &index_size,
                                 NULL) == FASTIO_ERROR_CORRUPT);
        memcpy(made.file + at, sound, sizeof ones);
    }
    free_sample(made);
}

static void test_levels_agree_when_approximate(int32_t simd) {
    const fastio_image_options options = {.channels = 3, .approximate = 1};
    uint64_t seed = 4;
    for (int round = 0; round < 100; round++) {
        sample made = make_sample(random_recipe(&seed, 200), PADDING, &seed);
        made.image.orientation = random_between(&seed, 1, 8);
        const fastio_image_job job = random_job(made.image, 12, &seed);
        job_result scalar = run_job(job, options, FASTIO_SIMD_SCALAR);
        EXPECT(scalar.status == FASTIO_OK);
        EXPECT(consume_equal(run_job(job, options, simd), scalar));
        free(scalar.bytes);
        free_sample(made);
    }
}

/* No encoder gives such coefficients, and what they decode to differs between libjpeg's builds. */
static void test_overflowing_blocks_equal_libjpeg(int32_t simd) {
    enum { FIRST_QUANTISER = 25 };
    uint64_t seed = 5;
    sample made = make_sample((jpeg_recipe){64, 64, 3, 1, 1, 100, .grain = 255}, PADDING, &seed);
    EXPECT(made.file[FIRST_QUANTISER - 4] == 0xDB && made.image.index_size > 0);
    memset(made.file + FIRST_QUANTISER, 255, 64);
    expect_libjpeg_pixels(made.image, simd, &seed);
    free_sample(made);
}

static void test_no_bit_of_an_index_changes_the_pixels(int32_t simd) {
    uint64_t seed = 6;
    sample made = make_sample((jpeg_recipe){32, 48, 3, 1, 1, 90, .grain = 60}, 3000, &seed);
    EXPECT(made.image.index_size > 0);
    const fastio_image_job job = plain_job(made.image);
    job_result expected = run_job(job, plain_rgb, simd);
    size_t refused = 0;
    for (size_t bit = 0; bit < 8 * made.image.index_size; bit++) {
        made.index[bit / 8] ^= (uint8_t)(1 << bit % 8);
        job_result result = run_job(job, plain_rgb, simd);
        made.index[bit / 8] ^= (uint8_t)(1 << bit % 8);
        /* Another version is ignored, and so is a bit that nothing reads. */
        if (result.status == FASTIO_ERROR_CORRUPT && bit >= 8) {
            refused++;
            free(result.bytes);
        } else {
            EXPECT(consume_equal(result, expected));
        }
    }
    EXPECT(refused > 4 * made.image.index_size);
    free(expected.bytes);
    free_sample(made);
}

static void test_every_cut_of_data_is_refused(void) {
    uint64_t seed = 7;
    sample made =
        make_sample((jpeg_recipe){24, 24, 3, 2, 2, 90, 60, .restart_interval = 1}, 0, &seed);
    for (size_t size = 3; size < made.image.size; size++) {
        uint8_t *cut = memcpy(allocated(size), made.file, size);
        fastio_image image = {.data = cut, .size = size};
        fastio_error error;
        uint8_t index[64];
        size_t index_size;
        int32_t status = fastio_image_probe(&image, 1, &error);
        if (!status) status = fastio_jpeg_index(cut, size, 0, index, 64, &index_size, &error);
        /* The last two bytes are only the end marker. */
        if (size + 2 >= made.image.size) EXPECT(status == FASTIO_OK);
        else EXPECT(status == FASTIO_ERROR_CORRUPT && strstr(error.message, "truncated"));
        free(cut);
    }
    free_sample(made);
}

static void test_impossible_jobs_are_refused(void) {
    uint8_t pixels[4 * 5 * 3] = {0}, out[sizeof pixels];
    fastio_image_job jobs[2] = {plain_job(raw_image(pixels, 4, 5, 3))};
    jobs[0].dest = out;
    jobs[0].dest_size = sizeof out;
    fastio_error error;
    for (int fault = 0; fault < 6; fault++) {
        jobs[1] = jobs[0];
        if (fault == 0) jobs[1].crop_left = 1;
        if (fault == 1) jobs[1].window_top = INT32_MAX;
        if (fault == 2) jobs[1].crop_height = 0;
        if (fault == 3) jobs[1].image.orientation = 9;
        if (fault == 4) jobs[1].image.size--;
        if (fault == 5) jobs[1].dest_size--;
        EXPECT(fastio_image_run(jobs, 2, &plain_rgb, &error) != FASTIO_OK && error.item == 1);
    }
}

static void test_level(int32_t simd) {
    printf("SIMD level: %s; libjpeg-turbo %s\n", level_name(simd), fastio_jpeg_library_version());
    test_levels_agree_on_raw_pixels(simd);
    test_levels_agree_on_streamed_floats(simd);
    test_jpeg_equals_libjpeg(simd);
    test_large_files_equal_libjpeg(simd);
    test_levels_agree_when_approximate(simd);
    test_overflowing_blocks_equal_libjpeg(simd);
    test_no_bit_of_an_index_changes_the_pixels(simd);
}

int main(void) {
    const simd_levels levels = levels_of_cpu();
    for (int i = 0; i < vector_levels(levels); i++) test_level(levels.level[i]);
    test_a_bad_code_anywhere_in_a_large_file_is_refused();
    test_every_cut_of_data_is_refused();
    test_impossible_jobs_are_refused();
    return 0;
}
