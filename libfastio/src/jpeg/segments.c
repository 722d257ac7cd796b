#include "segments.h"

#include <string.h>

#include "ending.h"
#include "jpeg.h"

/* A segment is one thread's work. Shorter ones would mostly add checkpoints to send. */
#define SEGMENT_BLOCKS 18

/* A checkpoint counts the payload's bits in 32 of its own. */
#define MOST_PAYLOAD_BYTES ((uint64_t)1 << 28)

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

uint64_t fastio__segments_write(const fastio_image *image, const fastio_image_options *options,
                                fastio__rect rect, fastio_gpu_jpeg *jpeg, uint8_t *payload,
                                uint64_t room, fastio__arena *arena) {
    fastio__jpeg_header header;
    fastio__frame frame;
    if (fastio__jpeg_read_header(image, &header, NULL) || !fastio__frame_measure(&frame, &header))
        return 0;
    const fastio__cover cover =
        fastio__cover_of(rect, header.height, header.width, 8 * frame.blocks_y, 8 * frame.blocks_x,
                         frame.blocks_y > 1, frame.blocks_x > 1);
    fastio__grid grid = {cover.top, cover.rows, cover.left, cover.right,
                         .step = SEGMENT_BLOCKS / frame.blocks};
    if (!find_checkpoints(&frame, image, options, &grid, arena)) return 0;

    const size_t table_bytes = (size_t)frame.components * sizeof(fastio_gpu_tables);
    const uint64_t points = (uint64_t)grid.rows * ((uint64_t)grid.segments + 1);
    const uint64_t used = table_bytes + points * sizeof(fastio_gpu_checkpoint);
    room = FASTIO_MIN(room, MOST_PAYLOAD_BYTES);
    if (used > room || !write_tables((void *)payload, &header)) return 0;
    *jpeg = (fastio_gpu_jpeg){
        .components = frame.components,
        .blocks_x = frame.blocks_x,
        .blocks_y = frame.blocks_y,
        .restart_interval = header.restart_interval,
        .file_rows = frame.rows,
        .file_columns = frame.columns,
        .top = cover.top,
        .rows = cover.rows,
        .left = cover.left,
        .right = cover.right,
        .first_column = grid.left,
        .last_column = grid.right,
        .step = grid.step,
        .segments = grid.segments,
        .x = cover.x,
        .y = cover.y,
        .width = rect.width,
        .height = rect.height,
        .last_chroma_x = FASTIO_MIN(cover.last_chroma_x, 8 * (cover.right - cover.left) - 1),
        .last_chroma_y = cover.last_chroma_y};
    return write_rows(&header, &grid, (void *)(payload + table_bytes), payload, used, room);
}
