/* Joins each job's source to its resize and its destination. */
#include "error.h"
#include "job.h"
#include "jpeg/jpeg.h"
#include "resize.h"

static const fastio__kernels *kernels_for(int32_t simd) {
#if defined(FASTIO_HAS_AVX2)
    if (simd == FASTIO_SIMD_AVX2) return &fastio__kernels_avx2;
#elif defined(FASTIO_HAS_NEON)
    if (simd == FASTIO_SIMD_NEON) return &fastio__kernels_neon;
#endif
    return simd == FASTIO_SIMD_SCALAR ? &fastio__kernels_scalar : NULL;
}

static const char *options_fault(const fastio_image_options *options) {
    if (!options) return "no options were given";
    if (!kernels_for(options->simd)) return "this build lacks that SIMD level";
    if (options->channels != 1 && options->channels != 3 && options->channels != 4)
        return "an image must have 1, 3 or 4 channels";
    if (options->filter < FASTIO_FILTER_BILINEAR || options->filter > FASTIO_FILTER_AREA)
        return "unknown resize filter";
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

/* Decoding at reduced scale averages squares of pixels. That is close to the real filter only while
 * the filter still has enough of them to blend. */
static int32_t choose_reduction(const fastio_image_job *job, const fastio__jpeg_header *header,
                                const fastio_image_options *options) {
    if (!options->approximate || options->filter > FASTIO_FILTER_BICUBIC) return 1;
    /* Chroma that is subsampled along only one axis stays that much coarser than luma. */
    const int x = header->components[0].blocks_x, y = header->components[0].blocks_y;
    const int64_t least = 2 * FASTIO_MAX(x, y) / FASTIO_MIN(x, y);
    int32_t reduction = 8;
    while (reduction > 1 && (job->crop_height < least * reduction * job->resized_height ||
                             job->crop_width < least * reduction * job->resized_width))
        reduction /= 2;
    return reduction;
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
    const fastio_image *image = &job->image;
    fastio__arena_reset(&run->arena);
    fastio__jpeg_header header;
    int32_t reduction = 1;
    if (image->encoding == FASTIO_ENCODING_JPEG) {
        int32_t status = fastio__jpeg_read_header(image, &header, run->error);
        if (!status)
            status = fastio__jpeg_check_scans(&header, run->options->max_scans, run->error);
        if (status) return status;
        reduction = choose_reduction(job, &header, run->options);
    }

    fastio__axis y, x;
    fastio__job_axes(job, reduction, &y, &x);
    fastio__resize resize;
    fastio__resize_plan(&resize, &y, &x, run->options->filter, &run->arena);
    if (run->arena.failed) return fastio__out_of_memory(run->error);
    const fastio__rect rect = fastio__job_rect(job, reduction, &resize.y, &resize.x);

    fastio__rows rows = {0};
    int32_t status = FASTIO_OK;
    if (image->encoding == FASTIO_ENCODING_JPEG) {
        const fastio__jpeg_request request = {
            &header,   image->index,       (size_t)image->index_size, rect,
            reduction, run->options->simd, run->last_stage,           library_only};
        status = fastio__jpeg_open(request, &rows, &run->arena, run->error);
    } else {
        const size_t channels = run->store.channels;
        rows.stride = (size_t)image->width * channels;
        rows.pixels = image->data + (size_t)rect.top * rows.stride + (size_t)rect.left * channels;
    }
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
    fastio__store_init(&run.store, kernels_for(options->simd), options);
    int32_t status = FASTIO_OK;
    for (size_t i = 0; i < count && !status; i++) {
        status = check_job(&jobs[i], &run.store, error);
        if (!status) status = run_job(&run, &jobs[i], 0);
        if (status == FASTIO_JPEG_DECLINED) status = run_job(&run, &jobs[i], 1);
        if (status) fastio__fail_at(error, status, i);
    }
    fastio__arena_free(&run.arena);
    return status;
}

int32_t fastio_image_run(const fastio_image_job *jobs, size_t count,
                         const fastio_image_options *options, fastio_error *error) {
    return fastio_image_run_until(jobs, count, options, FASTIO_STAGE_RESIZE, error);
}
