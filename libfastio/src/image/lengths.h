/* Checks on the lengths that a kernel is given. None of them can overflow. */
#ifndef FASTIO_LENGTHS_H
#define FASTIO_LENGTHS_H

#include <stdint.h>

static inline int fastio__is_side(int64_t length) { return length >= 0 && length <= INT32_MAX; }

/* Whether `bytes` is just the room for `height` by `width` values of `size` bytes. */
static inline int fastio__is_size_of(int64_t bytes, int64_t height, int64_t width, int64_t size) {
    return fastio__is_side(height) && fastio__is_side(width) && size > 0 && bytes % size == 0 &&
           bytes / size == height * width;
}

#endif
