#include "segments.h"

#include <string.h>

#include "ending.h"
#include "gpu_planes.h"
#include "jpeg.h"

/* A segment is one thread's work. Shorter ones would mostly add checkpoints to send. */
#define SEGMENT_BLOCKS 18

/* A checkpoint counts the payload's bits in 32 of its own. */
#define MOST_PAYLOAD_BYTES ((uint64_t)1 << 28)

/* Covers the tables, and the checkpoints of a small file. */
#define OVERHEAD 4096

static uint64_t room_for(const fastio_image_job *job) {
    return job->image.size + job->image.size / 8 + OVERHEAD;
}

static int write_code(fastio_gpu_code *code, const uint8_t *counts, int is_ac) {
    int32_t base[16];
    if (!fastio__huffman_limits(counts, is_ac, code->limit, base)) return 0;
    size_t symbols = 0;
    for (int i = 0; i < 16; i++) {
        code->base[i] = (uint8_t)base[i];
        symbols += counts[i];
    }
    memcpy(code->symbols, counts + 16, symbols);
    return 1;
}

static int write_tables(fastio_gpu_tables *tables, const fastio__jpeg_header *header) {
    for (int i = 0; i < header->component_count; i++) {
        if (!write_code(&tables[i].dc, header->huffman[0][header->components[i].dc], 0) ||
            !write_code(&tables[i].ac, header->huffman[1][header->components[i].ac], 1))
            return 0;
        for (int slot = 0; slot < 64; slot++)
            tables[i].quantiser[slot] = (int16_t)fastio__jpeg_quantiser(header, i, slot);
    }
    return 1;
}

static int find_checkpoints(fastio__frame *frame, const fastio_image *image,
                            const fastio_image_options *options, fastio__grid *grid,
                            fastio__arena *arena) {
    const fastio__jpeg_header *header = frame->header;
    fastio__checkpoints known;
    /* The host gives a small file to libjpeg, whose verdict on damage may be another. */
    if (fastio__checkpoints_look_up(&known, image, header, options, arena)) return 0;
    if (!known.index && (fastio__jpeg_check_ending(header, arena, NULL) ||
                         fastio__frame_make(frame, header, arena, NULL)))
        return 0;
    return !fastio__checkpoints_fill(&known, frame, grid, arena, NULL);
}

/* Appends each row's bytes at `used`. Returns the payload's new size, or 0 if it does not fit. */
static uint64_t write_rows(const fastio__jpeg_header *header, const fastio__grid *grid,
                           fastio_gpu_checkpoint *points, uint8_t *payload, uint64_t used,
                           uint64_t room) {
    for (int32_t row = 0; row < grid->rows; row++) {
        const fastio__checkpoint *from = fastio__grid_row(grid, row);
        /* The last byte may be 0xFF, and the one after it tells whether that is data. */
        const uint64_t start = from[0].bit / 8, end = from[grid->segments].bit / 8 + 2;
        if (end > header->size || end - start > room - used) return 0;
        memcpy(payload + used, header->data + start, (size_t)(end - start));
        for (int32_t i = 0; i <= grid->segments; i++)
            *points++ = (fastio_gpu_checkpoint){(uint32_t)(from[i].bit - 8 * start + 8 * used),
                                                {from[i].dc[0], from[i].dc[1], from[i].dc[2]},
                                                0};
        used += end - start;
    }
    return used;
}

static uint64_t write_payload(const fastio__staging *staging) {
    fastio__jpeg_header header;
    fastio__frame frame;
    if (fastio__jpeg_read_header(staging->image, &header, NULL) ||
        !fastio__frame_measure(&frame, &header))
        return 0;
    fastio_gpu_jpeg *jpeg = staging->jpeg;
    *jpeg = fastio__gpu_planes(&frame, staging->rect);
    fastio__grid grid = {jpeg->top, jpeg->rows, jpeg->left, jpeg->right,
                         .step = SEGMENT_BLOCKS / frame.blocks};
    if (!find_checkpoints(&frame, staging->image, staging->options, &grid, staging->arena))
        return 0;
    jpeg->restart_interval = header.restart_interval;
    jpeg->file_rows = frame.rows;
    jpeg->file_columns = frame.columns;
    jpeg->first_column = grid.left;
    jpeg->last_column = grid.right;
    jpeg->step = grid.step;
    jpeg->segments = grid.segments;

    uint8_t *payload = staging->payload;
    const size_t table_bytes = (size_t)frame.components * sizeof(fastio_gpu_tables);
    const uint64_t points = (uint64_t)grid.rows * ((uint64_t)grid.segments + 1);
    const uint64_t used = table_bytes + points * sizeof(fastio_gpu_checkpoint);
    const uint64_t room = FASTIO_MIN(staging->room, MOST_PAYLOAD_BYTES);
    if (used > room || !write_tables((void *)payload, &header)) return 0;
    return write_rows(&header, &grid, (void *)(payload + table_bytes), payload, used, room);
}

const fastio__stager fastio__jpeg_stager = {room_for, write_payload};
