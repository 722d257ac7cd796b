/* Several threads share one file, one set of shards, one cache, one memo and one JPEG with its
 * index, as a loader's workers do. ThreadSanitizer watches this test. */
#include "image_support.h"

#include <pthread.h>
#include <sched.h>

#include "fastio_io.h"
#include "fastio_memo.h"
#include "fastio_storage.h"

#define PATH "test_threads.tmp"
enum { THREADS = 4, PIECE = 1008, PIECES = 256, SIZE = PIECE * PIECES, JOBS = 12 };

static uint8_t contents[SIZE], cached[SIZE];
static uint64_t checksums[PIECES], known[SIZE / (64 * FASTIO_CACHE_GRAIN) + 1];
static const fastio_cache cache = {cached, SIZE, known};
static fastio_file *file;
static fastio_shard shards[2];
static fastio_image_job jobs[JOBS];
static fastio_image_options options[JOBS];
static job_result results[JOBS];

enum { FILES = 8 };
static fastio_image files[FILES];
static job_result pixels[FILES];
static uint64_t ample_memo[1 << 14], small_memo[1 << 8];

static fastio_pace pace;

static void expect_piece(const uint8_t *bytes, size_t number) {
    EXPECT(memcmp(bytes, contents + number * PIECE, PIECE) == 0);
}

/* Whole chunks, so that neighbours go through the scratch buffer. Some reads fail. */
static void read_pieces(uint64_t *seed) {
    enum { COUNT = 8 };
    uint8_t out[COUNT][PIECE];
    fastio_range ranges[COUNT];
    fastio_error error;
    for (int round = 0; round < 200; round++) {
        const size_t first = next_random(seed) % (PIECES - COUNT);
        const uint64_t base = round % 3 == 2 ? SIZE : 0;
        for (size_t i = 0; i < COUNT; i++) {
            ranges[i] = (fastio_range){base + (first + i) * PIECE, PIECE, out[COUNT - 1 - i]};
        }
        const uint64_t *expected = checksums + first;
        EXPECT(FASTIO_OK ==
               (round % 3 ? fastio_read_shards(shards, 2, ranges, expected, COUNT, &pace, &error)
                          : fastio_read_checked(file, ranges, expected, COUNT, &error)));
        for (size_t i = 0; i < COUNT; i++) expect_piece(ranges[i].dest, first + i);
        fastio_file *absent = NULL;
        EXPECT(fastio_file_open("absent", &absent, &error) == FASTIO_ERROR_NOT_FOUND);
    }
}

/* Each piece has one writer, and the others wait for it: only the cache's bits order the two.
 * A loader's threads may also keep one piece at once, which writes the same bytes twice. */
static void share_the_cache(size_t thread) {
    uint8_t out[PIECE];
    for (size_t number = 0; number < PIECES; number++) {
        const fastio_range range = {number * PIECE, PIECE, out};
        int64_t missing;
        if (number % THREADS == thread) {
            EXPECT(fastio_pread_batch(file, &range, 1, NULL) == FASTIO_OK);
            fastio_cache_keep(&cache, &range, 1, 1);
        }
        memset(out, 0, PIECE);
        while (fastio_cache_read(&cache, &range, 1, &missing)) sched_yield();
        expect_piece(out, number);
    }
}

static void decode(size_t thread) {
    for (size_t i = 0; i < JOBS; i++) {
        const size_t job = (i + thread) % JOBS;
        const simd_levels levels = levels_of_cpu();
        const int32_t simd = levels.level[thread % (size_t)levels.count];
        EXPECT(consume_equal(run_job(jobs[job], options[job], simd), results[job]));
    }
}

