/* Turns jobs into tasks for the GPU's kernels, and runs the jobs that those do not cover. */
#include "decoders.h"
#include "error.h"
#include "fastio_image_gpu.h"
#include "job.h"
#include "resize.h"

/* One thread sums all the taps of an output pixel, and must not hold up its batch. */
#define MOST_TAPS 16384

typedef struct stage_state {
    const fastio_image_options *options;
    uint64_t workspace_limit;
    fastio__arena arena;
    uint8_t *payload; /* the present job's */
    uint64_t room, used;
} stage_state;

static uint64_t aligned(uint64_t size) { return (size + 15) / 16 * 16; }

static const fastio__stager *stager_for(const fastio_image_job *job) {
    const fastio__decoder *decoder = fastio__decoder_for(job->image.encoding);
    return decoder ? decoder->stager : NULL;
}

/* Any job may be left to the host, which sends the result instead. */
static uint64_t room_for(const fastio_image_job *job) {
    const fastio__stager *stager = stager_for(job);
    const uint64_t source = stager ? stager->room(job) : 0;
    return aligned(FASTIO_MAX(source, fastio__rgb_bytes(job->window_height, job->window_width)));
}

uint64_t fastio_gpu_room(const fastio_image_job *jobs, size_t count) {
    uint64_t total = 0;
    for (size_t i = 0; jobs && i < count; i++) total += room_for(&jobs[i]);
    return total;
}

static int64_t reserve(fastio_gpu_task *task, uint64_t size) {
    const int64_t start = task->workspace_size;
    task->workspace_size += (int64_t)aligned(size);
    return start;
}

static fastio_gpu_axis axis_of(const fastio__axis *axis, int32_t filter, int32_t first,
                               int32_t flipped) {
    return (fastio_gpu_axis){axis->crop_length,
                             axis->resized_length,
                             axis->window_start,
                             axis->window_length,
                             first,
                             (int32_t)fastio__taps_bound(axis, filter),
                             flipped != 0,
                             .step = 0};
}

static void reserve_taps(fastio_gpu_task *task, fastio_gpu_axis *axis) {
    const uint64_t values = (uint64_t)axis->window_length * (2 + (uint64_t)axis->most_taps);
    axis->taps = reserve(task, values * sizeof(int32_t));
}

/* The source holds `rect` as it is stored. The kernel orients it by the way it walks through it. */
static void orient(fastio_gpu_task *task, fastio__rect rect, int32_t orientation) {
    const fastio__turn turn = fastio__turn_of(orientation);
    const int64_t row = 3 * (int64_t)rect.width;
    task->y.step = turn.transposed ? 3 : row;
    task->x.step = turn.transposed ? row : 3;
    if (turn.reverse_y) {
        task->origin += ((turn.transposed ? rect.width : rect.height) - 1) * task->y.step;
        task->y.step = -task->y.step;
    }
    if (turn.reverse_x) {
        task->origin += ((turn.transposed ? rect.height : rect.width) - 1) * task->x.step;
        task->x.step = -task->x.step;
    }
}

/* Returns 0 if the kernels do not cover the resize. */
static int plan_resize(stage_state *stage, const fastio_image_job *job, fastio_gpu_task *task,
                       fastio__rect *rect) {
    fastio__axis y, x;
    fastio__job_axes(job, 1, &y, &x);
    const int32_t filter = job->filter;
    const fastio__method method = fastio__resize_method(&y, &x, filter);
    if (filter == FASTIO_FILTER_AREA || filter == FASTIO_FILTER_LANCZOS ||
        method == FASTIO_EXACT_ROWS_FIRST ||
        fastio__taps_bound(&y, filter) * fastio__taps_bound(&x, filter) > MOST_TAPS)
        return 0;
    const fastio__taps rows = fastio__taps_reach(&y, filter, &stage->arena);
    const fastio__taps columns = fastio__taps_reach(&x, filter, &stage->arena);
    if (stage->arena.failed) return 0;
    *rect = fastio__job_rect(job, 1, &rows, &columns);
    *task = (fastio_gpu_task){.filter = filter,
                              .quick = method == FASTIO_QUICK,
                              .y = axis_of(&y, filter, rows.first, job->flip_y),
                              .x = axis_of(&x, filter, columns.first, job->flip_x)};
    orient(task, *rect, job->image.orientation);
    return 1;
}

