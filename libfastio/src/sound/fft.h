/* Fourier transforms of several signals side by side, so that plain loops fill SIMD registers. */
#ifndef FASTIO_FFT_H
#define FASTIO_FFT_H

#include <stddef.h>
#include <stdint.h>

enum { LANES = 8 };

/* GCC would unroll such a loop before it vectorises, and then often fail to. */
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 8
#define EACH_LANE(i) _Pragma("GCC unroll 1") for (int i = 0; i < LANES; i++)
#else
#define EACH_LANE(i) for (int i = 0; i < LANES; i++)
#endif

/* One complex number of each signal. */
typedef struct float_lanes {
    float re[LANES], im[LANES];
} float_lanes;

typedef struct double_lanes {
    double re[LANES], im[LANES];
} double_lanes;

/* Writes the squared magnitudes of real signals of any `size`, as (size / 2 + 1) x LANES floats.
 *
 * Of an odd size, `data` has a sample in each real part. Of an even size, it has size / 2 numbers,
 * whose parts are the samples in turn, halved. `spare` is as large, and both are overwritten.
 * Pair i of `roots` is the cosine and sine of -2 pi i / size.
 * Every level of `simd` runs the same source, and gives the same bits. */
void fastio__float_powers(float_lanes *data, float_lanes *spare, size_t size, const float *roots,
                          int32_t simd, float *powers);
void fastio__double_powers(double_lanes *data, double_lanes *spare, size_t size,
                           const double *roots, int32_t simd, float *powers);

/* The first address in `memory` at which lanes do not straddle lines of the cache. */
enum { LANES_ALIGNMENT = 64 };
static inline void *aligned_for_lanes(char *memory) {
    return memory + (LANES_ALIGNMENT - (uintptr_t)memory % LANES_ALIGNMENT);
}

#endif
