/* Joins each job's source to its resize and its destination. */
#include "decoders.h"
#include "error.h"
#include "job.h"
#include "resize.h"

const fastio__kernels *fastio__kernels_for(int32_t simd) {
#if defined(FASTIO_HAS_AVX2)
    if (simd == FASTIO_SIMD_AVX2) return &fastio__kernels_avx2;
    if (simd == FASTIO_SIMD_AVX512) return &fastio__kernels_avx512;
#elif defined(FASTIO_HAS_NEON)
    if (simd == FASTIO_SIMD_NEON) return &fastio__kernels_neon;
#endif
    return simd == FASTIO_SIMD_SCALAR ? &fastio__kernels_scalar : NULL;
}

static const char *options_fault(const fastio_image_options *options) {
    if (!options) return "no options were given";
    if (!fastio__kernels_for(options->simd)) return "this build lacks that SIMD level";
    if (options->channels != 1 && options->channels != 3 && options->channels != 4)
        return "an image must have 1, 3 or 4 channels";
    if (options->samples != FASTIO_SAMPLES_COLOURS &&
        !(options->samples == FASTIO_SAMPLES_LABELS && options->channels == 1) &&
        !(options->samples == FASTIO_SAMPLES_DEEP && options->channels == 4))
        return "those samples do not fit the channels";
    if (options->dtype < FASTIO_DTYPE_UINT8 || options->dtype > FASTIO_DTYPE_FLOAT16)
        return "unknown output type";
    return NULL;
}

static int32_t check_job(const fastio_image_job *job, const fastio__store *store,
                         fastio_error *error) {
    if (!job->dest) return fastio__fail(error, FASTIO_ERROR_ARGUMENT, "a buffer is missing");
    int32_t status = fastio__job_check(job, store->channels, error);
    if (status) return status;
    uint64_t area = (uint64_t)job->window_height * (uint64_t)job->window_width;
    if (job->dest_size < area * store->channels * store->value_size)
        return fastio__fail(error, FASTIO_ERROR_CAPACITY, "the destination is too small");
    return FASTIO_OK;
}

typedef struct runner {
    const fastio_image_options *options;
    int32_t last_stage;
    fastio__store store;
    fastio__arena arena;
    fastio_error *error;
} runner;

static int32_t deliver(runner *run, const fastio_image_job *job, const fastio__resize *resize,
                       fastio__rows *rows, fastio__rect rect) {
    fastio__store *store = &run->store;
    if (run->last_stage < FASTIO_STAGE_RESIZE)
        return fastio__rows_drain(rows, rect.height, &run->arena, run->error);
    fastio__rows oriented;
    if (job->image.orientation != 1) {
        const fastio__turn turn = fastio__turn_of(job->image.orientation);
        int32_t status = fastio__rows_orient(rows, rect, store->channels, turn, store->kernels,
                                             &oriented, &run->arena, run->error);
        if (status) return status;
        rows = &oriented;
    }
    fastio__store_begin(store, job);
    int32_t status = fastio__resize_run(resize, rows, job->flip_x, store, &run->arena, run->error);
    fastio__store_end(store);
    return status;
}

static int32_t run_job(runner *run, const fastio_image_job *job, int library_only) {
    fastio__arena_reset(&run->arena);
    const fastio__decoder *decoder = fastio__decoder_for(job->image.encoding);
    fastio__decoding decoding = {job,         run->options, run->last_stage, library_only,
                                 &run->arena, run->error,   .reduction = 1};
    int32_t status = decoder->begin(&decoding);
    if (status) return status;

    fastio__axis y, x;
    fastio__job_axes(job, decoding.reduction, &y, &x);
    fastio__resize resize;
    fastio__resize_plan(&resize, &y, &x, job->filter, &run->arena);
    if (run->arena.failed) return fastio__out_of_memory(run->error);
    const fastio__rect rect = fastio__job_rect(job, decoding.reduction, &resize.y, &resize.x);

    fastio__rows rows = {0};
    status = decoder->open(&decoding, rect, &rows);
    if (!status) status = deliver(run, job, &resize, &rows, rect);
    if (rows.close) rows.close(rows.decoder);
    return status;
}

int32_t fastio_image_run_until(const fastio_image_job *jobs, size_t count,
                               const fastio_image_options *options, int32_t last_stage,
                               fastio_error *error) {
    const char *fault = count && !jobs ? "no jobs were given" : options_fault(options);
    if (fault) return fastio__fail(error, FASTIO_ERROR_ARGUMENT, "%s", fault);
    runner run = {options, last_stage, .error = error};
    fastio__store_init(&run.store, fastio__kernels_for(options->simd), options);
    int32_t status = FASTIO_OK;
    for (size_t i = 0; i < count && !status; i++) {
        status = check_job(&jobs[i], &run.store, error);
        if (!status) status = run_job(&run, &jobs[i], 0);
        if (status == FASTIO_DECLINED) status = run_job(&run, &jobs[i], 1);
        if (status) fastio__fail_at(error, status, i);
    }
    fastio__arena_free(&run.arena);
    return status;
}

int32_t fastio_image_run(const fastio_image_job *jobs, size_t count,
                         const fastio_image_options *options, fastio_error *error) {
    return fastio_image_run_until(jobs, count, options, FASTIO_STAGE_RESIZE, error);
}
