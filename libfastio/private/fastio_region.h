/* Parts of N-dimensional arrays, from memory and from files. Private: free to change. */
#ifndef FASTIO_REGION_H
#define FASTIO_REGION_H

#include "fastio.h"
#include "fastio_io.h"

enum { FASTIO_MAX_RANK = 32 };

/* Steps are in bytes, and may be negative. */
typedef struct fastio_axis {
    int64_t length;
    int64_t source_step;
    int64_t dest_step;
} fastio_axis;

/* Strided copies. The first element of copy i goes from offsets[i] in its source to the address
 * dests[i]. The caller has checked that each lies within its source and its destination. */
typedef struct fastio_regions {
    size_t count;
    int32_t rank; /* at most FASTIO_MAX_RANK */
    int32_t item_size;
    const int64_t *offsets;
    const int64_t *dests;
    const fastio_axis *axes; /* `rank` for each copy */
} fastio_regions;

/* The offsets are addresses. */
FASTIO_API void fastio_copy_regions(const fastio_regions *regions);

/* Sets needed[b] for each block b that the copies take bytes from. */
FASTIO_API void fastio_mark_blocks(const fastio_regions *regions, int64_t block_size,
                                   uint8_t *needed);

/* Copies from a source whose block b is at addresses[b]. Blocks that fastio_mark_blocks marks must
 * be there, and those that follow one another in the source must do so in memory. */
FASTIO_API void fastio_copy_from_blocks(const fastio_regions *regions, int64_t block_size,
                                        const int64_t *addresses);

/* A file as it was when its header was read. */
typedef struct fastio_array_file {
    const char *path;
    uint64_t header_size;
    uint64_t header_checksum;
    uint64_t size; /* of the header and the elements */
} fastio_array_file;

/* Reads copy i from files[i], which is opened once for consecutive copies with one `path` pointer.
 * A file that has another header by now, or is too short, is an error. */
FASTIO_API int32_t fastio_read_regions(const fastio_regions *regions,
                                       const fastio_array_file *files, fastio_pace *pace,
                                       fastio_error *error);

/* Reads up to `head_size` bytes of file i to heads + i * head_size, and sets the file's `size`. */
FASTIO_API int32_t fastio_read_heads(fastio_whole_file *files, size_t count, void *heads,
                                     size_t head_size, fastio_error *error);

#endif
