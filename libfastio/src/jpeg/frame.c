#include "frame.h"

static int has_plain_scan(const fastio__jpeg_header *header) {
    const fastio__jpeg_component *parts = header->components;
    if (!header->single_scan || header->arithmetic || header->arithmetic_tables) return 0;
    for (int i = 0; i < header->component_count; i++) {
        if (!header->quantisers[parts[i].quantiser] || !header->huffman[0][parts[i].dc] ||
            !header->huffman[1][parts[i].ac])
            return 0;
        if (i > 0 && (parts[i].id == parts[0].id || parts[i].id == parts[i - 1].id)) return 0;
    }
    return 1;
}

static int has_plain_sampling(const fastio__jpeg_header *header) {
    const fastio__jpeg_component *parts = header->components;
    for (int i = 0; i < header->component_count; i++)
        if (parts[i].blocks_x > (i ? 1 : 2) || parts[i].blocks_y > (i ? 1 : 2)) return 0;
    /* libjpeg upsamples a very narrow image by another rule. */
    return header->component_count == 1 ||
           (header->component_count == 3 && header->ycbcr && header->width > 4);
}

int fastio__frame_measure(fastio__frame *frame, const fastio__jpeg_header *header) {
    return has_plain_scan(header) && fastio__frame_shape(frame, header);
}

int fastio__frame_shape(fastio__frame *frame, const fastio__jpeg_header *header) {
    if (!has_plain_sampling(header)) return 0;
    frame->header = header;
    frame->components = header->component_count;
    frame->blocks_x = frame->components == 1 ? 1 : header->components[0].blocks_x;
    frame->blocks_y = frame->components == 1 ? 1 : header->components[0].blocks_y;
    frame->columns = (header->width + 8 * frame->blocks_x - 1) / (8 * frame->blocks_x);
    frame->rows = (header->height + 8 * frame->blocks_y - 1) / (8 * frame->blocks_y);
    frame->blocks = frame->blocks_x * frame->blocks_y + frame->components - 1;
    return 1;
}

/* Gives each block the tables of its component. */
static int32_t make_tables(fastio__frame *frame, fastio__arena *arena, fastio_error *error) {
    const fastio__jpeg_header *header = frame->header;
    fastio__huffman *made[2][4] = {{NULL}};
    for (int block = 0; block < frame->blocks; block++) {
        const fastio__jpeg_component *part = &header->components[frame->block[block].component];
        const int numbers[2] = {part->dc, part->ac};
        for (int is_ac = 0; is_ac < 2; is_ac++) {
            fastio__huffman **table = &made[is_ac][numbers[is_ac]];
            if (*table) continue;
            *table = fastio__allocate(arena, 1, sizeof **table);
            if (!*table) return fastio__out_of_memory(error);
            const uint8_t *counts = header->huffman[is_ac][numbers[is_ac]];
            if (!counts || !fastio__huffman_make(*table, counts, is_ac))
                return FASTIO_DECLINED;
        }
        frame->block[block].dc = made[0][numbers[0]];
        frame->block[block].ac = made[1][numbers[1]];
    }
    return FASTIO_OK;
}

int32_t fastio__frame_make(fastio__frame *frame, const fastio__jpeg_header *header,
                           fastio__arena *arena, fastio_error *error) {
    if (!fastio__frame_measure(frame, header)) return FASTIO_DECLINED;
    const int luma_blocks = frame->blocks_x * frame->blocks_y;
    for (int block = 0; block < frame->blocks; block++)
        frame->block[block].component = FASTIO_MAX(block - luma_blocks + 1, 0);
    return make_tables(frame, arena, error);
}

int32_t fastio__frame_make_for_scanning(fastio__frame *frame, const fastio__jpeg_header *header,
                                        fastio__arena *arena, fastio_error *error) {
    if (!header->single_scan || header->arithmetic) return FASTIO_DECLINED;
    *frame = (fastio__frame){.header = header};
    int most_x = 1, most_y = 1;
    for (int i = 0; i < header->component_count; i++) {
        /* A lone component has MCUs of one block, whatever its header says. */
        const int x = header->component_count == 1 ? 1 : header->components[i].blocks_x;
        const int y = header->component_count == 1 ? 1 : header->components[i].blocks_y;
        if (frame->blocks + x * y > FASTIO_MAX_MCU_BLOCKS) return FASTIO_DECLINED;
        for (int left = x * y; left > 0; left--) frame->block[frame->blocks++].component = i;
        most_x = FASTIO_MAX(most_x, x);
        most_y = FASTIO_MAX(most_y, y);
    }
    frame->columns = (header->width + 8 * most_x - 1) / (8 * most_x);
    frame->rows = (header->height + 8 * most_y - 1) / (8 * most_y);
    return make_tables(frame, arena, error);
}

fastio__cover fastio__cover_of(fastio__rect rect, int32_t height, int32_t width, int32_t mcu_height,
                               int32_t mcu_width, int tall, int wide) {
    const int32_t top = FASTIO_MAX(rect.top - tall, 0) / mcu_height;
    const int32_t left = FASTIO_MAX(rect.left - wide, 0) / mcu_width;
    const int32_t bottom = (FASTIO_MIN(rect.top + rect.height + tall, height) - 1) / mcu_height + 1;
    const int32_t right = (FASTIO_MIN(rect.left + rect.width + wide, width) - 1) / mcu_width + 1;
    return (fastio__cover){top,
                           bottom - top,
                           left,
                           right,
                           .x = rect.left - left * mcu_width,
                           .y = rect.top - top * mcu_height,
                           .last_chroma_x = (width - 1 - left * mcu_width) >> wide,
                           .last_chroma_y = (height - 1 - top * mcu_height) >> tall};
}

int32_t fastio__grid_allocate(fastio__grid *grid, fastio__arena *arena, fastio_error *error) {
    grid->segments = (grid->right - grid->left + grid->step - 1) / grid->step;
    grid->points = fastio__allocate(arena, (size_t)grid->rows,
                                    ((size_t)grid->segments + 1) * sizeof *grid->points);
    return grid->points ? FASTIO_OK : fastio__out_of_memory(error);
}
