#include "stream.h"

#ifdef FASTIO_HAS_AVX2
#include <emmintrin.h>
#endif

void fastio__stream_init(fastio__stream *stream, const fastio__jpeg_header *header, int blocks,
                         size_t capacity, fastio__arena *arena) {
    stream->header = header;
    stream->reach = (size_t)blocks * FASTIO_MAX_BLOCK_BYTES;
    stream->capacity = FASTIO_MAX(capacity, 2 * stream->reach);
    stream->buffer = fastio__allocate(arena, stream->capacity + stream->reach, 1);
}

void fastio__stream_seek(fastio__stream *stream, int32_t mcu, uint64_t bit, size_t end) {
    const int32_t interval = stream->header->restart_interval;
    stream->until_restart = interval ? interval - mcu % interval : INT32_MAX;
    stream->size = stream->mark = 0;
    stream->bit = (size_t)(bit % 8);
    stream->next = stream->file_mark = (size_t)(bit / 8);
    stream->end = FASTIO_MIN(end, stream->header->size);
}

/* Counting in bytes lets the compiler compare many at once. A last stretch that reaches past the
 * end, into the buffer's slack, costs less than the branches of a shorter one. */
static size_t count_stuffed(const uint8_t *bytes, size_t size) {
    enum { STRETCH = 64 };
    size_t total = 0;
    for (; size >= STRETCH; size -= STRETCH, bytes += STRETCH) {
        uint8_t count = 0;
        for (int i = 0; i < STRETCH; i++) count = (uint8_t)(count + (bytes[i] == 0xFF));
        total += count;
    }
    uint8_t count = 0;
    for (int8_t i = 0; i < STRETCH; i++)
        count = (uint8_t)(count + ((bytes[i] == 0xFF) & (i < (int8_t)size)));
    return total + count;
}

uint64_t fastio__stream_tell(fastio__stream *stream) {
    const size_t byte = stream->bit / 8;
    if (byte + 1 >= stream->size) {
        /* At the end of the data, counting backwards is quicker. */
        size_t left = stream->size - byte;
        stream->file_mark = stream->next - (left && stream->buffer[byte] == 0xFF ? 2 : left);
    } else {
        const size_t passed = byte - stream->mark;
        stream->file_mark += passed + count_stuffed(stream->buffer + stream->mark, passed);
    }
    stream->mark = byte;
    return 8 * (uint64_t)stream->file_mark + stream->bit % 8;
}

/* Copies up to `count` bytes, as far as the first 0xFF, and returns how many that was. It may write
 * a little past them. */
FASTIO_INLINE size_t copy_plain(uint8_t *to, const uint8_t *from, size_t count, size_t readable) {
    size_t done = 0;
#ifdef FASTIO_HAS_AVX2
    /* The stretches are too short to pay for two calls. Every x86-64 processor has SSE2. */
    const __m128i ones = _mm_set1_epi8(-1);
    for (; readable - done >= 32; done += 32) {
        if (done >= count) return count;
        uint32_t found = 0;
        for (size_t half = 0; half < 32; half += 16) {
            const __m128i bytes = _mm_loadu_si128((const __m128i *)(from + done + half));
            _mm_storeu_si128((__m128i *)(to + done + half), bytes);
            found |= (uint32_t)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, ones)) << half;
        }
        if (found) return FASTIO_MIN(done + fastio__trailing_zeros(found), count);
    }
    if (done >= count) return count;
#endif
    (void)readable;
    const uint8_t *found = memchr(from + done, 0xFF, count - done);
    if (found) count = (size_t)(found - from);
    memcpy(to + done, from + done, count - done);
    return count;
}

void fastio__stream_fill(fastio__stream *stream) {
    const size_t consumed = stream->bit / 8, capacity = stream->capacity;
    if (stream->next >= stream->end || stream->size - consumed >= stream->reach) return;
    if (consumed) {
        fastio__stream_tell(stream);
        memmove(stream->buffer, stream->buffer + consumed, stream->size - consumed);
        stream->size -= consumed;
        stream->bit %= 8;
        stream->mark = 0;
    }
    const uint8_t *data = stream->header->data;
    while (stream->next < stream->end && stream->size < capacity) {
        const size_t most = FASTIO_MIN(stream->end - stream->next, capacity - stream->size);
        const size_t count = copy_plain(stream->buffer + stream->size, data + stream->next, most,
                                        stream->header->size - stream->next);
        stream->size += count;
        stream->next += count;
        if (count == most) continue;
        if (stream->next + 1 == stream->header->size || data[stream->next + 1] != 0)
            return; /* a marker */
        stream->buffer[stream->size++] = 0xFF;
        stream->next += 2;
    }
}

int fastio__stream_restart(fastio__stream *stream, int32_t mcu) {
    const fastio__jpeg_header *header = stream->header;
    if (8 * stream->size - stream->bit >= 8) return 0;
    const size_t start = stream->next;
    size_t at = start;
    while (at < stream->end && header->data[at] == 0xFF) at++;
    const int expected = JPEG_MARKER_RST0 + (mcu / header->restart_interval - 1) % 8;
    if (at == start || at >= stream->end || header->data[at] != expected) return 0;
    fastio__stream_seek(stream, mcu, 8 * ((uint64_t)at + 1), stream->end);
    return 1;
}
