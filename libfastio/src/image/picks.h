/* Which of a mask's rows and columns are left after its crops, resizes and flips. */
#ifndef FASTIO_PICKS_H
#define FASTIO_PICKS_H

#include <string.h>

#include "arena.h"
#include "fastio_targets.h"
#include "lengths.h"

/* One axis after all the moves. Its places from `first` to `end` show the mask, in order or in
 * reverse, and the others show the fill. */
typedef struct fastio__picked {
    size_t length, first, end;
    int reversed;
    int64_t *origins; /* for each place, its index in the mask, or -1 */
} fastio__picked;

/* How many moves `size` bytes hold. It is 0 unless they are whole, and each takes the sides that
 * the one before leaves, starting from `height` and `width`. */
size_t fastio__count_moves(const fastio_pick *picks, int64_t size, int64_t height, int64_t width);

/* Whether `bytes` is just the room for one mask after the moves, in values of `size` bytes. */
static inline int fastio__is_size_after(int64_t bytes, const fastio_pick *picks, size_t moves,
                                        int64_t size) {
    if (!moves) return 0;
    const fastio_pick *last = picks + 2 * (moves - 1);
    return fastio__is_size_of(bytes, last[0].length, last[1].length, size);
}

/* `picks` is the axis's half of the first of `moves` moves. May set `arena->failed`. */
fastio__picked fastio__pick(const fastio_pick *picks, size_t moves, fastio__arena *arena);

/* `count` copies of a value of `size` bytes. */
static inline void fastio__repeat(const uint8_t *value, size_t size, size_t count, uint8_t *out) {
    if (size == 1) memset(out, *value, count);
    else
        for (size_t i = 0; i < count; i++) memcpy(out + i * size, value, size);
}

#endif
