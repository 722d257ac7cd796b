/* The least that serving shuffled rows can cost: no threads, no Python and one reused buffer. */
#define _POSIX_C_SOURCE 200809L
#define XXH_INLINE_ALL
#include <stdint.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

typedef struct row {
    int64_t offset, size;
    uint64_t checksum;
} row;

/* Returns how many rows were read whole and matched their checksum. */
size_t read_rows(int file, const row *table, const int64_t *ids, size_t count, char *batch,
                 size_t batch_size) {
    size_t intact = 0;
    for (size_t i = 0; i < count; i++) {
        const row *wanted = &table[ids[i]];
        size_t size = (size_t)wanted->size;
        char *dest = batch + i % batch_size * size;
        intact += pread(file, dest, size, wanted->offset) == wanted->size &&
                 XXH3_64bits(dest, size) == wanted->checksum;
    }
    return intact;
}

void gather(const char *rows, size_t size, const int64_t *ids, size_t count, char *batch,
            size_t batch_size) {
    for (size_t i = 0; i < count; i++) {
        memcpy(batch + i % batch_size * size, rows + (size_t)ids[i] * size, size);
    }
}
