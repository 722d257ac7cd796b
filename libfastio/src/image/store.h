/* Writes finished uint8 rows to a job's destination, in its type and layout. */
#ifndef FASTIO_STORE_H
#define FASTIO_STORE_H

#include "kernels.h"

typedef struct fastio__store {
    const fastio__kernels *kernels;
    size_t channels;
    size_t value_size;
    int planar;
    fastio__affine maps[4]; /* one for each plane */
    /* The current job's */
    uint8_t *dest;
    size_t height, width;
    int flip_y;
} fastio__store;

void fastio__store_init(fastio__store *store, const fastio__kernels *kernels,
                        const fastio_image_options *options);

/* Each job's pixels are stored between these two. */
void fastio__store_begin(fastio__store *store, const fastio_image_job *job);
void fastio__store_end(const fastio__store *store);

/* Stores `count` pixels from the start of row `y`: more than one row only without `flip_y`. */
void fastio__store_pixels(const fastio__store *store, size_t y, const uint8_t *pixels,
                          size_t count);

/* Where row `y` goes if it needs no conversion, else NULL. */
static inline uint8_t *fastio__store_direct(const fastio__store *store, size_t y) {
    if (store->planar || store->value_size > 1) return NULL;
    if (store->flip_y) y = store->height - 1 - y;
    return store->dest + y * store->width * store->channels;
}

/* Starts to fetch the memory for row `y`, if there is one. A batch is seldom in cache. */
static inline void fastio__store_expect(const fastio__store *store, size_t y) {
    const uint8_t *row = y < store->height ? fastio__store_direct(store, y) : NULL;
    if (row) fastio__prefetch(row, store->width * store->channels);
}

#endif
