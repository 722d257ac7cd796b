/* Positioned reads: single and batched. */
#include <stdlib.h>
#include <string.h>

#include "error.h"
#include "fastio_io.h"
#include "file.h"

enum {
    /* A system call costs about as much as copying this many bytes, so a range goes through the
     * scratch buffer only while it and the gap before it are smaller. */
    BYTES_PER_CALL = 4096,
    SCRATCH_SIZE = 64 * 1024,
    /* Checked ranges are read in runs that stay in the L2 cache. */
    CHECKED_RUN_SIZE = 256 * 1024
};

int32_t fastio_pread(const fastio_file *file, void *dest, uint64_t size, uint64_t offset,
                     uint64_t *count, fastio_error *error) {
    if (!file || !count || (!dest && size)) return fastio__fail_null(error);
    *count = 0;
    /* Systems take signed offsets, and no file reaches past the largest. */
    uint64_t reachable = offset < INT64_MAX ? INT64_MAX - offset : 0;
    if (size > reachable) size = reachable;
    while (*count < size) {
        uint64_t left = size - *count;
        size_t step = 0;
        int32_t status = fastio__read_once(
            file, (char *)dest + *count, (size_t)(left < FASTIO_MAX_READ ? left : FASTIO_MAX_READ),
            offset + *count, &step, error);
        if (status) return status;
        if (step == 0) break;
        *count += step;
    }
    return FASTIO_OK;
}

static int32_t read_exactly(const fastio_file *file, void *dest, uint64_t size, uint64_t offset,
                            fastio_error *error) {
    uint64_t count = 0;
    int32_t status = fastio_pread(file, dest, size, offset, &count, error);
    if (status || count == size) return status;
    return fastio__fail(error, FASTIO_ERROR_END_OF_FILE,
                        "the file is cut short: it has %llu of the %llu bytes at offset %llu",
                        (unsigned long long)count, (unsigned long long)size,
                        (unsigned long long)offset);
}

/* Leading ranges that one system call can read. Empty ranges inside it are passed over. */
typedef struct read_run {
    size_t count;
    uint64_t size; /* from the first range's offset to the end of the last, gaps included */
} read_run;

/* The ranges that follow one another both in the file and in memory. */
static read_run direct_run(const fastio_range *ranges, size_t count, uint64_t limit) {
    read_run run = {1, ranges[0].size};
    for (; run.count < count && run.size <= limit; run.count++) {
        const fastio_range *next = &ranges[run.count];
        if (next->size == 0) continue;
        if (next->size > limit - run.size || next->offset < ranges[0].offset ||
            next->offset - ranges[0].offset != run.size ||
            (uintptr_t)next->dest - (uintptr_t)ranges[0].dest != run.size) {
            break;
        }
        run.size += next->size;
    }
    return run;
}

/* The small ranges that lie close together in the file, in ascending order. */
static read_run scattered_run(const fastio_range *ranges, size_t count) {
    read_run run = {1, ranges[0].size};
    if (run.size > BYTES_PER_CALL || !ranges[0].dest) return run;
    for (; run.count < count; run.count++) {
        const fastio_range *next = &ranges[run.count];
        if (next->size == 0) continue;
        if (!next->dest || next->offset < ranges[0].offset || next->size > BYTES_PER_CALL) break;
        uint64_t start = next->offset - ranges[0].offset;
        if (start > SCRATCH_SIZE - next->size) break;
        uint64_t end = start + next->size;
        if (end > run.size + BYTES_PER_CALL) break;
        if (end > run.size) run.size = end;
    }
    return run;
}

static int32_t read_scattered(const fastio_file *file, const fastio_range *ranges, read_run run,
                              char **scratch) {
    if (!*scratch) *scratch = malloc(SCRATCH_SIZE);
    if (!*scratch) return FASTIO_ERROR_MEMORY;
    int32_t status = read_exactly(file, *scratch, run.size, ranges[0].offset, NULL);
    for (size_t i = 0; i < run.count && !status; i++) {
        if (ranges[i].size == 0) continue;
        memcpy(ranges[i].dest, *scratch + (ranges[i].offset - ranges[0].offset),
               (size_t)ranges[i].size);
    }
    return status;
}

/* Reads as many leading ranges as can share a call, and returns their number. `*filled` is false
 * if they are still to be read, one by one: that finds the range to blame for a failure. */
static size_t read_together(const fastio_file *file, const fastio_range *ranges, size_t count,
                            uint64_t limit, char **scratch, int *filled) {
    *filled = 0;
    if (ranges[0].size == 0) return 1;
    read_run direct = direct_run(ranges, count, limit);
    read_run scattered = scattered_run(ranges, count);
    if (scattered.count > direct.count) {
        *filled = read_scattered(file, ranges, scattered, scratch) == FASTIO_OK;
        return scattered.count;
    }
    if (direct.count > 1) {
        *filled =
            read_exactly(file, ranges[0].dest, direct.size, ranges[0].offset, NULL) == FASTIO_OK;
    }
    return direct.count;
}

static int32_t read_ranges(const fastio_file *file, const fastio_range *ranges,
                           const uint64_t *checksums, size_t count, fastio_error *error) {
    if (!file || (!ranges && count)) return fastio__fail_null(error);
    uint64_t limit = checksums ? (uint64_t)CHECKED_RUN_SIZE : FASTIO_MAX_READ;
    char *scratch = NULL;
    int32_t status = FASTIO_OK;
    size_t run_end = 0;
    int filled = 0;
    for (size_t i = 0; i < count && !status; i++) {
        const fastio_range *range = &ranges[i];
        if (i == run_end)
            run_end += read_together(file, range, count - i, limit, &scratch, &filled);
        if (!filled) status = read_exactly(file, range->dest, range->size, range->offset, error);
        if (!status && checksums) status = fastio_check_ranges(range, &checksums[i], 1, error);
        if (status) fastio__fail_at(error, status, i);
    }
    free(scratch);
    return status;
}

int32_t fastio_pread_batch(const fastio_file *file, const fastio_range *ranges, size_t count,
                           fastio_error *error) {
    return read_ranges(file, ranges, NULL, count, error);
}

int32_t fastio_read_checked(const fastio_file *file, const fastio_range *ranges,
                            const uint64_t *checksums, size_t count, fastio_error *error) {
    if (!checksums && count) return fastio__fail_null(error);
    return read_ranges(file, ranges, checksums, count, error);
}
