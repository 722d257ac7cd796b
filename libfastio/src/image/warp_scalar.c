/* The reference for a warp's inner loops. */
#include "warp.h"

FASTIO_INLINE uint8_t level_of(int32_t value) {
    return (uint8_t)FASTIO_MIN(FASTIO_MAX(value, 0), 255);
}

FASTIO_INLINE int32_t sum_of(const uint8_t *from, size_t gap, const int16_t *weights) {
    return from[0] * weights[0] + from[gap] * weights[1] + from[2 * gap] * weights[2] +
           from[3 * gap] * weights[3];
}

void fastio__warp_walk_scalar(warp_source source, warp_walk walk, uint8_t *out, size_t count) {
    for (; count; count--, walk = warp_next(walk)) {
        const uint8_t *corner = warp_corner(source, walk);
        const int16_t *across = warp_weights(source, walk.x), *down = warp_weights(source, walk.y);
        for (size_t channel = 0; channel < source.channels; channel++) {
            int32_t total = 0;
            for (size_t line = 0; line < 4; line++) {
                const uint8_t *from = corner + line * source.stride + channel;
                total += (sum_of(from, source.channels, across) >> WARP_DROPPED_BITS) * down[line];
            }
            *out++ = level_of(total >> WARP_LAST_SHIFT);
        }
    }
}

void fastio__warp_slide_scalar(const uint8_t *from, size_t gap, const int16_t *weights,
                               uint8_t *out, size_t count) {
    /* `out` cannot overlap a copy, so the compiler may vectorise the loop. */
    const int16_t own[4] = {weights[0], weights[1], weights[2], weights[3]};
    for (size_t i = 0; i < count; i++) {
        out[i] = level_of(sum_of(from + i, gap, own) >> FASTIO_WARP_WEIGHT_BITS);
    }
}
