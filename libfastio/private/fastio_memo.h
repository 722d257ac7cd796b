/* Memory in which the processes of a machine remember JPEGs' checkpoints. Private: free to change
 * in any release. */
#ifndef FASTIO_MEMO_H
#define FASTIO_MEMO_H

#include "fastio.h"

/* Zeroed memory, which is the same for all of this user's processes that ask with this key and
 * size while any of them holds it. A page is taken when it is first touched, and nothing outlasts
 * the holders. Where the system has no such memory, the status is FASTIO_ERROR_UNSUPPORTED. */
FASTIO_API int32_t fastio_shared_join(uint64_t key, size_t size, fastio_shared **shared,
                                      fastio_error *error);

/* A memo is `size` bytes that are zero at first, and aligned to 8. Any number of threads and
 * processes may use it at once, and nothing in it is trusted. It starts with these counts. */
typedef struct fastio_memo_counts {
    uint64_t words; /* Entries have asked for so many of 8 bytes, which may be more than fit. */
    uint64_t files;
    uint64_t hits;
    uint64_t misses;
} fastio_memo_counts;

/* Writes the entry that a memo would keep for a JPEG, and returns its size. That is 0 for a file
 * that is damaged, gains nothing or is no JPEG. `entry` must have room for `size` bytes. */
FASTIO_API size_t fastio_jpeg_memo_entry(const uint8_t *data, size_t size, uint8_t *entry);

/* Adds a block of entries that lie end to end, up to the first that is damaged. If there is still
 * room, the memo then notes that it has loaded the block of this `name`. */
FASTIO_API void fastio_memo_load(void *memo, uint64_t memo_size, const uint8_t *block, size_t size,
                                 uint64_t name);

FASTIO_API int32_t fastio_memo_has_room(void *memo, uint64_t memo_size);

FASTIO_API int32_t fastio_memo_has_loaded(void *memo, uint64_t memo_size, uint64_t name);

#endif
