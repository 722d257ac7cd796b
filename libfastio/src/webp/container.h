/* The chunks of a WebP file. */
#ifndef FASTIO_WEBP_CONTAINER_H
#define FASTIO_WEBP_CONTAINER_H

#include <stddef.h>
#include <stdint.h>

typedef struct fastio__webp {
    int32_t height, width, orientation;
    int has_alpha, lossy;
    /* The chunks that hold the picture, and no more: libwebp would take what follows them for the
     * rest of a picture that is cut short. */
    const uint8_t *frame;
    size_t frame_size;
} fastio__webp;

/* Whether these bytes are one still picture, wrapped as the standard asks. All that is left to
 * check is the coded data. */
int fastio__webp_parse(const uint8_t *data, size_t size, fastio__webp *webp);

#endif
