/* A logarithm that vectorises, and whose bits do not depend on the system's library. */
#ifndef FASTIO_LOGARITHM_H
#define FASTIO_LOGARITHM_H

#include <stdint.h>
#include <string.h>

/* The natural logarithm of a normal, positive number. NaN and infinity give NaN. */
static inline float logarithm(float x) {
    /* x is split into a power of two and a factor from sqrt(1/2) to sqrt(2). */
    const uint32_t one = 0x3F800000, root_of_half = 0x3F3504F3;
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    bits += one - root_of_half;
    const float power = (float)((int32_t)(bits >> 23) - 127);
    bits = (bits & 0x7FFFFF) + root_of_half;
    float factor;
    memcpy(&factor, &bits, sizeof factor);
    /* The factor's logarithm is 2 artanh(s), of whose series five terms fill a float. */
    const float s = (factor - 1) / (factor + 1), z = s * s;
    const float series = 2 + z * (2.0f / 3 + z * (2.0f / 5 + z * (2.0f / 7 + z * (2.0f / 9))));
    return power * 0.69314718f + s * series + x * 0;
}

/* Unlike fmaxf, it keeps a NaN in `value`. */
static inline float at_least(float value, float least) { return value < least ? least : value; }

/* In place, the logarithms of values that are first raised to `least`. */
static inline void take_logarithms(float *values, int64_t count, float least) {
    /* In one loop, a compiler may turn the comparison into a branch around the logarithm. */
    for (int64_t i = 0; i < count; i++) values[i] = at_least(values[i], least);
    for (int64_t i = 0; i < count; i++) values[i] = logarithm(values[i]);
}

#endif
