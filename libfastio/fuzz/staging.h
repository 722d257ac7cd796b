/* Stages a job for the GPU, and checks that the kernels' work lies within its payload and planes. */
#ifndef FASTIO_FUZZ_STAGING_H
#define FASTIO_FUZZ_STAGING_H

#include "fastio_image_gpu.h"
#include "image_support.h"

static void expect_segments_within(const fastio_gpu_jpeg *jpeg, const uint8_t *payload,
                                   uint64_t used) {
    const size_t tables = (size_t)jpeg->components * sizeof(fastio_gpu_tables);
    const size_t count = (size_t)jpeg->rows * ((size_t)jpeg->segments + 1);
    const fastio_gpu_checkpoint *points = (const void *)(payload + tables);
    EXPECT(tables + count * sizeof *points <= used);
    for (size_t i = 0; i < count; i++) EXPECT(points[i].bit / 8 + 2 <= used);
    /* The segments fill the planes. */
    EXPECT(jpeg->first_column <= jpeg->left && jpeg->right <= jpeg->last_column);
    EXPECT(jpeg->first_column + jpeg->segments * jpeg->step >= jpeg->right);
}

static void expect_groups_within(const fastio_gpu_jpeg *jpeg, const uint8_t *payload,
                                 uint64_t used) {
    const fastio_gpu_groups luma = jpeg->luma_groups, chroma = jpeg->chroma_groups;
    const size_t tables = 64 * (size_t)jpeg->components * sizeof(int16_t);
    const size_t count = (size_t)(luma.rows * luma.columns + 2 * chroma.rows * chroma.columns);
    const uint32_t *offsets = (const void *)(payload + tables);
    EXPECT(count > 0 && tables + count * sizeof *offsets <= used);
    for (size_t i = 0; i < count; i++) {
        EXPECT((uint64_t)offsets[i] + 4 <= used);
        const uint32_t size = (uint32_t)(payload[offsets[i] + 2] >> 6 | payload[offsets[i] + 3] << 2);
        EXPECT(size >= 4 && (uint64_t)offsets[i] + size + 2 <= used);
    }
    /* Each group has a block in the planes, or the kernel would not look for damage in it. */
    for (int i = 0; i < (jpeg->components == 1 ? 1 : 2); i++) {
        const fastio_gpu_groups groups = i ? chroma : luma;
        const int32_t rows = jpeg->rows * (i ? 1 : jpeg->blocks_y);
        const int32_t columns = (jpeg->right - jpeg->left) * (i ? 1 : jpeg->blocks_x);
        EXPECT(groups.top > -2 && groups.top + 2 * (groups.rows - 1) < rows);
        EXPECT(groups.left > -4 && groups.left + 4 * (groups.columns - 1) < columns);
    }
}

static void expect_jpeg_within(const fastio_gpu_jpeg *jpeg, const uint8_t *payload, uint64_t used) {
    if (jpeg->segments) expect_segments_within(jpeg, payload, used);
    else expect_groups_within(jpeg, payload, used);
    /* The planes hold the pixels. */
    EXPECT(jpeg->x >= 0 && jpeg->x + jpeg->width <= 8 * jpeg->blocks_x * (jpeg->right - jpeg->left));
    EXPECT(jpeg->y >= 0 && jpeg->y + jpeg->height <= 8 * jpeg->blocks_y * jpeg->rows);
}

static void exercise_staging(fastio_image_job job) {
    const fastio_image_options options = {.channels = 3, .max_scans = 4};
    const uint64_t room = fastio_gpu_room(&job, 1);
    if (room == 0 || room > 1 << 24) return;
    uint8_t *payload = allocated((size_t)room);
    fastio_gpu_task task;
    uint64_t used;
    if (!fastio_gpu_stage(&job, 1, &options, 1 << 20, &task, payload, room, &used, NULL)) {
        EXPECT(used <= room);
        if (task.jpeg.components) expect_jpeg_within(&task.jpeg, payload, used);
    }
    free(payload);
}

#endif
