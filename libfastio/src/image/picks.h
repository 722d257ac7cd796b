/* Which of a mask's rows and columns are left after its crops, resizes and flips. */
#ifndef FASTIO_PICKS_H
#define FASTIO_PICKS_H

#include <string.h>

#include "arena.h"
#include "fastio_targets.h"

/* One axis after all the moves. Its places from `first` to `end` show the mask, in order or in
 * reverse, and the others show the fill. */
typedef struct fastio__picked {
    size_t length, first, end;
    int reversed;
    int64_t *origins; /* for each place, its index in the mask, or -1 */
} fastio__picked;

/* `picks` is the axis's half of the first of `moves` moves. May set `arena->failed`. */
fastio__picked fastio__pick(const fastio_pick *picks, size_t moves, fastio__arena *arena);

/* `count` copies of a value of `size` bytes. */
static inline void fastio__repeat(const uint8_t *value, size_t size, size_t count, uint8_t *out) {
    if (size == 1) memset(out, *value, count);
    else
        for (size_t i = 0; i < count; i++) memcpy(out + i * size, value, size);
}

#endif
