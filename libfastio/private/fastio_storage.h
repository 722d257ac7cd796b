/* Reads from sets of files and from memory. Private: free to change in any release. */
#ifndef FASTIO_STORAGE_H
#define FASTIO_STORAGE_H

#include "fastio.h"
#include "fastio_io.h"

/* One of several files that lie end to end in one range of offsets. */
typedef struct fastio_shard {
    uint64_t start;
    const fastio_file *file; /* or NULL, to open `path` for each read */
    const char *path;
} fastio_shard;

/* fastio_read_checked over shards, which are in ascending order, the first starting at 0. A range
 * lies within one shard. Without `checksums`, nothing is checked. */
FASTIO_API int32_t fastio_read_shards(const fastio_shard *shards, size_t shard_count,
                                      const fastio_range *ranges, const uint64_t *checksums,
                                      size_t count, fastio_pace *pace, fastio_error *error);

/* Fills ranges[i] from the address sources[i]. The caller has checked that the bytes are there. */
FASTIO_API void fastio_copy_ranges(const int64_t *sources, const fastio_range *ranges,
                                   size_t count);

enum { FASTIO_CACHE_GRAIN = 16 };

/* An image of a file that fills as the file is read. Any number of threads and processes may use
 * it at once. Bit g of `known` says that grain g of `data` holds bytes that were verified. */
typedef struct fastio_cache {
    uint8_t *data;
    uint64_t size;
    uint64_t *known; /* size / (64 * FASTIO_CACHE_GRAIN) + 1 words, zero at first */
} fastio_cache;

/* Fills the ranges that the cache holds, unless their `dest` is NULL. Lists the others in
 * `missing`, which has room for `count`, and returns their number. */
FASTIO_API size_t fastio_cache_read(const fastio_cache *cache, const fastio_range *ranges,
                                    size_t count, int64_t *missing);

/* Copies each range from its `dest` into the image. If `mark` is set, fastio_cache_read then finds
 * those that start on a grain. Ranges that do not lie within the image are passed over. */
FASTIO_API void fastio_cache_keep(const fastio_cache *cache, const fastio_range *ranges,
                                  size_t count, int32_t mark);

#endif
