/* Reads from several files that share one range of offsets. */
#include <string.h>

#include "error.h"
#include "fastio_io.h"
#include "fastio_storage.h"
#include "pace.h"

enum { RANGES_PER_READ = 256 };

static size_t shard_of(const fastio_shard *shards, size_t count, uint64_t offset) {
    size_t low = 0;
    while (count > 1) {
        size_t half = count / 2;
        if (shards[low + half].start <= offset) low += half;
        count -= half;
    }
    return low;
}

static int32_t read_shard(const fastio_shard *shard, const fastio_range *ranges,
                          const uint64_t *checksums, size_t count, fastio__prober *prober,
                          fastio_error *error) {
    fastio_file *opened = NULL;
    int32_t status = shard->file ? FASTIO_OK : fastio_file_open(shard->path, &opened, error);
    if (status) return fastio__fail_at(error, status, 0);
    const fastio_file *file = shard->file ? shard->file : opened;
    fastio__probe(prober, file, ranges[0].offset);
    status = checksums ? fastio_read_checked(file, ranges, checksums, count, error)
                       : fastio_pread_batch(file, ranges, count, error);
    fastio_file_close(opened);
    return status;
}

int32_t fastio_read_shards(const fastio_shard *shards, size_t shard_count,
                           const fastio_range *ranges, const uint64_t *checksums, size_t count,
                           fastio_pace *pace, fastio_error *error) {
    if (!shards || !shard_count || (!ranges && count)) return fastio__fail_null(error);
    fastio__prober prober = fastio__prober_for(pace, count);
    fastio_range run[RANGES_PER_READ];
    for (size_t first = 0, length; first < count; first += length) {
        size_t number = shard_of(shards, shard_count, ranges[first].offset);
        uint64_t start = shards[number].start;
        uint64_t end = number + 1 < shard_count ? shards[number + 1].start : UINT64_MAX;
        length = 0;
        do {
            run[length] = ranges[first + length];
            run[length++].offset -= start;
        } while (length < RANGES_PER_READ && first + length < count &&
                 ranges[first + length].offset >= start && ranges[first + length].offset < end);
        fastio__before_opening(&prober, first + length);
        const uint64_t *expected = checksums ? checksums + first : NULL;
        int32_t status = read_shard(&shards[number], run, expected, length, &prober, error);
        if (status) {
            if (error) error->item += first;
            return status;
        }
    }
    return FASTIO_OK;
}

void fastio_copy_ranges(const int64_t *sources, const fastio_range *ranges, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (ranges[i].size == 0) continue;
        memcpy(ranges[i].dest, (const void *)(uintptr_t)sources[i], (size_t)ranges[i].size);
    }
}
