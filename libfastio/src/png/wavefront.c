#include "wavefront.h"

#include "lanes.h"
#include "unfilter.h"

#ifdef FASTIO_VECTORS

enum { LANES = FASTIO_WAVEFRONT_ROWS };

FASTIO_VECTORS FASTIO_INLINE void shuffle(const lanes *in, lanes *out) {
    for (int i = 0; i < LANES / 2; i++) {
        out[2 * i] = lanes_zip_low(in[i], in[i + LANES / 2]);
        out[2 * i + 1] = lanes_zip_high(in[i], in[i + LANES / 2]);
    }
}

/* Four perfect shuffles transpose a square of 16. */
FASTIO_VECTORS FASTIO_INLINE void transpose(const lanes *in, lanes *out) {
    lanes one[LANES], other[LANES];
    shuffle(in, one);
    shuffle(one, other);
    shuffle(other, one);
    shuffle(one, out);
}

/* Whether 2 * a <= b. */
FASTIO_VECTORS FASTIO_INLINE lanes is_at_most_half(lanes a, lanes b) {
    return lanes_equal(lanes_min(a, lanes_excess(b, a)), a);
}

/* Paeth's predictor in eight bits. It is the corner if that lies in the middle third between the
 * other two, and otherwise the one that is further from the corner. */
FASTIO_VECTORS FASTIO_INLINE lanes paeth(lanes left, lanes up, lanes corner) {
    const lanes low = lanes_min(left, up), high = lanes_max(left, up);
    const lanes over_low = lanes_excess(corner, low), under_high = lanes_excess(high, corner);
    const lanes unless_high = lanes_choose(is_at_most_half(under_high, over_low), low, corner);
    return lanes_choose(is_at_most_half(over_low, under_high), high, unless_high);
}

FASTIO_VECTORS void fastio__wavefront(const uint8_t *filters, const uint8_t *above, size_t pixel,
                                      uint8_t *band, size_t stride) {
    /* With zeros for the neighbours that they ignore, None, Sub and Up are cases of Paeth. */
    const lanes filter = lanes_load(filters), zero = lanes_all(0);
    const lanes is_average = lanes_equal(filter, lanes_all(FASTIO_PNG_AVERAGE));
    const lanes sees_corner = lanes_equal(filter, lanes_all(FASTIO_PNG_PAETH));
    const lanes sees_left = lanes_max(sees_corner, lanes_equal(filter, lanes_all(FASTIO_PNG_SUB)));
    const lanes sees_up = lanes_max(sees_corner, lanes_equal(filter, lanes_all(FASTIO_PNG_UP)));

    /* The last 16 steps' results, and the bytes that were above them. */
    lanes done[LANES], ups[LANES];
    for (int i = 0; i < LANES; i++) done[i] = ups[i] = zero;
    for (size_t x = 0; x < stride; x += LANES) {
        lanes rows[LANES], columns[LANES];
        for (size_t i = 0; i < LANES; i++) rows[i] = lanes_load(band + i * stride + x);
        transpose(rows, columns);
        for (size_t i = 0; i < LANES; i++) {
            const lanes left = done[(i - pixel) % LANES], corner = ups[(i - pixel) % LANES];
            const lanes up = ups[i] = lanes_push(left, above[x + i]);
            const lanes guess = paeth(lanes_and(left, sees_left), lanes_and(up, sees_up),
                                      lanes_and(corner, sees_corner));
            done[i] = lanes_add(columns[i], lanes_choose(is_average, lanes_mean(left, up), guess));
        }
        transpose(done, rows);
        for (size_t i = 0; i < LANES; i++) lanes_store(band + i * stride + x, rows[i]);
    }
}

#else

/* No SIMD level of this processor has a wavefront, so this is never called. */
void fastio__wavefront(const uint8_t *filters, const uint8_t *above, size_t pixel, uint8_t *band,
                       size_t stride) {
    (void)filters, (void)above, (void)pixel, (void)band, (void)stride;
}

#endif
