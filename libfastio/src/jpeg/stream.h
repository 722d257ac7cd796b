/* A window on the entropy-coded data with its byte stuffing removed.
 *
 * Readers check no bounds as they go. They ask for as many bytes as they could possibly consume,
 * that many are readable whether or not they hold data, and an overrun is caught afterwards. */
#ifndef FASTIO_JPEG_STREAM_H
#define FASTIO_JPEG_STREAM_H

#include <stdlib.h>
#include <string.h>

#include "frame.h"

/* 64 symbols of 31 bits, and room for reading a word ahead. */
#define FASTIO_MAX_BLOCK_BYTES 272

typedef struct fastio__stream {
    const fastio__jpeg_header *header;
    size_t reach;    /* the most bytes consumed between two calls of fastio__stream_fill */
    size_t capacity; /* for data; `reach` more bytes follow in the buffer */
    uint8_t *buffer;
    size_t size;     /* of the data in it */
    size_t bit;      /* the reader's place in it */
    size_t next, end;       /* the part of the file still to be brought in */
    size_t mark, file_mark; /* one byte's place in the buffer and in the file */
    int32_t until_restart;  /* MCUs; never runs out in a file without restarts */
} fastio__stream;

/* For a reader of up to `blocks` blocks at a time. A fill brings in as much as `capacity`, or more
 * if the reader needs it. May set `arena->failed`. */
void fastio__stream_init(fastio__stream *stream, const fastio__jpeg_header *header, int blocks,
                         size_t capacity, fastio__arena *arena);

/* Starts at MCU number `mcu`, which begins at `bit` of the file, and stops before byte `end`. */
void fastio__stream_seek(fastio__stream *stream, int32_t mcu, uint64_t bit, size_t end);

void fastio__stream_fill(fastio__stream *stream);

static inline int fastio__stream_overran(const fastio__stream *stream) {
    return stream->bit > 8 * stream->size;
}

/* The reader's place, as a bit of the file. It must not have overrun. */
uint64_t fastio__stream_tell(fastio__stream *stream);

/* Passes the restart marker before MCU number `mcu`. Returns 0, and stays put, if that is not
 * what comes next. The reader must not have overrun. */
int fastio__stream_restart(fastio__stream *stream, int32_t mcu);

FASTIO_INLINE uint64_t fastio__load_big_endian(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
#if defined(_MSC_VER) && !defined(__clang__)
    return _byteswap_uint64(word);
#else
    return __builtin_bswap64(word);
#endif
}

/* At least 57 bits of a stream's buffer, from `bit` on, at the top of a word. */
FASTIO_INLINE uint64_t fastio__stream_peek(const uint8_t *buffer, size_t bit) {
    return fastio__load_big_endian(buffer + bit / 8) << bit % 8;
}

#endif
