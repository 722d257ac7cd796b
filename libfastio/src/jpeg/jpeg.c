/* The entry points, and the choice between the two decoders. */
#include "jpeg.h"

#include "decoder.h"
#include "ending.h"
#include "error.h"
#include "index.h"
#include "library.h"
#include "segments.h"

static int32_t probe(fastio_image *image, fastio_error *error) {
    if (!fastio__is_jpeg(image->data, (size_t)image->size)) return FASTIO_OK;
    fastio__jpeg_header header;
    int32_t status = fastio__jpeg_parse(image->data, (size_t)image->size, &header, error);
    if (status) return status;
    image->encoding = FASTIO_ENCODING_JPEG;
    image->height = header.height;
    image->width = header.width;
    image->orientation = header.orientation;
    return FASTIO_OK;
}

int32_t fastio_jpeg_index(const uint8_t *data, size_t size, int32_t max_scans, uint8_t *index,
                          size_t capacity, size_t *index_size, fastio_error *error) {
    if (!data || !index_size || (capacity && !index))
        return fastio__fail(error, FASTIO_ERROR_ARGUMENT, "a buffer is missing");
    *index_size = 0;
    const size_t budget = fastio__index_budget(size);
    if (capacity < budget)
        return fastio__fail(error, FASTIO_ERROR_CAPACITY, "too little room for a JPEG's index");
    fastio__jpeg_header header;
    int32_t status = fastio__jpeg_parse(data, size, &header, error);
    if (!status) status = fastio__jpeg_check_scans(&header, max_scans, error);
    if (status) return status;
    fastio__arena arena = {0};
    fastio__frame frame;
    status = fastio__jpeg_check_ending(&header, &arena, error);
    if (!status) status = fastio__frame_make(&frame, &header, &arena, error);
    if (!status) status = fastio__index_write(&frame, budget, index, index_size, &arena, error);
    if (status == FASTIO_DECLINED) status = fastio__library_check(&header, &arena, error);
    fastio__arena_free(&arena);
    return status;
}

int32_t fastio__jpeg_read_header(const fastio_image *image, fastio__jpeg_header *header,
                                 fastio_error *error) {
    int32_t status = fastio__jpeg_parse(image->data, (size_t)image->size, header, error);
    return status ? status : fastio__jpeg_check_size(header, image, error);
}

int32_t fastio__jpeg_check_size(const fastio__jpeg_header *header, const fastio_image *image,
                                fastio_error *error) {
    if (header->height == image->height && header->width == image->width) return FASTIO_OK;
    return fastio__fail(error, FASTIO_ERROR_CORRUPT, "the JPEG is %dx%d, not %dx%d as recorded",
                        (int)header->width, (int)header->height, (int)image->width,
                        (int)image->height);
}

/* Decoding at reduced scale averages squares of pixels. That is close to the real filter only while
 * the filter still has enough of them to blend. */
int32_t fastio__jpeg_reduction(const fastio_image_job *job, const fastio__jpeg_header *header,
                               const fastio_image_options *options) {
    if (!options->approximate || job->filter == FASTIO_FILTER_NEAREST ||
        job->filter == FASTIO_FILTER_AREA)
        return 1;
    /* Chroma that is subsampled along only one axis stays that much coarser than luma. */
    const int x = header->components[0].blocks_x, y = header->components[0].blocks_y;
    const int64_t least = 2 * FASTIO_MAX(x, y) / FASTIO_MIN(x, y);
    int32_t reduction = 8;
    while (reduction > 1 && (job->crop_height < least * reduction * job->resized_height ||
                             job->crop_width < least * reduction * job->resized_width))
        reduction /= 2;
    return reduction;
}

static int32_t begin(fastio__decoding *decoding) {
    const fastio_image_options *options = decoding->options;
    fastio_error *error = decoding->error;
    if (options->channels != 3)
        return fastio__fail(error, FASTIO_ERROR_ARGUMENT, "a JPEG decodes to 3 channels");
    fastio__jpeg_header *header = fastio__allocate(decoding->arena, 1, sizeof *header);
    if (!header) return fastio__out_of_memory(error);
    int32_t status = fastio__jpeg_read_header(&decoding->job->image, header, error);
    if (!status) status = fastio__jpeg_check_scans(header, options->max_scans, error);
    if (status) return status;
    decoding->header = header;
    decoding->reduction = fastio__jpeg_reduction(decoding->job, header, options);
    return FASTIO_OK;
}

static int32_t open_rows(const fastio__decoding *decoding, fastio__rect rect, fastio__rows *rows) {
    const fastio_image *image = &decoding->job->image;
    const fastio__jpeg_header *header = decoding->header;
    fastio__arena *arena = decoding->arena;
    fastio_error *error = decoding->error;
    fastio__checkpoints known;
    const int is_ours =
        !fastio__checkpoints_look_up(&known, image, header, decoding->options, arena);
    const fastio__jpeg_request request = {
        header, known, rect, decoding->reduction, decoding->options->simd, decoding->last_stage};
    int32_t status = known.index ? FASTIO_OK : fastio__jpeg_check_ending(header, arena, error);
    if (status) return status;
    status = FASTIO_DECLINED;
    if (is_ours && !decoding->library_only)
        status = fastio__decoder_open(&request, rows, arena, error);
    if (status != FASTIO_DECLINED) return status;
    return fastio__library_open(header, rect, request.reduction, rows, arena, error);
}

const fastio__decoder fastio__jpeg_decoder = {probe, begin, open_rows, &fastio__jpeg_stager};
