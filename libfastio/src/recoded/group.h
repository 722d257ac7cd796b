/* A group: the coefficients of eight neighbouring blocks, one frequency after another.
 *
 * Each of the 64 frequencies has a slot, whose eight values have one width. A code of four bits
 * gives that width. Slots 2p and 2p + 1 make pair p, which one vector holds. */
#ifndef FASTIO_RECODED_GROUP_H
#define FASTIO_RECODED_GROUP_H

#include <stddef.h>
#include <stdint.h>

enum {
    FASTIO_GROUP_WIDTH = 4, /* in blocks */
    FASTIO_GROUP_HEIGHT = 2,
    FASTIO_GROUP_BLOCKS = 8,
    FASTIO_GROUP_HEADER_BYTES = 4,
    FASTIO_GROUP_MOST_BYTES = 4 + 32 + 64 * 12
};

/* Where a slot's frequency lies in a block, as 8 * row + column. Each column starts with its four
 * lowest rows, and its pairs are those that the IDCT multiplies and adds in one step. */
static inline int fastio__slot_place(int slot) {
    static const uint8_t rows[8] = {0, 2, 1, 3, 6, 4, 7, 5};
    return 8 * rows[slot % 8] + slot / 8;
}

/* No width is 11, so that a value always lies within two bytes. */
static const uint8_t fastio__code_widths[16] = {0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 10, 12};

/* Each pair's place in a group's list of codes, where those of the busiest pairs come first. */
static const uint8_t fastio__pair_ranks[32] = {0,  1,  8,  11, 2,  3,  10, 15, 4,  5,  13,
                                               18, 6,  7,  16, 22, 9,  12, 23, 25, 14, 19,
                                               26, 27, 17, 20, 29, 30, 21, 24, 28, 31};

static inline uint32_t fastio__load_u32(const uint8_t *bytes) {
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

static inline void fastio__store_u32(uint8_t *bytes, uint32_t value) {
    for (int i = 0; i < 4; i++) bytes[i] = (uint8_t)(value >> (8 * i));
}

typedef struct fastio__group_header {
    int16_t dc;           /* is added to each value of slot 0 */
    uint32_t full, brief; /* fours of codes that take two bytes, and then one; the rest are 0 */
    uint32_t size;        /* of the whole group */
} fastio__group_header;

static inline fastio__group_header fastio__group_header_at(const uint8_t *group) {
    const uint32_t bits = fastio__load_u32(group);
    return (fastio__group_header){(int16_t)((int32_t)((bits & 0xFFF) ^ 0x800) - 0x800),
                                  bits >> 12 & 31, bits >> 17 & 31, bits >> 22};
}

/* Where the values start. */
static inline uint32_t fastio__group_values(fastio__group_header header) {
    return FASTIO_GROUP_HEADER_BYTES + 2 * header.full + header.brief;
}

/* Whether a group whose widths add up to `widths` is consistent, and lies within `room` bytes. */
static inline int fastio__group_fits(fastio__group_header header, uint32_t widths, size_t room) {
    return (header.full + header.brief <= 16) & (header.size <= room) &
           (header.size == fastio__group_values(header) + widths);
}

/* The blocks of a group, row after row. */
typedef struct fastio__group {
    int16_t blocks[FASTIO_GROUP_BLOCKS][64];
} fastio__group;

/* Gives each block its `size` x `size` lowest frequencies, in zigzag order. `end` is where the
 * padding starts, and `at` is not beyond it. Returns the next group, or NULL if this is damaged. */
const uint8_t *fastio__group_read(const uint8_t *at, const uint8_t *end, int size,
                                  fastio__group *group);

/* Whether a sequential JPEG can hold a block, whatever its neighbours are. */
int fastio__block_is_codable(const int16_t block[64]);

/* The blocks are codable, and laid out row by row. Returns the number of bytes written. */
size_t fastio__group_write(const fastio__group *group, uint8_t out[FASTIO_GROUP_MOST_BYTES]);

#endif
