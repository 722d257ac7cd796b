#include "strips.h"

int fastio__strip_scalar(fastio__strip strip) {
    const int size = strip.block_size;
    fastio__idct *idct = fastio__idct_for(&fastio__jpeg_kernels_scalar, size);
    int16_t quantiser[64];
    for (int slot = 0; slot < 64; slot++)
        quantiser[fastio__slot_of[fastio__slot_place(slot)]] = strip.quantiser[slot];
    for (; strip.count > 0; strip.count--, strip.out += FASTIO_GROUP_WIDTH * size) {
        fastio__group group;
        strip.groups = fastio__group_read(strip.groups, strip.end, size, &group);
        if (!strip.groups) return 0;
        for (size_t row = 0; row < FASTIO_GROUP_HEIGHT; row++)
            idct(&(fastio__block_row){(int16_t *)&group + 64 * FASTIO_GROUP_WIDTH * row,
                                      FASTIO_GROUP_WIDTH, 64, quantiser,
                                      strip.out + row * (size_t)size * strip.stride, (size_t)size,
                                      strip.stride});
    }
    return 1;
}
