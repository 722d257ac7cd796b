#include "checkpoints.h"

#include "ending.h"
#include "fastio_io.h"
#include "fastio_memo.h"
#include "index.h"
#include "scan.h"

static int is_worth_scanning(const fastio__jpeg_header *header) {
    return header->size - header->scan >= FASTIO_LEAST_SCAN_BYTES;
}

/* One checkpoint a row can outweigh a tall, blank image. */
static int is_worth_keeping(const fastio__jpeg_header *header, size_t index_size) {
    return fastio__memo_entry_size(index_size) <= header->size / 4;
}

static fastio__memo_key key_of(const fastio__jpeg_header *header) {
    return (fastio__memo_key){fastio_checksum(header->data, header->size, 0), header->size};
}

/* The index is a pack's, but even a small file gets one. */
static int32_t make_index(const fastio__frame *frame, const uint8_t **index, size_t *size,
                          fastio__arena *arena, fastio_error *error) {
    return fastio__index_make(frame, fastio__index_budget(frame->header->size), index, size, arena,
                              error);
}

int32_t fastio__checkpoints_look_up(fastio__checkpoints *known, const fastio_image *image,
                                    const fastio__jpeg_header *header,
                                    const fastio_image_options *options, fastio__arena *arena) {
    if (image->index_size && image->index[0] == FASTIO_INDEX_VERSION) {
        *known = (fastio__checkpoints){.index = image->index, (size_t)image->index_size};
        return FASTIO_OK;
    }
    *known = (fastio__checkpoints){.index = NULL};
    fastio__frame frame;
    if (!is_worth_scanning(header) || !fastio__frame_measure(&frame, header))
        return FASTIO_DECLINED;
    if (!options->memo) return FASTIO_OK;
    known->memo = (fastio__memo){options->memo, options->memo_size};
    known->key = key_of(header);
    known->index = fastio__memo_find(known->memo, known->key, &known->index_size, arena);
    return FASTIO_OK;
}

static void remember(const fastio__checkpoints *known, const uint8_t *index, size_t size,
                     fastio__arena *arena) {
    uint8_t *entry = fastio__allocate(arena, fastio__memo_entry_size(size), 1);
    if (!entry) return;
    fastio__memo_entry_write(entry, known->key, index, size);
    fastio__memo_add(known->memo, entry);
}

int32_t fastio__checkpoints_fill(const fastio__checkpoints *known, const fastio__frame *frame,
                                 fastio__grid *grid, fastio__arena *arena, fastio_error *error) {
    const uint8_t *index = known->index;
    size_t size = known->index_size;
    if (!index) {
        if (fastio__memo_is_full(known->memo)) return fastio__scan(frame, grid, arena, error);
        const int32_t status = make_index(frame, &index, &size, arena, error);
        if (status) return status;
        if (is_worth_keeping(frame->header, size)) remember(known, index, size, arena);
    }
    return fastio__index_read(frame, index, size, grid, arena, error);
}

size_t fastio_jpeg_memo_entry(const uint8_t *data, size_t size, uint8_t *entry) {
    fastio__jpeg_header header;
    if (fastio__jpeg_parse(data, size, &header, NULL) || !is_worth_scanning(&header)) return 0;
    fastio__arena arena = {0};
    fastio__frame frame;
    const uint8_t *index = NULL;
    size_t index_size = 0, entry_size = 0;
    if (!fastio__frame_make(&frame, &header, &arena, NULL) &&
        !fastio__jpeg_check_ending(&header, &arena, NULL) &&
        !make_index(&frame, &index, &index_size, &arena, NULL) &&
        is_worth_keeping(&header, index_size)) {
        fastio__memo_entry_write(entry, key_of(&header), index, index_size);
        entry_size = fastio__memo_entry_size(index_size);
    }
    fastio__arena_free(&arena);
    return entry_size;
}
