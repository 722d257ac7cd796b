/* Checksums and whole-chunk reads for pyfastio. Private: free to change in any release. */
#ifndef FASTIO_IO_H
#define FASTIO_IO_H

#include "fastio.h"

/* XXH3, 64 bits. */
FASTIO_API uint64_t fastio_checksum(const void *data, size_t size, uint64_t seed);

/* checksums[i] covers block i of `data`, seeded with first_seed + i. Blocks start every `stride`
 * bytes and cover `block_size` bytes; the last is cut short where `data` ends. `checksums` holds
 * ceil(size / stride) values. */
FASTIO_API void fastio_checksum_blocks(const void *data, size_t size, size_t block_size,
                                       size_t stride, uint64_t first_seed, uint64_t *checksums);

/* fastio_pread_batch, checking each range against checksums[i] (seed 0) while it is in cache.
 * A mismatch is FASTIO_ERROR_CORRUPT. */
FASTIO_API int32_t fastio_read_checked(const fastio_file *file, const fastio_range *ranges,
                                       const uint64_t *checksums, size_t count,
                                       fastio_error *error);

/* Checks ranges that are already in memory at ranges[i].dest, as fastio_read_checked would. */
FASTIO_API int32_t fastio_check_ranges(const fastio_range *ranges, const uint64_t *checksums,
                                       size_t count, fastio_error *error);

/* fastio_check_ranges, with a seed for each range, or NULL for none. */
FASTIO_API int32_t fastio_check_seeded(const fastio_range *ranges, const uint64_t *checksums,
                                       const uint64_t *seeds, size_t count, fastio_error *error);

/* Checks rows of a table that lie back to back in memory. The last eight bytes of row i are the
 * little-endian checksum of the rest, seeded with seeds[i]. */
FASTIO_API int32_t fastio_check_rows(const void *rows, size_t row_size, const uint64_t *seeds,
                                     size_t count, fastio_error *error);

/* Writes the checksums that fastio_check_rows checks, for consecutive rows. */
FASTIO_API void fastio_seal_rows(void *rows, size_t row_size, uint64_t first_seed, size_t count);

/* Some reads are probed, and counted by whether storage answered as fast as the page cache would.
 * They are timed here because the wait for Python's lock must not count. Any number of threads may
 * share one, and a function that takes one also takes NULL. */
typedef struct fastio_pace {
    uint64_t reads;
    uint64_t prompt;
    uint64_t slow;
} fastio_pace;

/* Strings that lie back to back: string i reaches from bounds[i] to bounds[i + 1]. */
typedef struct fastio_strings {
    const uint8_t *data;
    size_t size;
    const int64_t *bounds;
    size_t count;
} fastio_strings;

/* Writes `root` and then name ids[i] into `dest` as a C string, and its address to paths[i].
 * `*size` is set to the room that all of them take. If that is more than `capacity`, the result is
 * FASTIO_ERROR_CAPACITY. */
FASTIO_API int32_t fastio_join_paths(const char *root, const fastio_strings *names,
                                     const int64_t *ids, size_t count, char *dest, size_t capacity,
                                     int64_t *paths, size_t *size, fastio_error *error);

typedef struct fastio_whole_file {
    const char *path;
    uint64_t offset; /* out: where the contents start in the arena */
    uint64_t size;   /* out */
} fastio_whole_file;

/* Reads whole files into `arena`, one after another. On FASTIO_ERROR_CAPACITY the files before
 * error->item are complete and that one's `size` is set, so the caller can go on in a new arena. */
FASTIO_API int32_t fastio_read_files(fastio_whole_file *files, size_t count, void *arena,
                                     size_t capacity, fastio_pace *pace, fastio_error *error);

#endif
