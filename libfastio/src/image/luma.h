#ifndef FASTIO_LUMA_H
#define FASTIO_LUMA_H

#include <stdint.h>

/* The grey level of a colour: ITU-R 601, with Pillow's rounding. */
static inline uint8_t fastio__luma(uint32_t red, uint32_t green, uint32_t blue) {
    return (uint8_t)((19595 * red + 38470 * green + 7471 * blue + 0x8000) >> 16);
}

#endif
