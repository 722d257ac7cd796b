/* Regions of arrays that lie in files, after a header. */
#include <stdlib.h>

#include "error.h"
#include "file.h"
#include "pace.h"
#include "region.h"

enum {
    SPAN_SIZE = 128 * 1024, /* stays in the L2 cache */
    /* A transposed copy fills whole cache lines only if a span holds several of its planes. */
    TRANSPOSED_SPAN_SIZE = 4 * 1024 * 1024,
    QUEUE_LENGTH = 256
};

typedef struct buffer {
    char *data;
    uint64_t capacity;
} buffer;

typedef struct reader {
    fastio_file *file;
    fastio_error *error;
    fastio__prober prober;
    buffer header, span;
    /* Copies that are one run each wait here, so that neighbours can share a system call. */
    fastio_range queue[QUEUE_LENGTH];
    size_t owners[QUEUE_LENGTH];
    size_t queued;
} reader;

static int32_t reserve(buffer *room, uint64_t size, fastio_error *error) {
    if (size <= room->capacity) return FASTIO_OK;
    free(room->data);
    room->data = malloc((size_t)size);
    room->capacity = room->data ? size : 0;
    return room->data ? FASTIO_OK : fastio__fail(error, FASTIO_ERROR_MEMORY, "out of memory");
}

static int32_t flush(reader *state) {
    int32_t status = fastio_pread_batch(state->file, state->queue, state->queued, state->error);
    state->queued = 0;
    return status ? fastio__fail_at(state->error, status, state->owners[state->error->item]) : 0;
}

static int32_t enqueue(reader *state, size_t owner, uint64_t offset, uint64_t size, void *dest) {
    fastio_range range = {offset, size, dest};
    state->owners[state->queued] = owner;
    state->queue[state->queued++] = range;
    return state->queued == QUEUE_LENGTH ? flush(state) : FASTIO_OK;
}

static int32_t read_span(void *context, const fastio__region *span, int64_t size) {
    reader *state = context;
    int32_t status = span->rank ? reserve(&state->span, (uint64_t)size, state->error) : FASTIO_OK;
    fastio_range range = {(uint64_t)span->offset, (uint64_t)size,
                          span->rank ? state->span.data : span->dest};
    if (!status) status = fastio_pread_batch(state->file, &range, 1, state->error);
    if (!status && span->rank) fastio__copy_region(span, state->span.data);
    return status;
}

static int32_t read_region(reader *state, const fastio_regions *regions, size_t number) {
    fastio__region region;
    if (!fastio__region_at(regions, number, &region)) return FASTIO_OK;
    if (region.rank == 0)
        return enqueue(state, number, (uint64_t)region.offset, (uint64_t)region.run, region.dest);
    fastio_axis inner = region.axes[0], outer = region.axes[region.rank - 1];
    int transposed = llabs(outer.dest_step) < llabs(inner.dest_step);
    int64_t limit = transposed ? TRANSPOSED_SPAN_SIZE : SPAN_SIZE;
    int32_t status = fastio__visit_spans(&region, limit, read_span, state);
    return status ? fastio__fail_at(state->error, status, number) : FASTIO_OK;
}

static int32_t open_file(reader *state, const fastio_array_file *expected) {
    int32_t status = fastio_file_open(expected->path, &state->file, state->error);
    if (status) return status;
    uint64_t size = fastio__size_at_open(state->file);
    if (size < expected->size) {
        return fastio__fail(state->error, FASTIO_ERROR_END_OF_FILE,
                            "the file was cut short or replaced: it has %llu bytes instead of %llu",
                            (unsigned long long)size, (unsigned long long)expected->size);
    }
    return reserve(&state->header, expected->header_size, state->error);
}

static int32_t read_file(reader *state, const fastio_regions *regions,
                         const fastio_array_file *expected, size_t first, size_t end) {
    fastio__before_opening(&state->prober, end);
    int32_t status = open_file(state, expected);
    if (status) return fastio__fail_at(state->error, status, first);
    fastio__probe(&state->prober, state->file, (uint64_t)regions->offsets[first]);
    status = enqueue(state, first, 0, expected->header_size, state->header.data);
    for (size_t i = first; i < end && !status; i++) status = read_region(state, regions, i);
    if (!status) status = flush(state);
    if (!status && fastio_checksum(state->header.data, (size_t)expected->header_size, 0) !=
                       expected->header_checksum) {
        status = fastio__fail(state->error, FASTIO_ERROR_CORRUPT,
                              "the file was replaced: its header is not the one read earlier");
        fastio__fail_at(state->error, status, first);
    }
    return status;
}

int32_t fastio_read_regions(const fastio_regions *regions, const fastio_array_file *files,
                            fastio_pace *pace, fastio_error *error) {
    if (!regions || (!files && regions->count) || !error) return fastio__fail_null(error);
    reader state = {0};
    state.error = error;
    state.prober = fastio__prober_for(pace, regions->count);
    int32_t status = FASTIO_OK;
    for (size_t first = 0, end = 0; first < regions->count && !status; first = end) {
        while (end < regions->count && files[end].path == files[first].path) end++;
        status = read_file(&state, regions, &files[first], first, end);
        fastio_file_close(state.file);
        state.file = NULL;
    }
    free(state.header.data);
    free(state.span.data);
    return status;
}

int32_t fastio_read_heads(fastio_whole_file *files, size_t count, void *heads, size_t head_size,
                          fastio_error *error) {
    if (count && (!files || !heads)) return fastio__fail_null(error);
    for (size_t i = 0; i < count; i++) {
        fastio_file *file = NULL;
        int32_t status = fastio_file_open(files[i].path, &file, error);
        if (!status) {
            uint64_t size = files[i].size = fastio__size_at_open(file);
            fastio_range head = {0, size < head_size ? size : head_size,
                                 (char *)heads + i * head_size};
            status = fastio_pread_batch(file, &head, 1, error);
        }
        fastio_file_close(file);
        if (status) return fastio__fail_at(error, status, i);
    }
    return FASTIO_OK;
}
