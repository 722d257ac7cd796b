/* Several kernels in one call, each row passing through all of them while it is in the cache.
 * Private: free to change in any release. */
#ifndef FASTIO_CHAIN_H
#define FASTIO_CHAIN_H

#include "fastio.h"

/* What a kernel is told of the sheet that it is to make: a whole row, or one of its planes.
 * Heights and widths are the first two axes of a sheet, and 1 for an axis that it lacks.
 * Compiled Python reads this as an array, so every member is an int64_t. */
typedef struct fastio_sheet {
    int64_t source_size, dest_size, settings_size, constants_size; /* in bytes */
    int64_t height, width, dest_height, dest_width;
    int64_t plane;
} fastio_sheet;

/* Fills `dest`, which is never empty. A kernel that works in place gets it as `source` too.
 * One that returns FASTIO_ERROR_MEMORY need not write to `error`. */
typedef int32_t (*fastio_kernel)(const void *source, void *dest, const void *settings,
                                 const void *constants, const fastio_sheet *sheet,
                                 fastio_error *error);

typedef struct fastio_layout {
    const int64_t *shapes; /* `rank` lengths for each row */
    int64_t rank;
    int64_t item_size;
} fastio_layout;

/* Where rows of these shapes begin, if they lie back to back from `start`, and then where the last
 * one ends: `rows` + 1 numbers. */
FASTIO_API void fastio_lay_out(const int64_t *shapes, size_t rows, size_t rank, uint64_t item_size,
                               uint64_t start, uint64_t *borders);

typedef struct fastio_link {
    fastio_kernel kernel;
    const void *settings; /* `settings_size` bytes for each row */
    int64_t settings_size;
    const void *constants; /* the same for every row */
    int64_t constants_size;
    const void *chosen;   /* a byte for each row, 0 if it skips this link; or NULL */
    int32_t planar;       /* whether the first axis counts planes, which get a call each */
    fastio_layout result; /* without `shapes`, the kernel works in place */
} fastio_link;

typedef struct fastio_chain {
    const int64_t *sources, *dests; /* an address for each row */
    fastio_layout source, dest;
    const fastio_link *links;
    size_t link_count;
} fastio_chain;

/* Takes `count` rows, from `first` on, through the links, and stops at one that fails. The error
 * counts from `first`. A row's source is left alone, unless it lies in its own destination. */
FASTIO_API int32_t fastio_chain_run(const fastio_chain *chain, size_t first, size_t count,
                                    fastio_error *error);

/* A kernel whose settings are a fastio_image_job, and its constants fastio_image_options.
 * It fills in the job's destination, and its pixels if it has none. */
FASTIO_API int32_t fastio_image_kernel(const void *source, void *dest, const void *settings,
                                       const void *constants, const fastio_sheet *sheet,
                                       fastio_error *error);

/* Rounds floats to bfloat16. The result is floats again, or their upper halves, as its size says. */
FASTIO_API int32_t fastio_bfloat16_kernel(const void *source, void *dest, const void *settings,
                                          const void *constants, const fastio_sheet *sheet,
                                          fastio_error *error);

#endif
