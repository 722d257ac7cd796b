/* The reference for a group's bytes, in both directions. */
#include "group.h"

#include <string.h>

#include "jpeg/blocks.h"

/* Two's complement reaches further below zero than above, so the small widths have both signs. */
static int is_negated(int code) { return code > 0 && code <= 8 && code % 2 == 0; }

/* Where a slot's code stands in the group's list. */
static uint32_t rank_of(int slot) { return 2u * fastio__pair_ranks[slot / 2] + (unsigned)slot % 2; }

static int code_at(const uint8_t *codes, fastio__group_header header, uint32_t rank) {
    if (rank < 4 * header.full) return codes[rank / 2] >> (rank % 2 * 4) & 15;
    if (rank >= 4 * (header.full + header.brief)) return 0;
    return codes[header.full + rank / 4] >> (rank % 4 * 2) & 3;
}

/* A pair holds the upper row of blocks for both its slots, and then the lower row. This is the bit
 * at which a row of four values starts. */
static int row_start(const uint8_t codes[2], int member, int row) {
    const int first = fastio__code_widths[codes[0]], second = fastio__code_widths[codes[1]];
    return FASTIO_GROUP_WIDTH * (row * (first + second) + member * first);
}

static size_t pair_size(const uint8_t codes[2]) {
    return (size_t)fastio__code_widths[codes[0]] + fastio__code_widths[codes[1]];
}

static void read_slot(const uint8_t *pair, const uint8_t codes[2], int member, int place,
                      fastio__group *group) {
    const int width = fastio__code_widths[codes[member]], top = 1 << width >> 1;
    const int sign = is_negated(codes[member]) ? -1 : 1;
    for (int row = 0; row < FASTIO_GROUP_HEIGHT; row++) {
        const int start = row_start(codes, member, row);
        const uint8_t *bytes = pair + start / 8;
        uint64_t bits = fastio__load_u32(bytes) | (uint64_t)fastio__load_u32(bytes + 4) << 32;
        bits >>= start % 8;
        for (int x = 0; x < FASTIO_GROUP_WIDTH; x++, bits >>= width) {
            const int value = ((int)(bits & ((1u << width) - 1)) ^ top) - top;
            group->blocks[FASTIO_GROUP_WIDTH * row + x][place] = (int16_t)(sign * value);
        }
    }
}

const uint8_t *fastio__group_read(const uint8_t *at, const uint8_t *end, int size,
                                  fastio__group *group) {
    const fastio__group_header header = fastio__group_header_at(at);
    uint8_t codes[64];
    uint32_t widths = 0;
    for (int slot = 0; slot < 64; slot++) {
        codes[slot] = (uint8_t)code_at(at + FASTIO_GROUP_HEADER_BYTES, header, rank_of(slot));
        widths += fastio__code_widths[codes[slot]];
    }
    if (!fastio__group_fits(header, widths, (size_t)(end - at))) return NULL;
    const uint8_t *pair = at + fastio__group_values(header);
    for (int slot = 0; slot < 8 * size; slot++) {
        const int place = fastio__slot_place(slot);
        if (place < 8 * size)
            read_slot(pair, codes + slot / 2 * 2, slot % 2, fastio__slot_of[place], group);
        if (slot % 2) pair += pair_size(codes + slot - 1);
    }
    for (int i = 0; i < FASTIO_GROUP_BLOCKS; i++)
        group->blocks[i][0] = (int16_t)(group->blocks[i][0] + header.dc);
    return at + header.size;
}

int fastio__block_is_codable(const int16_t block[64]) {
    int codable = block[0] >= -1024 && block[0] <= 1023;
    for (int i = 1; i < 64; i++) codable &= (block[i] >= -1023) & (block[i] <= 1023);
    return codable;
}

/* The lowest code whose range holds both values. */
static uint8_t code_for(int least, int most) {
    if (least == 0 && most == 0) return 0;
    for (uint8_t code = 1;; code++) {
        const int top = 1 << fastio__code_widths[code] >> 1, negates = is_negated(code);
        if (least >= negates - top && most < negates + top) return code;
    }
}

/* Sets each slot's code, and the header but for its size. */
static fastio__group_header plan(const fastio__group *group, uint8_t codes[64]) {
    int16_t least[64], most[64];
    memcpy(least, group->blocks[0], sizeof least);
    memcpy(most, group->blocks[0], sizeof most);
    for (int block = 1; block < FASTIO_GROUP_BLOCKS; block++) {
        for (int i = 0; i < 64; i++) {
            least[i] = FASTIO_MIN(least[i], group->blocks[block][i]);
            most[i] = FASTIO_MAX(most[i], group->blocks[block][i]);
        }
    }
    const int16_t dc = (int16_t)(least[0] + (most[0] - least[0] + 1) / 2);
    uint32_t full = 0, listed = 0;
    for (int slot = 0; slot < 64; slot++) {
        const int place = fastio__slot_place(slot), base = slot ? 0 : dc;
        codes[slot] = code_for(least[place] - base, most[place] - base);
        if (codes[slot] > 0) listed = FASTIO_MAX(listed, rank_of(slot) / 4 + 1);
        if (codes[slot] > 3) full = FASTIO_MAX(full, rank_of(slot) / 4 + 1);
    }
    return (fastio__group_header){dc, full, listed - full, .size = 0};
}

static void write_slot(uint8_t *pair, const uint8_t codes[2], int member, int place, int base,
                       const fastio__group *group) {
    const int width = fastio__code_widths[codes[member]];
    const int sign = is_negated(codes[member]) ? -1 : 1;
    for (int row = 0; row < FASTIO_GROUP_HEIGHT; row++) {
        const int start = row_start(codes, member, row);
        uint64_t bits = 0;
        for (int x = 0; x < FASTIO_GROUP_WIDTH; x++) {
            const int value = sign * (group->blocks[FASTIO_GROUP_WIDTH * row + x][place] - base);
            bits |= (uint64_t)((unsigned)value & ((1u << width) - 1)) << (start % 8 + x * width);
        }
        for (uint8_t *byte = pair + start / 8; bits; bits >>= 8) *byte++ |= (uint8_t)bits;
    }
}

size_t fastio__group_write(const fastio__group *group, uint8_t out[FASTIO_GROUP_MOST_BYTES]) {
    uint8_t codes[64];
    const fastio__group_header header = plan(group, codes);
    memset(out, 0, FASTIO_GROUP_MOST_BYTES);
    uint8_t *list = out + FASTIO_GROUP_HEADER_BYTES, *pair = out + fastio__group_values(header);
    for (int slot = 0; slot < 64; slot++) {
        const uint32_t rank = rank_of(slot);
        if (codes[slot]) {
            if (rank < 4 * header.full) list[rank / 2] |= (uint8_t)(codes[slot] << (rank % 2 * 4));
            else list[header.full + rank / 4] |= (uint8_t)(codes[slot] << (rank % 4 * 2));
            write_slot(pair, codes + slot / 2 * 2, slot % 2, fastio__slot_place(slot),
                       slot ? 0 : header.dc, group);
        }
        if (slot % 2) pair += pair_size(codes + slot - 1);
    }
    const uint32_t size = (uint32_t)(pair - out);
    fastio__store_u32(out, ((uint32_t)header.dc & 0xFFF) | header.full << 12 | header.brief << 17 |
                               size << 22);
    return size;
}
