/* What the resize needs of JPEG. */
#ifndef FASTIO_JPEG_H
#define FASTIO_JPEG_H

#include "checkpoints.h"

typedef struct fastio__jpeg_request {
    const fastio__jpeg_header *header;
    fastio__checkpoints checkpoints;
    fastio__rect rect; /* in the reduced image */
    int32_t reduction; /* 1, 2, 4 or 8 */
    int32_t simd;
    int32_t last_stage;
} fastio__jpeg_request;

/* Parses a job's file, and checks it against the size that the job states. */
int32_t fastio__jpeg_read_header(const fastio_image *image, fastio__jpeg_header *header,
                                 fastio_error *error);

int32_t fastio__jpeg_check_size(const fastio__jpeg_header *header, const fastio_image *image,
                                fastio_error *error);

/* By how much the job lets the image be reduced as it is decoded: 1, 2, 4 or 8. */
int32_t fastio__jpeg_reduction(const fastio_image_job *job, const fastio__jpeg_header *header,
                               const fastio_image_options *options);

extern const fastio__decoder fastio__jpeg_decoder;

#endif
