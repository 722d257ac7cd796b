#include "pairs.h"

/* `a` and `b` are the widths of a pair's slots, and `i` counts its blocks. */
#define FIRST_BIT(a, b, i) ((i) / 4 * (128 - 4 * (a + b)) + (i) % 4 * a)
#define SECOND_BIT(a, b, i) ((i) / 4 * (128 - 4 * (a + b)) + 4 * a + (i) % 4 * b)
#define BYTES(a, b, i)                                                                             \
    FIRST_BIT(a, b, i) / 8, FIRST_BIT(a, b, i) / 8 + 1, SECOND_BIT(a, b, i) / 8,                   \
        SECOND_BIT(a, b, i) / 8 + 1
#define RAISE(a, b, i)                                                                             \
    65536 >> (a + FIRST_BIT(a, b, i) % 8) & 65535, 65536 >> (b + SECOND_BIT(a, b, i) % 8) & 65535
#define BLOCKS(each, a, b)                                                                         \
    each(a, b, 0), each(a, b, 1), each(a, b, 2), each(a, b, 3), each(a, b, 4), each(a, b, 5),      \
        each(a, b, 6), each(a, b, 7)

#define LANES(a, a_sign, b, b_sign) {{BLOCKS(BYTES, a, b)}, {BLOCKS(RAISE, a, b)}}
#define SLOTS(a, a_sign, b, b_sign) {{1 << a & ~1, 1 << b & ~1}, {a_sign, b_sign}, a + b}

/* The width and the sign of each code, for the first slot and then for the second. */
#define FIRST_CODES(entry, b, sign)                                                                \
    entry(0, 1, b, sign), entry(1, 1, b, sign), entry(1, -1, b, sign), entry(2, 1, b, sign),       \
        entry(2, -1, b, sign), entry(3, 1, b, sign), entry(3, -1, b, sign), entry(4, 1, b, sign),  \
        entry(4, -1, b, sign), entry(5, 1, b, sign), entry(6, 1, b, sign), entry(7, 1, b, sign),   \
        entry(8, 1, b, sign), entry(9, 1, b, sign), entry(10, 1, b, sign), entry(12, 1, b, sign)
#define BOTH_CODES(entry)                                                                          \
    FIRST_CODES(entry, 0, 1), FIRST_CODES(entry, 1, 1), FIRST_CODES(entry, 1, -1),                 \
        FIRST_CODES(entry, 2, 1), FIRST_CODES(entry, 2, -1), FIRST_CODES(entry, 3, 1),             \
        FIRST_CODES(entry, 3, -1), FIRST_CODES(entry, 4, 1), FIRST_CODES(entry, 4, -1),            \
        FIRST_CODES(entry, 5, 1), FIRST_CODES(entry, 6, 1), FIRST_CODES(entry, 7, 1),              \
        FIRST_CODES(entry, 8, 1), FIRST_CODES(entry, 9, 1), FIRST_CODES(entry, 10, 1),             \
        FIRST_CODES(entry, 12, 1)

const fastio__pair_lanes fastio__pair_lanes_of[256] = {BOTH_CODES(LANES)};
const fastio__pair_slots fastio__pair_slots_of[256] = {BOTH_CODES(SLOTS)};
