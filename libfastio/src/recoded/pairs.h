/* How vector code unpacks a pair of slots, by the byte that holds both their codes.
 *
 * The upper row of blocks comes from the 16 bytes that start with the pair, and the lower row from
 * the 16 that end with it. Each block then gets two 16-bit lanes, one for each slot. */
#ifndef FASTIO_RECODED_PAIRS_H
#define FASTIO_RECODED_PAIRS_H

#include <stdint.h>

/* That byte, for a pair whose codes take two bits each. */
static const uint8_t fastio__brief_codes[16] = {0,  1,  2,  3,  16, 17, 18, 19,
                                                32, 33, 34, 35, 48, 49, 50, 51};

typedef struct fastio__pair_lanes {
    _Alignas(64) uint8_t bytes[32]; /* the two that hold each lane's value */
    uint16_t raise[16];             /* the power of two that moves it to the top of its lane */
} fastio__pair_lanes;

typedef struct fastio__pair_slots {
    int16_t scale[2]; /* 2 to the width, so that the high half of a product is the value */
    int16_t sign[2];
    uint64_t size;
} fastio__pair_slots;

extern const fastio__pair_lanes fastio__pair_lanes_of[256];
extern const fastio__pair_slots fastio__pair_slots_of[256];

#endif
