/* The seam between a job and the encoding of its image. Each encoding has a folder that defines one
 * fastio__decoder, and a line in decoders.c. */
#ifndef FASTIO_DECODERS_H
#define FASTIO_DECODERS_H

#include "fastio_image.h"
#include "rows.h"
#include "stager.h"

/* An internal status: the data is unusual, and the format's library must decode or judge it. */
#define FASTIO_DECLINED (-1)

/* One job's image while it is being decoded. */
typedef struct fastio__decoding {
    const fastio_image_job *job;
    const fastio_image_options *options;
    int32_t last_stage;
    int library_only; /* This is the second try, after the first one was declined. */
    fastio__arena *arena;
    fastio_error *error;
    void *header;      /* what `begin` leaves for `open` */
    int32_t reduction; /* 1, unless `begin` chooses to decode at 1/2, 1/4 or 1/8 of the size */
} fastio__decoding;

typedef struct fastio__decoder {
    /* If the bytes are of this encoding, sets the image's encoding, size and orientation, or fails.
     * Otherwise it leaves the image alone. It is NULL where the bytes cannot tell. */
    int32_t (*probe)(fastio_image *image, fastio_error *error);
    /* Checks the image against what the job says of it, before memory is taken for its size. */
    int32_t (*begin)(fastio__decoding *decoding);
    /* Makes `rows` give a rectangle of the stored, reduced image. The caller calls `rows->close`,
     * if it is set, even after a failure. */
    int32_t (*open)(const fastio__decoding *decoding, fastio__rect rect, fastio__rows *rows);
    /* NULL if the GPU's kernels do not read the encoding, and are sent the decoded result. */
    const fastio__stager *stager;
} fastio__decoder;

/* NULL if this build does not decode the encoding. */
const fastio__decoder *fastio__decoder_for(int32_t encoding);

/* Records what a probe has found. */
static inline void fastio__describe(fastio_image *image, int32_t encoding, int32_t height,
                                    int32_t width, int32_t orientation) {
    image->encoding = encoding;
    image->height = height;
    image->width = width;
    image->orientation = orientation;
}

/* Fails a job whose file only the caller's own decoder can decode or judge. */
int32_t fastio__leave_to_caller(fastio_error *error);

#endif