static void reserve_planes(fastio_gpu_task *task) {
    fastio_gpu_jpeg *jpeg = &task->jpeg;
    const uint64_t block_each = 64 * (uint64_t)jpeg->rows * (uint64_t)(jpeg->right - jpeg->left);
    reserve(task, fastio__rgb_bytes(jpeg->height, jpeg->width));
    jpeg->luma = reserve(task, block_each * (uint64_t)(jpeg->blocks_x * jpeg->blocks_y));
    if (jpeg->components == 1) return;
    jpeg->blue = reserve(task, block_each);
    jpeg->red = reserve(task, block_each);
}

/* Returns 0 to leave the job to the host, which alone says what is wrong with a damaged file. */
static int stage_source(stage_state *stage, const fastio_image_job *job, fastio_gpu_task *task) {
    const fastio__stager *stager = stager_for(job);
    fastio__rect rect;
    if (!stager || !plan_resize(stage, job, task, &rect)) return 0;
    stage->used = stager->write(&(fastio__staging){&job->image, stage->options, rect, &stage->arena,
                                                   stage->payload, stage->room, &task->jpeg});
    if (!stage->used) return 0;
    if (task->jpeg.components) reserve_planes(task);
    reserve_taps(task, &task->y);
    reserve_taps(task, &task->x);
    return (uint64_t)task->workspace_size <= stage->workspace_limit;
}

static int32_t stage_result(stage_state *stage, fastio_image_job job, fastio_gpu_task *task,
                            fastio_error *error) {
    const int32_t height = job.window_height, width = job.window_width;
    job.dest = stage->payload;
    job.dest_size = stage->used = fastio__rgb_bytes(height, width);
    *task = (fastio_gpu_task){
        .filter = FASTIO_FILTER_NEAREST,
        .y = {height, height, 0, height, .most_taps = 1, .step = 3 * (int64_t)width},
        .x = {width, width, 0, width, .most_taps = 1, .step = 3}};
    reserve_taps(task, &task->y);
    reserve_taps(task, &task->x);
    return fastio_image_run(&job, 1, stage->options, error);
}

static int is_exact_rgb(const fastio_image_options *options) {
    return options && options->channels == 3 && options->dtype == FASTIO_DTYPE_UINT8 &&
           !options->planar && !options->approximate;
}

int32_t fastio_gpu_stage(const fastio_image_job *jobs, size_t count,
                         const fastio_image_options *options, uint64_t workspace_limit,
                         fastio_gpu_task *tasks, uint8_t *payload, uint64_t capacity,
                         uint64_t *used, fastio_error *error) {
    if (!jobs || !tasks || !payload || (uintptr_t)payload % 16 || !used)
        return fastio__fail(error, FASTIO_ERROR_ARGUMENT, "a buffer is missing or misaligned");
    if (!is_exact_rgb(options))
        return fastio__fail(error, FASTIO_ERROR_ARGUMENT, "only exact uint8 RGB can be staged");
    stage_state stage = {options, workspace_limit, .payload = payload};
    int32_t status = FASTIO_OK;
    *used = 0;
    for (size_t i = 0; i < count && !status; i++) {
        fastio__arena_reset(&stage.arena);
        stage.payload = payload + *used;
        stage.room = room_for(&jobs[i]);
        status = fastio__job_check(&jobs[i], 3, error);
        if (!status && stage.room > capacity - *used)
            status = fastio__fail(error, FASTIO_ERROR_CAPACITY, "too little room for a payload");
        if (!status && !stage_source(&stage, &jobs[i], &tasks[i]))
            status = stage_result(&stage, jobs[i], &tasks[i], error);
        if (status) {
            fastio__fail_at(error, status, i);
        } else {
            tasks[i].payload = (const uint8_t *)(uintptr_t)*used;
            *used += aligned(stage.used);
        }
    }
    fastio__arena_free(&stage.arena);
    return status;
}
