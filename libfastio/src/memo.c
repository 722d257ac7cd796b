/* The counts come first, then the slots of a hash table, then the entries in the order of their
 * arrival. An entry is written in full before a slot is made to lead to it. */
#include "memo.h"

#include <string.h>

#include "atomic.h"
#include "fastio_io.h"
#include "fastio_memo.h"

/* Every thread writes to the counts, so they have a cache line to themselves. */
enum { COUNT_WORDS = 8, WORDS_PER_SLOT = 64 };

/* The slots are in tiers, each four times the size of the one before. A key tries a few in each
 * tier, and the rest in the last, so a table with few entries has touched only its first pages. */
enum { TIERS = 8, PROBES_PER_TIER = 4, MOST_PROBES = 64 };

/* A slot has its entry's first word, and above that the top of its key's checksum. 0 is empty. */
#define PLACE_MASK (((uint64_t)1 << 40) - 1)

typedef struct head {
    uint64_t seal; /* The checksum of the rest of the entry, without its padding. */
    fastio__memo_key key;
    uint64_t size; /* of the value that follows */
} head;

enum { SEAL_SIZE = sizeof(uint64_t) };

static fastio_memo_counts *counts_of(fastio__memo memo) { return (void *)memo.words; }

static uint64_t word_count(fastio__memo memo) {
    return memo.size / 8 < PLACE_MASK ? memo.size / 8 : PLACE_MASK;
}

static uint64_t slot_count(fastio__memo memo) { return word_count(memo) / WORDS_PER_SLOT; }

static uint64_t first_entry(fastio__memo memo) { return COUNT_WORDS + slot_count(memo); }

static uint64_t *slot_at(fastio__memo memo, fastio__memo_key key, uint64_t probe) {
    const uint64_t tier = probe / PROBES_PER_TIER < TIERS ? probe / PROBES_PER_TIER : TIERS - 1;
    const uint64_t end = slot_count(memo) >> 2 * (TIERS - 1 - tier), start = end / 4;
    return memo.words + COUNT_WORDS + (end ? start + (key.checksum + probe) % (end - start) : 0);
}

static head head_of(const uint8_t *entry) {
    head copy;
    memcpy(&copy, entry, sizeof copy);
    return copy;
}

static uint64_t seal_of(const uint8_t *entry, uint64_t value_size) {
    return fastio_checksum(entry + SEAL_SIZE, sizeof(head) - SEAL_SIZE + (size_t)value_size, 0);
}

size_t fastio__memo_entry_size(size_t value_size) {
    return sizeof(head) + (value_size + 7) / 8 * 8;
}

void fastio__memo_entry_write(uint8_t *entry, fastio__memo_key key, const uint8_t *value,
                              size_t size) {
    head own = {0, key, size};
    memset(entry + fastio__memo_entry_size(size) - 8, 0, 8);
    memcpy(entry, &own, sizeof own);
    if (size) memcpy(entry + sizeof own, value, size);
    own.seal = seal_of(entry, size);
    memcpy(entry, &own.seal, SEAL_SIZE);
}

/* The entry that a slot leads to, if it claims to be the key's and lies within the memo. */
static const uint8_t *entry_of(fastio__memo memo, uint64_t slot, fastio__memo_key key, head *own) {
    const uint64_t place = slot & PLACE_MASK;
    if ((slot ^ key.checksum) > PLACE_MASK || place < first_entry(memo) ||
        place + sizeof(head) / 8 > word_count(memo))
        return NULL;
    const uint8_t *entry = (const uint8_t *)(memo.words + place);
    *own = head_of(entry);
    const int fits = own->size <= 8 * (word_count(memo) - place) - sizeof(head);
    /* No value is larger than its file, which bounds the work that damage can cause. */
    const int is_keys = own->key.checksum == key.checksum && own->key.size == key.size;
    return fits && is_keys && own->size <= key.size ? entry : NULL;
}

