/* A warp's inner loops in AVX2. */
#include "warp.h"

#ifdef FASTIO_HAS_AVX2
#include "avx2.h"

/* Two pixels' worth of anything, with one pixel in each half of a vector. */
typedef struct pairs {
    __m256i first, second; /* for taps 0 and 1, and for taps 2 and 3 */
} pairs;

/* The shuffles that put each channel's neighbouring taps side by side, as 16-bit numbers. */
FASTIO_AVX2 FASTIO_INLINE pairs tap_orders(size_t channels) {
    const __m256i own = _mm256_setr_epi16(0, 0, 1, 1, 2, 2, 3, 3, 0, 0, 1, 1, 2, 2, 3, 3);
    const int zeroed = 0x8000, gap = (int)channels;
    return (pairs){_mm256_add_epi16(own, pair_of(zeroed, zeroed + gap)),
                   _mm256_add_epi16(own, pair_of(zeroed + 2 * gap, zeroed + 3 * gap))};
}

FASTIO_AVX2 FASTIO_INLINE pairs weights_of(warp_source source, int64_t low, int64_t high) {
    const __m128i a = load8(warp_weights(source, low)), b = load8(warp_weights(source, high));
    const __m256i both =
        _mm256_blend_epi32(_mm256_castsi128_si256(a), _mm256_broadcastq_epi64(b), 0xF0);
    return (pairs){_mm256_shuffle_epi32(both, 0x00), _mm256_shuffle_epi32(both, 0x55)};
}

FASTIO_AVX2 FASTIO_INLINE __m256i weighted(__m256i first, __m256i second, pairs weights) {
    return _mm256_add_epi32(_mm256_madd_epi16(first, weights.first),
                            _mm256_madd_epi16(second, weights.second));
}

FASTIO_AVX2 FASTIO_INLINE __m256i side_by_side(__m256i upper, __m256i lower) {
    return _mm256_blend_epi16(_mm256_srai_epi32(upper, WARP_DROPPED_BITS),
                              _mm256_slli_epi32(lower, 16 - WARP_DROPPED_BITS), 0xAA);
}

/* The channels of the pixels at two places, as 32-bit numbers. */
FASTIO_AVX2 FASTIO_INLINE __m256i two_pixels(warp_source source, warp_walk low, warp_walk high,
                                             pairs orders) {
    const uint8_t *a = warp_corner(source, low), *b = warp_corner(source, high);
    const pairs across = weights_of(source, low.x, high.x);
    __m256i sums[4];
    for (size_t line = 0; line < 4; line++) {
        const __m256i taps = load_halves(a + line * source.stride, b + line * source.stride);
        sums[line] = weighted(_mm256_shuffle_epi8(taps, orders.first),
                              _mm256_shuffle_epi8(taps, orders.second), across);
    }
    const __m256i total = weighted(side_by_side(sums[0], sums[1]), side_by_side(sums[2], sums[3]),
                                   weights_of(source, low.y, high.y));
    return _mm256_srai_epi32(total, WARP_LAST_SHIFT);
}

FASTIO_AVX2 FASTIO_INLINE void walk_with(warp_source source, size_t channels, warp_walk walk,
                                         uint8_t *out, size_t count) {
    source.channels = channels;
    const pairs orders = tap_orders(channels);
    /* Each pixel is stored as four bytes, of which the next pixels overwrite the excess. */
    for (; count * channels >= channels + 4; count -= 2, out += 2 * channels) {
        const warp_walk next = warp_next(walk);
        __m256i levels = two_pixels(source, walk, next, orders);
        levels = _mm256_packs_epi32(levels, levels);
        levels = _mm256_packus_epi16(levels, levels);
        const int32_t low = _mm256_extract_epi32(levels, 0), high = _mm256_extract_epi32(levels, 4);
        memcpy(out, &low, 4);
        memcpy(out + channels, &high, 4);
        walk = warp_next(next);
    }
    fastio__warp_walk_scalar(source, walk, out, count);
}

FASTIO_AVX2 void fastio__warp_walk_avx2(warp_source source, warp_walk walk, uint8_t *out,
                                        size_t count) {
    if (source.channels == 3) {
        walk_with(source, 3, walk, out, count);
    } else if (source.channels <= 4) {
        walk_with(source, source.channels, walk, out, count);
    } else {
        fastio__warp_walk_scalar(source, walk, out, count);
    }
}

/* Sixteen sums, from bytes that alternate between two taps. */
FASTIO_AVX2 FASTIO_INLINE __m256i slid(__m256i first, __m256i second, pairs weights) {
    const __m256i zero = _mm256_setzero_si256();
    const __m256i low = weighted(_mm256_unpacklo_epi8(first, zero),
                                 _mm256_unpacklo_epi8(second, zero), weights);
    const __m256i high = weighted(_mm256_unpackhi_epi8(first, zero),
                                  _mm256_unpackhi_epi8(second, zero), weights);
    return _mm256_packs_epi32(_mm256_srai_epi32(low, FASTIO_WARP_WEIGHT_BITS),
                              _mm256_srai_epi32(high, FASTIO_WARP_WEIGHT_BITS));
}

FASTIO_AVX2 void fastio__warp_slide_avx2(const uint8_t *from, size_t gap, const int16_t *weights,
                                         uint8_t *out, size_t count) {
    if (count < 32) {
        fastio__warp_slide_scalar(from, gap, weights, out, count);
        return;
    }
    const pairs both = {pair_of(weights[0], weights[1]), pair_of(weights[2], weights[3])};
    for (size_t start = 0; start < count; start += 32) {
        const size_t i = FASTIO_MIN(start, count - 32);
        const __m256i a = load32(from + i), b = load32(from + i + gap);
        const __m256i c = load32(from + i + 2 * gap), d = load32(from + i + 3 * gap);
        const __m256i low = slid(_mm256_unpacklo_epi8(a, b), _mm256_unpacklo_epi8(c, d), both);
        const __m256i high = slid(_mm256_unpackhi_epi8(a, b), _mm256_unpackhi_epi8(c, d), both);
        store32(out + i, _mm256_packus_epi16(low, high));
    }
}
#endif