/* All threads meet the same files at about the same time. One memo has room for only some. */
static void share_a_memo(size_t thread, uint64_t *memo, size_t size) {
    for (size_t i = 0; i < 2 * FILES; i++) {
        const size_t number = (i + thread / 2) % FILES;
        const fastio_image_options remembering = {.channels = 3, .memo = memo, .memo_size = size};
        const fastio_image_job job = plain_job(files[number]);
        EXPECT(consume_equal(run_job(job, remembering, FASTIO_SIMD_SCALAR), pixels[number]));
    }
}

static void expect_memos(void) {
    const fastio_memo_counts *ample = (void *)ample_memo, *small = (void *)small_memo;
    EXPECT(ample->files == FILES && ample->hits >= THREADS * FILES);
    EXPECT(ample->hits + ample->misses == 2 * THREADS * FILES);
    EXPECT(small->files > 0 && small->files < FILES);
    EXPECT(!fastio_memo_has_room(small_memo, sizeof small_memo));
}

static void *work(void *argument) {
    const size_t thread = *(const size_t *)argument;
    uint64_t seed = thread;
    share_a_memo(thread, ample_memo, sizeof ample_memo);
    share_a_memo(thread, small_memo, sizeof small_memo);
    decode(thread);
    read_pieces(&seed);
    share_the_cache(thread);
    return NULL;
}

static fastio_image indexed_jpeg(int progressive, uint64_t *seed) {
    const jpeg_recipe recipe = {200, 240, 3, 2, 2, 90, 60, 0, 0, progressive};
    size_t size, index_size;
    fastio_image image = {.data = make_jpeg(recipe, 0, seed, &size)};
    uint8_t *index = allocated(size / 8 + 64);
    image.size = size;
    EXPECT(fastio_image_probe(&image, 1, NULL) == FASTIO_OK);
    EXPECT(!fastio_jpeg_index(image.data, size, 0, index, size / 8 + 64, &index_size, NULL));
    EXPECT(progressive || index_size);
    image.index = index;
    image.index_size = index_size;
    return image;
}

int main(void) {
    fill_randomly(contents, SIZE);
    write_file(PATH, contents, SIZE);
    EXPECT(fastio_file_open(PATH, &file, NULL) == FASTIO_OK);
    for (size_t i = 0; i < PIECES; i++) {
        checksums[i] = fastio_checksum(contents + i * PIECE, PIECE, 0);
    }
    shards[0] = (fastio_shard){0, file, PATH};
    shards[1] = (fastio_shard){SIZE, NULL, PATH};

    uint64_t seed = 5;
    const fastio_image images[] = {indexed_jpeg(0, &seed), indexed_jpeg(1, &seed)};
    for (size_t i = 0; i < JOBS; i++) {
        fastio_image image = images[i % 2];
        if (i % 4 == 2) image.index_size = 0;
        jobs[i] = random_job(image, 64, &seed);
        options[i] = random_options(3, &seed);
        results[i] = run_job(jobs[i], options[i], FASTIO_SIMD_SCALAR);
        EXPECT(results[i].status == FASTIO_OK);
    }

    for (size_t i = 0; i < FILES; i++) {
        files[i] = indexed_jpeg(0, &seed);
        pixels[i] = run_job(plain_job(files[i]), (fastio_image_options){.channels = 3}, 0);
        free((void *)files[i].index);
        files[i].index_size = 0;
    }

    pthread_t threads[THREADS];
    size_t numbers[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        numbers[i] = i;
        EXPECT(pthread_create(&threads[i], NULL, work, &numbers[i]) == 0);
    }
    for (size_t i = 0; i < THREADS; i++) EXPECT(pthread_join(threads[i], NULL) == 0);
    expect_memos();

    for (size_t i = 0; i < FILES; i++) {
        free((void *)files[i].data);
        free(pixels[i].bytes);
    }
    for (size_t i = 0; i < JOBS; i++) free(results[i].bytes);
    for (size_t i = 0; i < 2; i++) {
        free((void *)images[i].data);
        free((void *)images[i].index);
    }
    fastio_file_close(file);
    EXPECT(remove(PATH) == 0);
    return 0;
}
