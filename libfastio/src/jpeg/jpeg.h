/* What the resize needs of JPEG. */
#ifndef FASTIO_JPEG_H
#define FASTIO_JPEG_H

#include "fastio_image.h"
#include "header.h"
#include "image/rows.h"

/* With less entropy-coded data than this, our decoder's larger tables are not worth building. */
#define FASTIO_LEAST_SCAN_BYTES 1024

typedef struct fastio__jpeg_request {
    const fastio__jpeg_header *header;
    const uint8_t *index;
    size_t index_size;
    fastio__rect rect; /* in the reduced image */
    int32_t reduction; /* 1, 2, 4 or 8 */
    int32_t simd;
    int32_t last_stage;
    int library_only;
} fastio__jpeg_request;

/* Parses a job's file, and checks it against the size that the job states. */
int32_t fastio__jpeg_read_header(const fastio_image *image, fastio__jpeg_header *header,
                                 fastio_error *error);

/* Makes `rows` decode the rectangle as RGB. The caller calls `rows->close`, if it is set, even
 * after a failure. If a row is declined, the caller starts again with `library_only`. */
int32_t fastio__jpeg_open(fastio__jpeg_request request, fastio__rows *rows, fastio__arena *arena,
                          fastio_error *error);

#endif
