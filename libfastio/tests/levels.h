/* The SIMD levels that this CPU runs: for the tests and the fuzzers. */
#ifndef FASTIO_TEST_LEVELS_H
#define FASTIO_TEST_LEVELS_H

#include "fastio_image.h"

/* The best comes first, and the scalar one last. */
typedef struct simd_levels {
    int count;
    int32_t level[3];
} simd_levels;

static inline simd_levels levels_of_cpu(void) {
    const int32_t best = fastio_simd_detect();
    simd_levels levels = {1, {best}};
#ifndef ONLY_THE_BEST_LEVEL
    if (best == FASTIO_SIMD_AVX512) levels.level[levels.count++] = FASTIO_SIMD_AVX2;
#endif
    if (best != FASTIO_SIMD_SCALAR) levels.level[levels.count++] = FASTIO_SIMD_SCALAR;
    return levels;
}

/* How many to compare with the scalar level. If that is the only one, it stands in for them. */
static inline int vector_levels(simd_levels levels) {
    return levels.count > 1 ? levels.count - 1 : 1;
}

/* One of those, by any number. Detection is slow in a virtual machine, so it is done once. */
static inline int32_t some_vector_level(uint32_t choice) {
    static simd_levels levels;
    if (!levels.count) levels = levels_of_cpu();
    return levels.level[choice % (uint32_t)vector_levels(levels)];
}

static inline const char *level_name(int32_t simd) {
    static const char *const names[] = {"scalar", "avx2", "neon", "avx512"};
    return names[simd];
}

#endif
