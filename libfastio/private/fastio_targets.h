/* Kernels for chains (fastio_chain.h) that pad images, and that move masks.
 * Private: free to change in any release. */
#ifndef FASTIO_TARGETS_H
#define FASTIO_TARGETS_H

#include "fastio_chain.h"

/* Where a picture lies in its frame. It lies wholly inside, and may be empty. */
typedef struct fastio_margins {
    int64_t frame_height, frame_width;
    int64_t top, left, height, width;
} fastio_margins;

/* Stores a uint8 picture with its margins, in the type and layout that the options ask for.
 * The settings are fastio_margins. The constants are fastio_image_options, and then one uint8
 * pixel for the margins. */
FASTIO_API int32_t fastio_margins_kernel(const void *source, void *dest, const void *settings,
                                         const void *constants, const fastio_sheet *sheet,
                                         fastio_error *error);

enum fastio_pick_kind {
    FASTIO_PICK_CROP = 0,   /* from `start` on; what lies outside becomes the fill */
    FASTIO_PICK_RESIZE = 1, /* as FASTIO_FILTER_NEAREST */
    FASTIO_PICK_FLIP = 2
};

/* What a move does to one axis of a mask. Each has two: the rows', and then the columns'. */
typedef struct fastio_pick {
    int64_t kind, old_length, length, start;
} fastio_pick;

/* Takes a mask through any number of moves at once. The settings are the moves. The constants are
 * the fill, which is one value of the mask's type. */
FASTIO_API int32_t fastio_mask_kernel(const void *source, void *dest, const void *settings,
                                      const void *constants, const fastio_sheet *sheet,
                                      fastio_error *error);

/* Turns uint8 labels into integers of 2, 4 or 8 bytes, as the sheet's sizes say. */
FASTIO_API int32_t fastio_widen_kernel(const void *source, void *dest, const void *settings,
                                       const void *constants, const fastio_sheet *sheet,
                                       fastio_error *error);

/* A sample's masks as little-endian uint32 lengths of alternating runs of 0 and 1, which go down
 * each column, and through one mask after another. */
typedef struct fastio_mask_runs {
    int64_t lengths, runs; /* an address, and a count */
    int64_t kept, masks;   /* the address of a byte for each mask, 0 to leave it out, and a count */
    int64_t height, width;
} fastio_mask_runs;

/* Draws the masks that are kept, as fastio_mask_kernel would leave them. It has no source. The
 * settings are fastio_mask_runs, and then at least one move. The constants are the fill and the
 * number 1, as two values of the masks' type. */
FASTIO_API int32_t fastio_mask_runs_kernel(const void *source, void *dest, const void *settings,
                                           const void *constants, const fastio_sheet *sheet,
                                           fastio_error *error);

#endif
