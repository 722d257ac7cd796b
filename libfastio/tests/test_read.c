#include "expect.h"

#include "fastio_io.h"

#define PATH "test_read.tmp"
#define EMPTY_PATH "test_read_empty.tmp"
enum { SIZE = 1 << 21, RANGES = 24 };

static uint8_t contents[SIZE], out[2 * SIZE], expected[2 * SIZE];
static fastio_error error;

static void test_pread(const fastio_file *file) {
    uint64_t count = 0;
    EXPECT(fastio_file_size(file, &count, &error) == FASTIO_OK && count == SIZE);
    EXPECT(fastio_pread(file, out, 100, SIZE - 7, &count, &error) == FASTIO_OK && count == 7);
    EXPECT(memcmp(out, contents + SIZE - 7, 7) == 0);
    const uint64_t beyond[] = {SIZE, (uint64_t)1 << 32, INT64_MAX, UINT64_MAX};
    for (size_t i = 0; i < sizeof beyond / sizeof *beyond; i++) {
        EXPECT(fastio_pread(file, out, 100, beyond[i], &count, &error) == FASTIO_OK && count == 0);
    }
    EXPECT(fastio_pread(file, NULL, 1, 0, &count, NULL) == FASTIO_ERROR_ARGUMENT);
}

/* Neighbours, gaps, overlaps, jumps and empty ranges; returns how much of `out` they span. */
static size_t draw_ranges(uint64_t *state, fastio_range *ranges) {
    const uint32_t sizes[] = {0, 1, 40, 40, 3000, 4097, 70000}, gaps[] = {0, 0, 0, 3, 5000};
    uint64_t offset = 0;
    size_t used = 0;
    for (size_t i = 0; i < RANGES; i++) {
        uint32_t size = sizes[next_random(state) % 7], move = next_random(state) % 12;
        offset += gaps[next_random(state) % 5];
        if (move == 0) offset = next_random(state) % SIZE;
        if (move == 1 && offset >= 20) offset -= 20;
        if (move == 2) used += 5;
        if (offset + size > SIZE) offset = 0;
        ranges[i].offset = size ? offset : UINT64_MAX;
        ranges[i].size = size;
        ranges[i].dest = size ? out + used : NULL;
        offset += size;
        used += size;
    }
    return used;
}

static void test_ranges(const fastio_file *file) {
    uint64_t state = 2, checksums[RANGES];
    fastio_range ranges[RANGES];
    for (int trial = 0; trial < 300; trial++) {
        size_t span = draw_ranges(&state, ranges) + 64;
        memset(expected, 0xaa, span);
        for (size_t i = 0; i < RANGES; i++) {
            size_t size = (size_t)ranges[i].size;
            const uint8_t *source = size ? contents + ranges[i].offset : contents;
            if (size) memcpy(expected + ((uint8_t *)ranges[i].dest - out), source, size);
            checksums[i] = fastio_checksum(source, size, 0);
        }
        memset(out, 0xaa, span);
        int32_t status = trial % 3 == 0 ? fastio_pread_batch(file, ranges, RANGES, &error)
                         : trial % 3 == 1
                             ? fastio_gather(contents, SIZE, ranges, RANGES, &error)
                             : fastio_read_checked(file, ranges, checksums, RANGES, NULL);
        EXPECT(status == FASTIO_OK && memcmp(out, expected, span) == 0);

        size_t damaged = next_random(&state) % RANGES;
        checksums[damaged] ^= 1;
        EXPECT(fastio_read_checked(file, ranges, checksums, RANGES, &error) ==
               FASTIO_ERROR_CORRUPT);
        EXPECT(error.item == damaged);
    }
}

static void test_the_range_past_the_end_is_blamed(const fastio_file *file) {
    for (size_t gap = 0; gap < 2; gap++) {
        fastio_range ranges[4];
        for (size_t i = 0; i < 4; i++) {
            ranges[i].offset = SIZE - 25 + i * 10;
            ranges[i].size = 10;
            ranges[i].dest = out + i * (10 + gap);
        }
        memset(out, 0, 64);
        EXPECT(fastio_pread_batch(file, ranges, 4, &error) == FASTIO_ERROR_END_OF_FILE);
        EXPECT(error.item == 2 && memcmp(ranges[1].dest, contents + SIZE - 15, 10) == 0);
        EXPECT(fastio_gather(contents, SIZE, ranges, 4, &error) == FASTIO_ERROR_END_OF_FILE);
        EXPECT(error.item == 2);
    }
    fastio_range wrapping[] = {{UINT64_MAX - 4, 5, out}, {0, 5, out + 5}};
    EXPECT(fastio_pread_batch(file, wrapping, 2, &error) == FASTIO_ERROR_END_OF_FILE);
    EXPECT(fastio_gather(contents, SIZE, wrapping, 2, &error) == FASTIO_ERROR_END_OF_FILE);
}

