/* Counter-based random numbers, as in pyfastio's `_base/random.py`. */
#ifndef FASTIO_SPLITMIX_H
#define FASTIO_SPLITMIX_H

#include <stdint.h>

/* Element `counter` of the SplitMix64 sequence that starts at `key`. */
static inline uint64_t hashed(uint64_t key, uint64_t counter) {
    uint64_t bits = counter * 0x9E3779B97F4A7C15u + key;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9u;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBu;
    return bits ^ bits >> 31;
}

#endif
