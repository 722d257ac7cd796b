/* Huffman tables. Bits are read from the top of a 64-bit word. */
#ifndef FASTIO_JPEG_HUFFMAN_H
#define FASTIO_JPEG_HUFFMAN_H

#include "image/arena.h"
#include "image/simd.h"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error The values of a step are stored as one little-endian word.
#endif

#define FASTIO_STEP_BITS 11

/* As a length: the symbol is not in the step table. No reader holds this many bits. */
#define FASTIO_STEP_MISSING 63

/* A step may pass this many slots before it comes to its last symbol. */
#define FASTIO_STEP_LEAD 3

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

/* A step table, by the next FASTIO_STEP_BITS bits. A step reads any leading symbols, which lie
 * wholly in those bits, and then a last one, of which they need cover only the code and the
 * sign. */
typedef struct fastio__steps {
    /* Four 16-bit values. The lowest is added to all of the step's bits, as a number, to give the
     * last symbol's value. The rest are what the leading symbols put in the next slots. */
    uint64_t values[FASTIO_STEP_ENTRIES];
    uint8_t length[FASTIO_STEP_ENTRIES];
    uint8_t advance[FASTIO_STEP_ENTRIES];
    uint8_t jump[FASTIO_STEP_ENTRIES];
} fastio__steps;

typedef struct fastio__huffman {
    fastio__steps singles; /* with no leading symbols */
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

/* Fills a step table that takes as many AC symbols at a time as it can. */
void fastio__huffman_strides(const fastio__huffman *table, fastio__steps *steps);

/* A symbol that is missing from the step table, from at least 31 bits. */
fastio__symbol fastio__huffman_search(const fastio__huffman *table, uint64_t bits);

/* The symbol that at least 31 bits start with. */
FASTIO_INLINE fastio__symbol fastio__huffman_symbol(const fastio__huffman *table, uint64_t bits) {
    const fastio__steps *steps = &table->singles;
    const size_t top = (size_t)(bits >> (64 - FASTIO_STEP_BITS)), length = steps->length[top];
    if (length == FASTIO_STEP_MISSING) return fastio__huffman_search(table, bits);
    return (fastio__symbol){(uint8_t)length, steps->advance[top], steps->jump[top],
                            (int16_t)((bits >> (64 - length)) + steps->values[top])};
}

/* A skip table passes over the AC symbols that the next FASTIO_SKIP_BITS bits reveal. An entry is
 * their advance, with their length above it, or 0 if the first symbol is too long. */
#define FASTIO_SKIP_BITS 12
#define FASTIO_SKIP_LENGTH_SHIFT 11
#define FASTIO_SKIP_LONGEST 22     /* bits of one entry */
#define FASTIO_SKIP_MOST_ADVANCE 8 /* of an entry that has several symbols */
#define FASTIO_SKIP_ENDS 128       /* Added to the advance if the last symbol ends the block. */

static inline uint16_t fastio__skip_of(fastio__symbol symbol) {
    return (uint16_t)(symbol.length << FASTIO_SKIP_LENGTH_SHIFT |
                      (symbol.jump ? FASTIO_SKIP_ENDS : symbol.advance));
}

/* Both give NULL if out of memory. The second has one symbol in each entry, and may be for DC. */
const uint16_t *fastio__huffman_skips(const fastio__huffman *table, fastio__arena *arena);
const uint16_t *fastio__huffman_singles(const fastio__huffman *table, fastio__arena *arena);

#endif
