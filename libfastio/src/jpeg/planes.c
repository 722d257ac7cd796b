#include "planes.h"

#include "index.h"

static void start_plane(fastio__planes *planes, int component, fastio__arena *arena) {
    fastio__plane *plane = &planes->plane[component];
    plane->idct = fastio__idct_for(planes->kernels, plane->block_size);
    for (int slot = 0; slot < 64; slot++)
        plane->quantiser[slot] =
            (int16_t)fastio__jpeg_quantiser(planes->frame.header, component, slot);
    /* An odd number of cache lines keeps a block's rows in different sets. */
    const size_t width = (size_t)(planes->right - planes->left) * (size_t)plane->mcu_width;
    plane->stride = ((width + 2 + 63) / 64 | 1) * 64;
    plane->samples =
        fastio__allocate(arena, (size_t)(planes->ring_rows * plane->mcu_height) + 1, plane->stride);
    if (plane->samples) plane->samples += plane->stride;
}

static size_t coded_bytes(const fastio__grid *grid) {
    uint64_t bits = 0;
    for (int32_t row = 0; row < grid->rows; row++)
        bits += fastio__grid_row(grid, row)[grid->segments].bit - fastio__grid_row(grid, row)->bit;
    return (size_t)(bits / 8);
}

void fastio__planes_start(fastio__planes *planes, fastio__arena *arena) {
    /* The row awaited and the one before it, and enough after them to keep the lanes busy. */
    planes->ring_rows = 3 + 2 * FASTIO_LANES / planes->grid.segments;
    planes->next_row = planes->next_segment = 0;
    for (int i = 0; i < planes->frame.components; i++) start_plane(planes, i, arena);
    for (int i = 0; i < FASTIO_LANES; i++) {
        planes->lanes[i].row = -1;
        fastio__stream_init(&planes->lanes[i].stream, planes->frame.header, FASTIO_RUN_BLOCKS, 0,
                            arena);
    }
    planes->entropy = fastio__entropy_make(&planes->frame, coded_bytes(&planes->grid), arena);
}

static int32_t mcu_number(const fastio__planes *planes, const fastio__lane *lane) {
    return (planes->grid.top + lane->row) * planes->frame.columns + lane->column;
}

static void start_run(fastio__planes *planes, int number) {
    fastio__lane *lane = &planes->lanes[number];
    lane->run = FASTIO_MIN(lane->end - lane->column, FASTIO_RUN_BLOCKS / planes->frame.blocks);
    lane->run = FASTIO_MIN(lane->run, lane->stream.until_restart);
    fastio__stream_fill(&lane->stream);
    fastio__entropy_start(planes->entropy, number, &lane->stream, lane->run * planes->frame.blocks);
}

static void start_segment(fastio__planes *planes, int number) {
    const fastio__grid *grid = &planes->grid;
    const fastio__checkpoint *from =
        fastio__grid_row(grid, planes->next_row) + planes->next_segment;
    const int32_t goal_column = fastio__grid_column(grid, planes->next_segment + 1);
    fastio__lane *lane = &planes->lanes[number];
    lane->row = planes->next_row;
    lane->column = fastio__grid_column(grid, planes->next_segment);
    lane->end = FASTIO_MIN(goal_column, planes->right);
    lane->goal = lane->end == goal_column ? from + 1 : NULL;
    memcpy(lane->dc, from->dc, sizeof lane->dc);
    fastio__stream_seek(&lane->stream, mcu_number(planes, lane), from->bit,
                        (size_t)(from[1].bit / 8) + 1);
    if (planes->next_row + 1 < grid->rows) {
        /* The processor cannot foresee the jump to the next row's part of the file. */
        const fastio__checkpoint *below = from + grid->segments + 1;
        fastio__prefetch(planes->frame.header->data + below[0].bit / 8,
                         (size_t)((below[1].bit - below[0].bit) / 8));
    }
    if (++planes->next_segment == grid->segments) {
        planes->next_segment = 0;
        planes->next_row++;
    }
    start_run(planes, number);
}

