/* How an encoding that the GPU's kernels read is cut down to what a rectangle needs. */
#ifndef FASTIO_STAGER_H
#define FASTIO_STAGER_H

#include "fastio_image_gpu.h"
#include "rows.h"

/* One image on its way into a payload. */
typedef struct fastio__staging {
    const fastio_image *image;
    const fastio_image_options *options;
    fastio__rect rect; /* of the image as it is stored */
    fastio__arena *arena;
    uint8_t *payload;
    uint64_t room;
    fastio_gpu_jpeg *jpeg; /* is left as zeros if the payload is pixels */
} fastio__staging;

typedef struct fastio__stager {
    /* The bytes that a job's payload may be expected to take. The job has not been checked. */
    uint64_t (*room)(const fastio_image_job *job);
    /* Writes the payload, and `jpeg` but for the places of its planes. Returns the payload's size,
     * or 0 if the image is not covered, shows damage or does not fit in the room. */
    uint64_t (*write)(const fastio__staging *staging);
} fastio__stager;

static inline uint64_t fastio__rgb_bytes(int32_t height, int32_t width) {
    return 3 * (uint64_t)FASTIO_MAX(height, 0) * (uint64_t)FASTIO_MAX(width, 0);
}

#endif
