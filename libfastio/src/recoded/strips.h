/* From groups to samples. strips_scalar.c defines the results, for any bytes at all. */
#ifndef FASTIO_RECODED_STRIPS_H
#define FASTIO_RECODED_STRIPS_H

#include "group.h"
#include "jpeg/blocks.h"

/* Groups that lie side by side in a component. */
typedef struct fastio__strip {
    const uint8_t *groups, *end; /* the first group, which is not beyond where the padding starts */
    int32_t count;
    int block_size;           /* samples along a block's side: 8 unless reduced */
    const int16_t *quantiser; /* by slot */
    uint8_t *out;
    size_t stride;
} fastio__strip;

/* Unpacks, dequantises and transforms the groups. Returns 0 if one is damaged. The writer has seen
 * to it that no block reaches FASTIO_IDCT_LIMIT. */
typedef int fastio__strip_decoder(fastio__strip strip);

/* The scalar one takes every block size, and the next three only 8. */
fastio__strip_decoder fastio__strip_scalar;
fastio__strip_decoder fastio__strip_avx512, fastio__strip_avx2, fastio__strip_neon;
fastio__strip_decoder fastio__reduced_strip_avx2;

#endif