static void predict_dc(const fastio__frame *frame, fastio__lane *lane, int16_t *blocks) {
    const size_t luma_blocks = (size_t)(frame->blocks_x * frame->blocks_y);
    const int16_t *end = blocks + 64 * lane->run * frame->blocks;
    int16_t luma = lane->dc[0], blue = lane->dc[1], red = lane->dc[2];
    while (blocks < end) {
        for (size_t i = 0; i < luma_blocks; i++, blocks += 64)
            *blocks = luma = (int16_t)(luma + *blocks);
        if (frame->components == 1) continue;
        blocks[0] = blue = (int16_t)(blue + blocks[0]);
        blocks[64] = red = (int16_t)(red + blocks[64]);
        blocks += 128;
    }
    lane->dc[0] = luma;
    lane->dc[1] = blue;
    lane->dc[2] = red;
}

static int transform_run(fastio__planes *planes, const fastio__lane *lane, int16_t *blocks) {
    const fastio__frame *frame = &planes->frame;
    const size_t mcu_values = 64 * (size_t)frame->blocks;
    const int32_t unwanted = FASTIO_MIN(FASTIO_MAX(planes->left - lane->column, 0), lane->run);
    if (unwanted) memset(blocks, 0, (size_t)unwanted * mcu_values * sizeof *blocks);
    if (unwanted == lane->run) return 1;
    const size_t column = (size_t)(lane->column + unwanted - planes->left);
    const int32_t ring_row = lane->row % planes->ring_rows;
    int in_range = 1;
    for (int block = 0; block < frame->blocks; block++) {
        const int component = frame->block[block].component;
        const fastio__plane *plane = &planes->plane[component];
        const int x = component ? 0 : block & (frame->blocks_x - 1);
        const int y = component ? 0 : block >= frame->blocks_x;
        uint8_t *out =
            plane->samples + column * (size_t)plane->mcu_width + x * plane->block_size +
            (size_t)(ring_row * plane->mcu_height + y * plane->block_size) * plane->stride;
        in_range &= plane->idct(&(fastio__block_row){
            blocks + (size_t)unwanted * mcu_values + 64 * block, (size_t)(lane->run - unwanted),
            mcu_values, plane->quantiser, out, (size_t)plane->mcu_width, plane->stride});
    }
    return in_range;
}

static int32_t finish_run(fastio__planes *planes, int number, fastio_error *error) {
    const fastio__frame *frame = &planes->frame;
    fastio__lane *lane = &planes->lanes[number];
    fastio__stream *stream = &lane->stream;
    int16_t *blocks =
        fastio__entropy_finish(planes->entropy, number, stream, lane->run * frame->blocks);
    if (!blocks) return fastio__index_mismatch(error);
    predict_dc(frame, lane, blocks);
    const int in_range =
        planes->last_stage < FASTIO_STAGE_IDCT || transform_run(planes, lane, blocks);

    lane->column += lane->run;
    stream->until_restart -= lane->run;
    if (stream->until_restart == 0 && mcu_number(planes, lane) < frame->rows * frame->columns) {
        if (!fastio__stream_restart(stream, mcu_number(planes, lane)))
            return fastio__index_mismatch(error);
        memset(lane->dc, 0, sizeof lane->dc);
    }
    if (lane->column < lane->end) {
        start_run(planes, number);
    } else {
        if (lane->goal && (fastio__stream_tell(stream) != lane->goal->bit ||
                           memcmp(lane->dc, lane->goal->dc, sizeof lane->dc)))
            return fastio__index_mismatch(error);
        lane->row = -1;
    }
    return in_range ? FASTIO_OK : FASTIO_DECLINED;
}

int32_t fastio__planes_decode(fastio__planes *planes, int32_t row, fastio_error *error) {
    const int32_t room = FASTIO_MIN(row - 1 + planes->ring_rows, planes->grid.rows);
    for (;;) {
        int pending = planes->next_row <= row;
        for (int i = 0; i < FASTIO_LANES; i++) {
            if (planes->lanes[i].row < 0 && planes->next_row < room) start_segment(planes, i);
            pending |= planes->lanes[i].row >= 0 && planes->lanes[i].row <= row;
        }
        if (!pending) return FASTIO_OK;
        planes->kernels->entropy(planes->entropy);
        for (int i = 0; i < FASTIO_LANES; i++) {
            if (!fastio__entropy_done(planes->entropy, i)) continue;
            int32_t status = finish_run(planes, i, error);
            if (status) return status;
        }
    }
}
