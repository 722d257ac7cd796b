/* Stands in for src/image/simd.c. */
#include <stdlib.h>

#include "fastio_image.h"

enum { SKIPPED = 77 };

int32_t fastio_simd_detect(void) {
    if (!__builtin_cpu_supports("avx2")) exit(SKIPPED);
    return FASTIO_SIMD_AVX512;
}