static void test_whole_files(void) {
    write_file(EMPTY_PATH, "", 0);
    fastio_whole_file files[] = {{PATH, 0, 0}, {EMPTY_PATH, 0, 0}, {PATH, 0, 0}, {"absent", 0, 0}};
    EXPECT(fastio_read_files(files, 3, out, 2 * SIZE - 1, NULL, &error) == FASTIO_ERROR_CAPACITY);
    EXPECT(error.item == 2 && files[2].size == SIZE && memcmp(out, contents, SIZE) == 0);
    EXPECT(fastio_read_files(files, 4, out, 2 * SIZE, NULL, &error) == FASTIO_ERROR_NOT_FOUND);
    EXPECT(error.item == 3 && error.system_code != 0 && files[1].size == 0);
    EXPECT(files[2].offset == SIZE && memcmp(out + SIZE, contents, SIZE) == 0);
    fastio_pace pace = {0, 0, 0};
    for (int i = 0; i < 16; i++)
        EXPECT(fastio_read_files(files, 3, out, 2 * SIZE, &pace, &error) == FASTIO_OK);
    EXPECT(pace.reads == 48 && pace.prompt + pace.slow == 3);
    EXPECT(remove(EMPTY_PATH) == 0);
}

static void test_paths(void) {
    const int64_t bounds[] = {0, 2, 2, 5, 6}, ids[] = {2, 1, 0, 3, 4, -1};
    fastio_strings names = {(const uint8_t *)"abcde", 5, bounds, 4};
    char dest[14];
    int64_t paths[3];
    size_t size = 0;
    EXPECT(fastio_join_paths("r/", &names, ids, 3, dest, 13, paths, &size, &error) ==
           FASTIO_ERROR_CAPACITY);
    EXPECT(size == sizeof dest);
    EXPECT(fastio_join_paths("r/", &names, ids, 3, dest, size, paths, &size, &error) == FASTIO_OK);
    EXPECT(memcmp(dest, "r/cde\0r/\0r/ab", size) == 0 && paths[2] == (int64_t)(intptr_t)(dest + 9));
    for (int bad = 3; bad < 6; bad++) {
        EXPECT(fastio_join_paths("", &names, ids + bad, 1, dest, 14, paths, &size, &error) ==
               FASTIO_ERROR_ARGUMENT);
    }
}

static void test_rows(void) {
    enum { ROW = 24, ROWS = 600, SEED = 99 };
    uint8_t *table = contents + 13;
    uint64_t seeds[ROWS];
    for (uint64_t i = 0; i < ROWS; i++) seeds[i] = SEED + i;
    fastio_seal_rows(table, ROW, SEED, ROWS);
    EXPECT(fastio_check_rows(table, ROW, seeds, ROWS, &error) == FASTIO_OK);
    table[7 * ROW + 2] ^= 1;
    EXPECT(fastio_check_rows(table, ROW, seeds, ROWS, &error) == FASTIO_ERROR_CORRUPT);
    EXPECT(error.item == 7);
    seeds[5]++; /* an intact row in the wrong place */
    EXPECT(fastio_check_rows(table, ROW, seeds, ROWS, &error) == FASTIO_ERROR_CORRUPT);
    EXPECT(error.item == 5);
    EXPECT(fastio_check_rows(table, 7, seeds, 1, &error) == FASTIO_ERROR_ARGUMENT);
}

static void test_memcpy(void) {
    char text[] = "abcdef";
    EXPECT(fastio_memcpy(text, 2, "xyz", 3, &error) == FASTIO_ERROR_CAPACITY);
    EXPECT(fastio_memcpy(text + 1, 5, text, 5, &error) == FASTIO_OK);
    EXPECT(strcmp(text, "aabcde") == 0);
}

int main(void) {
    fill_randomly(contents, SIZE);
    write_file(PATH, contents, SIZE);
    fastio_file *file = NULL;
    EXPECT(fastio_file_open(".", &file, &error) == FASTIO_ERROR_UNSUPPORTED && !file);
    EXPECT(fastio_file_open(PATH, &file, &error) == FASTIO_OK);
    test_pread(file);
    test_ranges(file);
    test_the_range_past_the_end_is_blamed(file);
    fastio_file_close(file);
    test_whole_files();
    test_paths();
    test_rows();
    test_memcpy();
    EXPECT(remove(PATH) == 0);
    return 0;
}
