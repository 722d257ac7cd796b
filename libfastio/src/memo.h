/* A table of what has been learnt about files, by their contents. It takes no lock, so a process
 * that dies holds up nobody, and it never drops an entry: when every epoch visits every file, any
 * other entry would be no more useful. docs/jpeg.md gives an entry's bytes. */
#ifndef FASTIO_SRC_MEMO_H
#define FASTIO_SRC_MEMO_H

#include "image/arena.h"

typedef struct fastio__memo {
    uint64_t *words; /* NULL if nothing is remembered. */
    uint64_t size;   /* in bytes */
} fastio__memo;

typedef struct fastio__memo_key {
    uint64_t checksum, size; /* of the file */
} fastio__memo_key;

/* A checked copy of the key's value, or NULL. It counts as a hit or a miss. */
const uint8_t *fastio__memo_find(fastio__memo memo, fastio__memo_key key, size_t *size,
                                 fastio__arena *arena);

int fastio__memo_is_full(fastio__memo memo);

size_t fastio__memo_entry_size(size_t value_size);

void fastio__memo_entry_write(uint8_t *entry, fastio__memo_key key, const uint8_t *value,
                              size_t size);

/* Adds an entry that is known to be intact, unless its key has one or there is no room. */
void fastio__memo_add(fastio__memo memo, const uint8_t *entry);

#endif
