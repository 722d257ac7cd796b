/* The entry points, and the choice between the two decoders. */
#include "jpeg.h"

#include "decoder.h"
#include "ending.h"
#include "error.h"
#include "index.h"
#include "library.h"

int32_t fastio_image_probe(fastio_image *images, size_t count, fastio_error *error) {
    if (count && !images) return fastio__fail(error, FASTIO_ERROR_ARGUMENT, "no images were given");
    for (size_t i = 0; i < count; i++) {
        fastio_image *image = &images[i];
        image->encoding = FASTIO_ENCODING_OTHER;
        if (!image->data || !fastio__is_jpeg(image->data, (size_t)image->size)) continue;
        fastio__jpeg_header header;
        int32_t status = fastio__jpeg_parse(image->data, (size_t)image->size, &header, error);
        if (status) return fastio__fail_at(error, status, i);
        image->encoding = FASTIO_ENCODING_JPEG;
        image->height = header.height;
        image->width = header.width;
        image->orientation = header.orientation;
    }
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
    if (status == FASTIO_JPEG_DECLINED) status = fastio__library_check(&header, &arena, error);
    fastio__arena_free(&arena);
    return status;
}

int32_t fastio__jpeg_read_header(const fastio_image *image, fastio__jpeg_header *header,
                                 fastio_error *error) {
    int32_t status = fastio__jpeg_parse(image->data, (size_t)image->size, header, error);
    if (status || (header->height == image->height && header->width == image->width)) return status;
    return fastio__fail(error, FASTIO_ERROR_CORRUPT, "the JPEG is %dx%d, not %dx%d as recorded",
                        (int)header->width, (int)header->height, (int)image->width,
                        (int)image->height);
}

int32_t fastio__jpeg_open(fastio__jpeg_request request, fastio__rows *rows, fastio__arena *arena,
                          fastio_error *error) {
    const fastio__jpeg_header *header = request.header;
    if (request.index_size && request.index[0] != FASTIO_INDEX_VERSION) request.index_size = 0;
    /* Only a whole file is given an index. */
    int32_t status =
        request.index_size ? FASTIO_OK : fastio__jpeg_check_ending(header, arena, error);
    if (status) return status;
    status = FASTIO_JPEG_DECLINED;
    if (!request.library_only &&
        (request.index_size || header->size - header->scan >= FASTIO_LEAST_SCAN_BYTES))
        status = fastio__decoder_open(&request, rows, arena, error);
    if (status != FASTIO_JPEG_DECLINED) return status;
    return fastio__library_open(header, request.rect, request.reduction, rows, arena, error);
}
