#include "job.h"

#include "decoders.h"
#include "error.h"

/* Keeps every offset into a row within 32 bits. */
#define MAX_SIDE (1 << 28)

static int inside(int32_t start, int32_t length, int32_t whole) {
    return start >= 0 && length > 0 && whole <= MAX_SIDE && (int64_t)start + length <= whole;
}

static const char *job_fault(const fastio_image_job *job) {
    const fastio_image *image = &job->image;
    if (!fastio__decoder_for(image->encoding)) return "that encoding cannot be decoded here";
    if (!image->data || (image->index_size && !image->index)) return "a buffer is missing";
    if (image->orientation < 1 || image->orientation > 8) return "an orientation must be 1 to 8";
    const int transposed = fastio__turn_of(image->orientation).transposed;
    if (!inside(job->crop_top, job->crop_height, transposed ? image->width : image->height) ||
        !inside(job->crop_left, job->crop_width, transposed ? image->height : image->width))
        return "the crop is empty or leaves the image";
    if (!inside(job->window_top, job->window_height, job->resized_height) ||
        !inside(job->window_left, job->window_width, job->resized_width))
        return "the window is empty or leaves the resized image";
    if (job->filter < FASTIO_FILTER_BILINEAR || job->filter > FASTIO_FILTER_LANCZOS)
        return "unknown resize filter";
    return NULL;
}

int32_t fastio__job_check(const fastio_image_job *job, size_t channels, fastio_error *error) {
    const fastio_image *image = &job->image;
    const char *fault = job_fault(job);
    if (fault) return fastio__fail(error, FASTIO_ERROR_ARGUMENT, "%s", fault);
    if (image->encoding == FASTIO_ENCODING_RAW &&
        image->size < (uint64_t)image->height * (uint64_t)image->width * channels)
        return fastio__fail(error, FASTIO_ERROR_CORRUPT, "too few bytes for a %dx%d image",
                            (int)image->width, (int)image->height);
    return FASTIO_OK;
}

/* The crop along one oriented axis, in the stored image's coordinates. */
typedef struct span {
    int32_t start, end;
    int reversed;
} span;

static span stored_span(int32_t start, int32_t length, int32_t whole, int reversed) {
    if (reversed) start = whole - start - length;
    return (span){start, start + length, reversed};
}

static span rows_of(const fastio_image_job *job) {
    const fastio__turn turn = fastio__turn_of(job->image.orientation);
    const int32_t whole = turn.transposed ? job->image.width : job->image.height;
    return stored_span(job->crop_top, job->crop_height, whole, turn.reverse_y);
}

static span columns_of(const fastio_image_job *job) {
    const fastio__turn turn = fastio__turn_of(job->image.orientation);
    const int32_t whole = turn.transposed ? job->image.height : job->image.width;
    return stored_span(job->crop_left, job->crop_width, whole, turn.reverse_x);
}

static int32_t phase_of(span crop, int32_t reduction) {
    return (crop.reversed ? -crop.end : crop.start) & (reduction - 1);
}

/* Where the pixels that `taps` needs start in the stored, reduced image. */
static int32_t stored_start(span crop, const fastio__taps *taps, int32_t reduction) {
    if (!crop.reversed) return crop.start / reduction + taps->first;
    return (crop.end + reduction - 1) / reduction - taps->first - taps->length;
}

void fastio__job_axes(const fastio_image_job *job, int32_t reduction, fastio__axis *y,
                      fastio__axis *x) {
    *y = (fastio__axis){job->crop_height,   job->resized_height, job->window_top,
                        job->window_height, reduction,           phase_of(rows_of(job), reduction)};
    *x = (fastio__axis){job->crop_width,   job->resized_width, job->window_left,
                        job->window_width, reduction,          phase_of(columns_of(job), reduction)};
}

fastio__rect fastio__job_rect(const fastio_image_job *job, int32_t reduction, const fastio__taps *y,
                              const fastio__taps *x) {
    const int32_t top = stored_start(rows_of(job), y, reduction);
    const int32_t left = stored_start(columns_of(job), x, reduction);
    if (fastio__turn_of(job->image.orientation).transposed)
        return (fastio__rect){left, top, x->length, y->length};
    return (fastio__rect){top, left, y->length, x->length};
}
