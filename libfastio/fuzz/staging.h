/* Stages a job for the GPU, and checks that its segments lie within its payload and planes. */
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
    /* The segments fill the planes, and the planes hold the pixels. */
    EXPECT(jpeg->first_column <= jpeg->left && jpeg->right <= jpeg->last_column);
    EXPECT(jpeg->first_column + jpeg->segments * jpeg->step >= jpeg->right);
    EXPECT(jpeg->x >= 0 && jpeg->x + jpeg->width <= 8 * jpeg->blocks_x * (jpeg->right - jpeg->left));
    EXPECT(jpeg->y >= 0 && jpeg->y + jpeg->height <= 8 * jpeg->blocks_y * jpeg->rows);
}

static void exercise_staging(fastio_image_job job, int32_t filter) {
    const fastio_image_options options = {.channels = 3, .filter = filter, .max_scans = 4};
    const uint64_t room = fastio_gpu_room(&job, 1);
    if (room == 0 || room > 1 << 24) return;
    uint8_t *payload = allocated((size_t)room);
    fastio_gpu_task task;
    uint64_t used;
    if (!fastio_gpu_stage(&job, 1, &options, 1 << 20, &task, payload, room, &used, NULL)) {
        EXPECT(used <= room);
        if (task.jpeg.components) expect_segments_within(&task.jpeg, payload, used);
    }
    free(payload);
}

#endif
