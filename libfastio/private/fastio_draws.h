/* Operations' random numbers. Private: free to change in any release, but its values are not. */
#ifndef FASTIO_DRAWS_H
#define FASTIO_DRAWS_H

#include "fastio.h"

/* Draws `first` to `first + count - 1` of a stream, as count x rows numbers in [0, 1). */
FASTIO_API void fastio_draw_uniforms(uint64_t stream, const uint64_t *positions, size_t rows,
                                     uint64_t first, size_t count, double *out);

/* How torchvision tries for a rectangle of random area and shape. */
typedef struct fastio_rectangle_rule {
    double least_area, most_area; /* as shares of the picture's */
    double least_log_ratio, most_log_ratio;
    double fixed_ratio; /* what stands for the exponential if those two are equal */
    int32_t attempts;
    /* As RandomErasing: the ratio is height over width, and a side may be empty but not whole.
     * Otherwise as RandomResizedCrop, for which it is all the other way round. */
    int32_t erasing;
    int32_t first_draw; /* each attempt takes two from here on; draws 0 and 1 give the place */
} fastio_rectangle_rule;

/* `boxes` is 4 x rows: tops, lefts, heights and widths. It comes with the pictures' heights and
 * widths, and gets the first rectangle that fits each, or an empty one. */
FASTIO_API void fastio_draw_rectangles(uint64_t stream, const uint64_t *positions, size_t rows,
                                       const fastio_rectangle_rule *rule, int64_t *boxes);

#endif
