#include "huffman.h"

#include <string.h>

enum { SIXTEEN_ZEROS = 0xF0 };

/* A DC symbol is a size alone, so it reads as an AC symbol with no run. */
static fastio__symbol meaning(int symbol, int code_length, int is_ac) {
    const int size = symbol & 15, ends = is_ac && size == 0 && symbol != SIXTEEN_ZEROS;
    return (fastio__symbol){(uint8_t)(code_length + size), (uint8_t)(ends ? 0 : (symbol >> 4) + 1),
                            ends ? 63 : 0, 0};
}

/* Entries are filled in rising order, so what a fill spills is overwritten by the next. */
static void fill_steps(fastio__huffman *table, size_t start, size_t count, fastio__symbol symbol) {
    for (size_t at = start; at < start + count; at += 16) {
        memset(table->length + at, symbol.length, 16);
        memset(table->advance + at, symbol.advance, 16);
        memset(table->jump + at, symbol.jump, 16);
        for (size_t i = 0; i < 16; i++) table->offset[at + i] = (uint16_t)symbol.value;
    }
}

static void add_steps(fastio__huffman *table, uint32_t code, int code_length, int byte) {
    fastio__symbol symbol = meaning(byte, code_length, table->is_ac);
    const int size = byte & 15, spare = FASTIO_STEP_BITS - code_length;
    const size_t count = (size_t)1 << spare, start = code * count;
    if (symbol.length > FASTIO_STEP_LONGEST || (size && !spare))
        symbol = (fastio__symbol){FASTIO_STEP_MISSING, (uint8_t)(code_length - 1), 0, 0};
    /* A magnitude that starts with 0 stands for itself less 2^size - 1. */
    const uint32_t positive = 0 - (code << size), negative = positive + 1 - (1u << size);
    symbol.value = (int16_t)negative;
    fill_steps(table, start, (count + 1) / 2, symbol);
    symbol.value = (int16_t)positive;
    fill_steps(table, start + (count + 1) / 2, count / 2, symbol);
}

int fastio__huffman_limits(const uint8_t *counts, int is_ac, uint16_t limit[16], int32_t base[16]) {
    uint32_t code = 0;
    int place = 0;
    for (int length = 1; length <= 16; length++, code <<= 1) {
        base[length - 1] = place - (int32_t)code;
        code += counts[length - 1];
        place += counts[length - 1];
        /* No code may be all ones. */
        if (code >> length) return 0;
        limit[length - 1] = (uint16_t)(code << (16 - length));
    }
    for (int i = 0; i < place && !is_ac; i++)
        if (counts[16 + i] > 15) return 0;
    return 1;
}

int fastio__huffman_make(fastio__huffman *table, const uint8_t *counts, int is_ac) {
    table->counts = counts;
    table->symbols = counts + 16;
    table->is_ac = is_ac;
    if (!fastio__huffman_limits(counts, is_ac, table->limit, table->base)) return 0;
    const uint8_t *symbol = table->symbols;
    uint32_t code = 0;
    for (int length = 1; length <= FASTIO_STEP_BITS; length++) {
        code <<= 1;
        for (int i = 0; i < counts[length - 1]; i++) add_steps(table, code++, length, *symbol++);
    }
    fill_steps(table, code, (1u << FASTIO_STEP_BITS) - code,
               (fastio__symbol){FASTIO_STEP_MISSING, FASTIO_STEP_BITS, 0, 0});
    return 1;
}

fastio__symbol fastio__huffman_search(const fastio__huffman *table, uint64_t bits) {
    const uint16_t top = (uint16_t)(bits >> 48);
    int shorter = table->advance[top >> (16 - FASTIO_STEP_BITS)];
    for (int i = FASTIO_STEP_BITS; i < 15; i++) shorter += top >= table->limit[i];
    if (top >= table->limit[15]) return (fastio__symbol){0, 1, 0, 0};
    const int byte = table->symbols[table->base[shorter] + (top >> (15 - shorter))];
    fastio__symbol symbol = meaning(byte, shorter + 1, table->is_ac);
    const int most = (1 << (byte & 15)) - 1, magnitude = (int)(bits >> (64 - symbol.length)) & most;
    symbol.value = (int16_t)(magnitude - (-(2 * magnitude < most) & most));
    return symbol;
}

/* Fills `to` for `width` bits. `narrower`, if it is given, holds the table for n bits at 1 << n,
 * and adds the symbols that follow the first. */
static void make_skips(const fastio__huffman *table, int width, uint16_t *to,
                       const uint16_t *narrower) {
    const uint16_t *end = to + ((size_t)1 << width);
    const uint8_t *byte = table->symbols;
    for (int code_length = 1; code_length <= width; code_length++) {
        const size_t count = (size_t)1 << (width - code_length);
        for (int i = 0; i < table->counts[code_length - 1]; i++, to += count) {
            const fastio__symbol symbol = meaning(*byte++, code_length, table->is_ac);
            const int fits = symbol.length - code_length <= FASTIO_SKIP_LONGEST - FASTIO_SKIP_BITS;
            const uint16_t own = fits ? fastio__skip_of(symbol) : 0;
            if (!narrower || !fits || symbol.jump || symbol.length >= width) {
                for (size_t j = 0; j < count; j++) to[j] = own;
                continue;
            }
            const size_t period = (size_t)1 << (width - symbol.length);
            for (size_t j = 0; j < period; j++) {
                const uint16_t both = (uint16_t)(own + narrower[period + j]);
                to[j] = both % FASTIO_SKIP_ENDS <= FASTIO_SKIP_MOST_ADVANCE ? both : own;
            }
            for (size_t done = period; done < count; done *= 2)
                memcpy(to + done, to, done * sizeof *to);
        }
    }
    while (to < end) *to++ = 0;
}

const uint16_t *fastio__huffman_skips(const fastio__huffman *table, fastio__arena *arena) {
    uint16_t *tables = fastio__allocate(arena, 2 << FASTIO_SKIP_BITS, sizeof *tables);
    if (!tables) return NULL;
    for (int width = 1; width <= FASTIO_SKIP_BITS; width++)
        make_skips(table, width, tables + ((size_t)1 << width), tables);
    return tables + (1 << FASTIO_SKIP_BITS);
}

const uint16_t *fastio__huffman_singles(const fastio__huffman *table, fastio__arena *arena) {
    uint16_t *singles = fastio__allocate(arena, 1 << FASTIO_SKIP_BITS, sizeof *singles);
    if (singles) make_skips(table, FASTIO_SKIP_BITS, singles, NULL);
    return singles;
}
