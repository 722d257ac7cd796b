/* A Feistel network over the smallest power of two that holds the range. */
#include "fastio_order.h"
#include "splitmix.h"

enum { ROUNDS = 6, AT_ONCE = 256 };

/* Round by round, since one value's rounds would each wait for the one before. */
static void encipher(uint64_t *values, size_t count, int bits, uint64_t key) {
    int low = bits / 2, high = bits - low;
    uint64_t low_mask = ((uint64_t)1 << low) - 1;
    for (uint64_t round = 1; round <= ROUNDS; round += 2) {
        uint64_t high_key = hashed(key, round), low_key = hashed(key, round + 1);
        for (size_t i = 0; i < count; i++) {
            values[i] ^= hashed(high_key, values[i] & low_mask) >> (64 - high) << low;
        }
        for (size_t i = 0; i < count; i++) {
            values[i] ^= hashed(low_key, values[i] >> low) >> (64 - low);
        }
    }
}

void fastio_permute(uint64_t *values, size_t count, uint64_t length, uint64_t key) {
    int bits = 2;
    while (bits < 63 && (length - 1) >> bits) bits++;
    for (size_t first = 0; first < count; first += AT_ONCE) {
        uint64_t walking[AT_ONCE];
        size_t places[AT_ONCE], left = 0;
        for (size_t i = first; i < count && i - first < AT_ONCE; i++) {
            if (values[i] >= length) continue; /* its cycle might never enter the range */
            walking[left] = values[i];
            places[left++] = i;
        }
        /* Cycle walking: a value beyond the range goes through the network again. */
        while (left) {
            encipher(walking, left, bits, key);
            size_t beyond = 0;
            for (size_t i = 0; i < left; i++) {
                values[places[i]] = walking[beyond] = walking[i];
                places[beyond] = places[i];
                beyond += walking[beyond] >= length;
            }
            left = beyond;
        }
    }
}