/* The key's intact entry. With an arena it is a copy, which nobody can change after the check. */
static const uint8_t *search(fastio__memo memo, fastio__memo_key key, fastio__arena *arena) {
    for (uint64_t probe = 0; probe < MOST_PROBES; probe++) {
        const uint64_t slot = fastio__published_bits(slot_at(memo, key, probe));
        if (!slot) break;
        head own;
        const uint8_t *entry = entry_of(memo, slot, key, &own);
        if (entry && arena) {
            uint8_t *copy = fastio__allocate(arena, sizeof own + (size_t)own.size, 1);
            if (!copy) break;
            memcpy(copy, &own, sizeof own);
            memcpy(copy + sizeof own, entry + sizeof own, (size_t)own.size);
            entry = copy;
        }
        if (entry && seal_of(entry, own.size) == own.seal) return entry;
    }
    return NULL;
}

const uint8_t *fastio__memo_find(fastio__memo memo, fastio__memo_key key, size_t *size,
                                 fastio__arena *arena) {
    if (!slot_count(memo)) return NULL;
    const uint8_t *entry = search(memo, key, arena);
    fastio__add(entry ? &counts_of(memo)->hits : &counts_of(memo)->misses, 1);
    if (!entry) return NULL;
    *size = (size_t)head_of(entry).size;
    return entry + sizeof(head);
}

int fastio__memo_is_full(fastio__memo memo) {
    return !slot_count(memo) ||
           fastio__published_bits(&counts_of(memo)->words) >= word_count(memo) - first_entry(memo);
}

/* Copies an entry to room of its own, and returns its first word. 0 if it does not fit. */
static uint64_t append(fastio__memo memo, const uint8_t *entry) {
    const size_t size = fastio__memo_entry_size((size_t)head_of(entry).size);
    const uint64_t room = word_count(memo) - first_entry(memo);
    const uint64_t taken = fastio__add(&counts_of(memo)->words, size / 8);
    if (taken > room || size / 8 > room - taken) return 0;
    memcpy(memo.words + first_entry(memo) + taken, entry, size);
    return first_entry(memo) + taken;
}

void fastio__memo_add(fastio__memo memo, const uint8_t *entry) {
    const fastio__memo_key key = head_of(entry).key;
    if (fastio__memo_is_full(memo)) return;
    uint64_t place = 0;
    for (uint64_t probe = 0; probe < MOST_PROBES; probe++) {
        uint64_t *slot = slot_at(memo, key, probe);
        if (!fastio__published_bits(slot)) {
            if (!place) place = append(memo, entry);
            if (!place) return;
            if (fastio__publish_first(slot, (key.checksum & ~PLACE_MASK) | place)) {
                fastio__add(&counts_of(memo)->files, key.size != 0);
                return;
            }
        }
        /* Another thread may have met the same file, just now or earlier. */
        head own;
        const uint8_t *other = entry_of(memo, fastio__published_bits(slot), key, &own);
        if (other && seal_of(other, own.size) == own.seal) return;
    }
}

/* A block is noted as a file of no size, which no JPEG is. */
static fastio__memo_key key_of_block(uint64_t name) { return (fastio__memo_key){name, 0}; }

void fastio_memo_load(void *memory, uint64_t memo_size, const uint8_t *block, size_t size,
                      uint64_t name) {
    const fastio__memo memo = {memory, memo_size};
    while (size >= sizeof(head)) {
        const head own = head_of(block);
        if (own.size > (size - sizeof own) / 8 * 8 || seal_of(block, own.size) != own.seal) break;
        fastio__memo_add(memo, block);
        const size_t passed = fastio__memo_entry_size((size_t)own.size);
        block += passed;
        size -= passed;
    }
    uint8_t note[sizeof(head)];
    fastio__memo_entry_write(note, key_of_block(name), NULL, 0);
    fastio__memo_add(memo, note);
}

int32_t fastio_memo_has_room(void *memory, uint64_t memo_size) {
    return !fastio__memo_is_full((fastio__memo){memory, memo_size});
}

int32_t fastio_memo_has_loaded(void *memory, uint64_t memo_size, uint64_t name) {
    const fastio__memo memo = {memory, memo_size};
    return slot_count(memo) && search(memo, key_of_block(name), NULL);
}
