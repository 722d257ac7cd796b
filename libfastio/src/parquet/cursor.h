/* Reading numbers from bytes that may be damaged. */
#ifndef FASTIO_PARQUET_CURSOR_H
#define FASTIO_PARQUET_CURSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct cursor {
    const uint8_t *at;
    size_t left;
} cursor;

static inline bool pass_over(cursor *from, uint64_t size) {
    if (size > from->left) return false;
    from->at += size;
    from->left -= (size_t)size;
    return true;
}

/* A little-endian number of at most four bytes. */
static inline bool take_number(cursor *from, size_t size, uint32_t *number) {
    if (size > from->left) return false;
    *number = 0;
    for (size_t i = 0; i < size; i++) *number |= (uint32_t)from->at[i] << 8 * i;
    return pass_over(from, size);
}

static inline bool take_varint(cursor *from, uint64_t *number) {
    uint32_t byte;
    *number = 0;
    for (int shift = 0; shift < 64 && take_number(from, 1, &byte); shift += 7) {
        *number |= (uint64_t)(byte & 127) << shift;
        if (byte < 128) return true;
    }
    return false;
}

#endif
