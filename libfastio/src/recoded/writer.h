/* Bytes that go into a buffer for as long as they fit, and are counted regardless. */
#ifndef FASTIO_RECODED_WRITER_H
#define FASTIO_RECODED_WRITER_H

#include <stdint.h>
#include <string.h>

typedef struct fastio__writer {
    uint8_t *out;
    size_t capacity;
    uint64_t size;
} fastio__writer;

static inline void fastio__write(fastio__writer *writer, const uint8_t *bytes, size_t size) {
    if (size > 0 && writer->size + size <= writer->capacity)
        memcpy(writer->out + writer->size, bytes, size);
    writer->size += size;
}

#endif
