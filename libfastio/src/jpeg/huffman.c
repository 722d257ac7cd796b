#include "huffman.h"

#include <string.h>

enum { SIXTEEN_ZEROS = 0xF0 };

/* A symbol leads only if it leaves this many bits. Fewer would seldom repay the entries' making. */
enum { LEAST_REST = 4 };

/* A DC symbol is a size alone, so it reads as an AC symbol with no run. */
static fastio__symbol meaning(int symbol, int code_length, int is_ac) {
    const int size = symbol & 15, ends = is_ac && size == 0 && symbol != SIXTEEN_ZEROS;
    return (fastio__symbol){(uint8_t)(code_length + size), (uint8_t)(ends ? 0 : (symbol >> 4) + 1),
                            ends ? 63 : 0, 0};
}

/* One entry of a step table. */
typedef struct step {
    uint64_t leading; /* the table's four values, with a zero for the first */
    uint32_t offset, length, advance, jump;
} step;

/* Entries are filled in rising order, so what a fill spills is overwritten by the next. */
FASTIO_INLINE void fill_steps(fastio__steps *steps, size_t start, size_t count, step entry) {
    const uint64_t values = entry.leading | (uint16_t)entry.offset;
    for (size_t at = start; at < start + count; at += 8) {
        memset(steps->length + at, (int)entry.length, 8);
        memset(steps->advance + at, (int)entry.advance, 8);
        memset(steps->jump + at, (int)entry.jump, 8);
        for (size_t i = 0; i < 8; i++) steps->values[at + i] = values;
    }
}

/* Fills the entries that start with the bits `lead`, which are the symbols of `before`. Where the
 * next symbol cannot be told, the entry is `before` itself. Further symbols may lead as far as slot
 * `most_lead`. */
static void add_steps(fastio__steps *steps, const fastio__huffman *table, uint32_t lead,
                      const step *before, uint32_t most_lead) {
    const uint32_t lead_length = before->advance ? before->length : 0;
    const int width = FASTIO_STEP_BITS - (int)lead_length;
    step entry = *before;
    if (lead_length)
        entry.leading |= (uint64_t)(uint16_t)(lead + before->offset) << 16 * before->advance;
    const uint8_t *byte = table->symbols;
    uint32_t code = lead;
    for (int code_length = 1; code_length <= width; code_length++) {
        code <<= 1;
        const size_t count = (size_t)1 << (width - code_length);
        for (int i = 0; i < table->counts[code_length - 1]; i++, code++, byte++) {
            const fastio__symbol symbol = meaning(*byte, code_length, table->is_ac);
            const int size = *byte & 15;
            entry.length = lead_length + symbol.length;
            entry.advance = before->advance + symbol.advance;
            entry.jump = symbol.jump;
            /* A magnitude that starts with 0 stands for itself less 2^size - 1. */
            const uint32_t first = code << size, positive = 0 - first;
            const uint32_t negative = positive + 1 - (1u << size);
            if (!symbol.jump && entry.advance <= most_lead && symbol.length + LEAST_REST <= width) {
                step longer = entry;
                for (uint32_t magnitude = 0; magnitude < 1u << size; magnitude++) {
                    longer.offset = 2 * magnitude >> size ? positive : negative;
                    add_steps(steps, table, first + magnitude, &longer, most_lead);
                }
            } else if (size && count == 1) {
                fill_steps(steps, code, 1, *before);
            } else {
                entry.offset = negative;
                fill_steps(steps, code * count, (count + 1) / 2, entry);
                entry.offset = positive;
                fill_steps(steps, code * count + (count + 1) / 2, count / 2, entry);
            }
        }
    }
    fill_steps(steps, code, ((lead + 1) << width) - code, *before);
}

static const step missing = {.length = FASTIO_STEP_MISSING};

void fastio__huffman_strides(const fastio__huffman *table, fastio__steps *steps) {
    add_steps(steps, table, 0, &missing, FASTIO_STEP_LEAD);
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
    add_steps(&table->singles, table, 0, &missing, 0);
    return 1;
}

fastio__symbol fastio__huffman_search(const fastio__huffman *table, uint64_t bits) {
    const uint16_t top = (uint16_t)(bits >> 48);
    int shorter = FASTIO_STEP_BITS - 1;
    for (int i = FASTIO_STEP_BITS - 1; i < 15; i++) shorter += top >= table->limit[i];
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
