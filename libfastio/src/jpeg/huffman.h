/* Huffman tables. Bits are read from the top of a 64-bit word. */
#ifndef FASTIO_JPEG_HUFFMAN_H
#define FASTIO_JPEG_HUFFMAN_H

#include "image/arena.h"
#include "image/simd.h"

#define FASTIO_STEP_BITS 11

/* Four symbols of this length fit in the 56 bits that one read gives. */
#define FASTIO_STEP_LONGEST 14

/* As a length: the symbol is not in the step table. */
#define FASTIO_STEP_MISSING 0xFF

/* The fills run over their ends by up to this many entries. */
#define FASTIO_STEP_ENTRIES ((1 << FASTIO_STEP_BITS) + 64)

/* What one symbol does. A slot is a coefficient's place in zigzag order; the one that the symbol
 * sets is (previous slot + advance) | jump, so the end of a block writes a zero to slot 63. */
typedef struct fastio__symbol {
    uint8_t length; /* code and magnitude together; 0 if the code is invalid */
    uint8_t advance;
    uint8_t jump;
    int16_t value;
} fastio__symbol;

typedef struct fastio__huffman {
    /* The step table, by the next FASTIO_STEP_BITS bits, which cover the code and the sign. The
     * value is the symbol's whole bits, as a number, plus the offset. Where the symbol is missing,
     * the advance is a length that its code exceeds. */
    uint8_t length[FASTIO_STEP_ENTRIES];
    uint8_t advance[FASTIO_STEP_ENTRIES];
    uint8_t jump[FASTIO_STEP_ENTRIES];
    uint16_t offset[FASTIO_STEP_ENTRIES];
    /* The canonical code, by length - 1. */
    uint16_t limit[16]; /* the first 16 bits that begin a longer code */
    int32_t base[16];   /* added to a code, gives its symbol's place */
    const uint8_t *counts;
    const uint8_t *symbols;
    int is_ac;
} fastio__huffman;

/* Only the canonical code, as fastio__huffman has it. Returns 0 if the code is invalid. */
int fastio__huffman_limits(const uint8_t *counts, int is_ac, uint16_t limit[16], int32_t base[16]);

/* From a DHT segment's counts and symbols. Returns 0 if they are invalid. */
int fastio__huffman_make(fastio__huffman *table, const uint8_t *counts, int is_ac);

/* A symbol that is missing from the step table, from at least 31 bits. */
fastio__symbol fastio__huffman_search(const fastio__huffman *table, uint64_t bits);

/* A skip table passes over as many AC symbols as the next FASTIO_SKIP_BITS bits reveal. An entry
 * is their length, plus 64 times their advance, to which one of the marks may be added. */
#define FASTIO_SKIP_BITS 12
#define FASTIO_SKIP_UNKNOWN 256 /* the first code is too long */
#define FASTIO_SKIP_ENDS 512    /* the last symbol ends the block */

/* NULL if out of memory. */
const uint16_t *fastio__huffman_skips(const fastio__huffman *table, fastio__arena *arena);

#endif
