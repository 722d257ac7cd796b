#include "snappy.h"

#include <stdlib.h>
#include <string.h>

#include "error.h"
#include "fastio_parquet.h"

enum { LITERAL, SHORT_COPY, COPY, LONG_COPY };
enum { STEP = 16 }; /* Copying a fixed size is quicker, where there is room to copy too much. */

/* A copy may overlap its own output, and then repeats it. */
static void repeat(uint8_t *dest, size_t distance, size_t length, size_t room) {
    const uint8_t *earlier = dest - distance;
    if (distance >= STEP && room >= length + STEP) {
        for (size_t i = 0; i < length; i += STEP) memcpy(dest + i, earlier + i, STEP);
    } else {
        for (size_t i = 0; i < length; i++) dest[i] = earlier[i];
    }
}

bool fastio__snappy_decode(cursor *from, uint8_t *dest, size_t size, bool whole) {
    cursor in = *from;
    for (size_t done = 0; done < size;) {
        uint32_t tag, number = 0;
        if (!take_number(&in, 1, &tag)) return false;
        uint32_t kind = tag & 3;
        uint64_t stated = (tag >> 2) + 1;
        if (kind == SHORT_COPY) {
            if (!take_number(&in, 1, &number)) return false;
            stated = (tag >> 2 & 7) + 4;
            number |= tag >> 5 << 8;
        } else if (kind != LITERAL) {
            if (!(kind == COPY ? take_number(&in, 2, &number) : take_number(&in, 4, &number))) {
                return false;
            }
        } else if (stated > 60) {
            if (!take_number(&in, (size_t)stated - 60, &number)) return false;
            stated = (uint64_t)number + 1;
        }
        size_t room = size - done, length = stated < room ? (size_t)stated : room;
        if (whole && stated > room) return false;
        if (kind != LITERAL) {
            if (number == 0 || number > done) return false;
            if (dest) repeat(dest + done, number, length, room);
        } else if (length > in.left) {
            return false;
        } else {
            if (dest && length <= STEP && room >= STEP && in.left >= STEP) {
                memcpy(dest + done, in.at, STEP);
            } else if (dest) {
                memcpy(dest + done, in.at, length);
            }
            pass_over(&in, length);
        }
        done += length;
    }
    *from = in;
    return true;
}

static size_t end_of(const fastio_parquet_cell *cell) {
    return (size_t)cell->skip + (size_t)cell->size;
}

static bool is_sound(const fastio_parquet_cell *cell) {
    if (cell->size < 0 || cell->stored_size < 0) return false;
    if (cell->state != FASTIO_CELL_SNAPPY) return cell->size == cell->stored_size;
    return cell->skip >= 0 && cell->skip < SNAPPY_BLOCK;
}

/* The first block of the last cell, which small neighbours share. */
typedef struct first_block {
    uint8_t data[SNAPPY_BLOCK];
    size_t size;
    const uint8_t *source;
} first_block;

/* How much of the first cell's first block to decode, so that it serves the cells that follow. */
static size_t wanted_of_block(const fastio_parquet_cell *cells, const int64_t *sources,
                              size_t count) {
    size_t end = 0;
    for (size_t i = 0; i < count && end < SNAPPY_BLOCK; i++) {
        if (sources[i] != sources[0] || cells[i].stored_size != cells[0].stored_size) break;
        if (end_of(&cells[i]) > end) end = end_of(&cells[i]);
    }
    return end < SNAPPY_BLOCK ? end : SNAPPY_BLOCK;
}

/* Rebuilds the first of `count` cells. */
static bool rebuild(const fastio_parquet_cell *cells, const int64_t *sources, size_t count,
                    uint8_t *dest, first_block *first) {
    const uint8_t *source = (const uint8_t *)(uintptr_t)sources[0];
    size_t size = (size_t)cells->size, end = end_of(cells);
    if (size == 0) return true;
    if (cells->state != FASTIO_CELL_SNAPPY) {
        memcpy(dest, source, size);
        return true;
    }
    cursor from = {source, (size_t)cells->stored_size};
    if (first->source != source || end > first->size) {
        first->source = source;
        first->size = wanted_of_block(cells, sources, count);
        bool whole = end > SNAPPY_BLOCK;
        if (!fastio__snappy_decode(&from, first->data, first->size, whole)) return false;
    }
    size_t head = end > SNAPPY_BLOCK ? SNAPPY_BLOCK - (size_t)cells->skip : size;
    memcpy(dest, first->data + cells->skip, head);
    return fastio__snappy_decode(&from, dest + head, size - head, false);
}

int32_t fastio_parquet_rebuild(const fastio_parquet_cell *cells, const int64_t *sources,
                               const int64_t *dests, size_t count, fastio_error *error) {
    if (count && (!cells || !sources || !dests)) return fastio__fail_null(error);
    first_block *first = malloc(sizeof *first);
    if (!first) return fastio__fail(error, FASTIO_ERROR_MEMORY, "cannot allocate a block");
    first->source = NULL;
    size_t i = 0;
    for (; i < count && is_sound(&cells[i]); i++) {
        uint8_t *dest = (uint8_t *)(uintptr_t)dests[i];
        if (!rebuild(cells + i, sources + i, count - i, dest, first)) break;
    }
    free(first);
    if (i == count) return FASTIO_OK;
    fastio__fail(error, FASTIO_ERROR_CORRUPT, "its snappy block is damaged");
    return fastio__fail_at(error, FASTIO_ERROR_CORRUPT, i);
}
