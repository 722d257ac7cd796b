#include "taps.h"

#include <math.h>
#include <string.h>

enum { FEW_TAPS = 8, OUTPUTS_AT_ONCE = 64 };

static double triangle(double x) {
    x = x < 0 ? -x : x;
    return x < 1 ? 1 - x : 0;
}

/* Keys' cubic with a = -0.5. */
static double cubic(double x) {
    x = x < 0 ? -x : x;
    if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
    return x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

/* sinc(x) * sinc(x / 3), from -3 to 3. The last bits of libm's sine differ between platforms, so
 * the second factor is its Taylor series, and the first follows by the triple angle formula. */
static double lanczos(double x) {
    static const double odd_factorials[12] = {
        1, 6, 120, 5040, 362880, 39916800, 62270208e2, 1307674368e3, 355687428096e3,
        121645100408832e3, 5109094217170944e4, 2585201673888497664e4};
    const double pi = 3.141592653589793, square = x * x * (pi * pi / 9);
    double sinc = 0;
    for (int term = 11; term >= 0; term--) sinc = 1 / odd_factorials[term] - square * sinc;
    return sinc * sinc * (1 - 4.0 / 3 * square * sinc * sinc);
}

static int keeps_length(const fastio__axis *axis) {
    return axis->reduction == 1 && axis->crop_length == axis->resized_length;
}

/* Source pixels per output pixel. */
static double step_of(const fastio__axis *axis) {
    return (double)axis->crop_length / axis->reduction / axis->resized_length;
}

/* Shrinking widens the filter, which is what antialiases. */
static double radius_of(const fastio__axis *axis, int32_t filter) {
    const int lobes = filter == FASTIO_FILTER_LANCZOS ? 3 : filter == FASTIO_FILTER_BICUBIC ? 2 : 1;
    return lobes * FASTIO_MAX(step_of(axis), 1.0);
}

static int64_t source_length(const fastio__axis *axis) {
    return ((int64_t)axis->phase + axis->crop_length + axis->reduction - 1) / axis->reduction;
}

int64_t fastio__taps_bound(const fastio__axis *axis, int32_t filter) {
    if (filter == FASTIO_FILTER_NEAREST || keeps_length(axis)) return 1;
    if (filter == FASTIO_FILTER_AREA_PAIRS) return 2;
    const double width = filter == FASTIO_FILTER_AREA ? step_of(axis) : 2 * radius_of(axis, filter);
    return FASTIO_MIN((int64_t)width + 2, source_length(axis));
}

static void pick_nearest(fastio__taps *taps, const fastio__axis *axis, int bits) {
    for (int32_t i = 0; i < taps->count; i++) {
        int64_t centre = 2 * (int64_t)(axis->window_start + i) + 1;
        taps->starts[i] = (int32_t)(centre * axis->crop_length / axis->resized_length / 2);
        taps->sizes[i] = 1;
        taps->weights[i] = 1 << bits;
    }
}

/* Exact weights are rounded one by one, as Pillow's are. Coarser ones are differences of a rounded
 * running sum, so that they add up exactly and a flat image stays flat. */
static void round_weights(const double *values, int32_t size, double total, int bits,
                          int32_t *weights) {
    const double one = 1 << bits;
    if (bits == FASTIO_EXACT_BITS) {
        for (int32_t tap = 0; tap < size; tap++)
            weights[tap] = (int32_t)(values[tap] / total * one + (values[tap] < 0 ? -0.5 : 0.5));
        return;
    }
    double unit = one / total, sum = 0;
    for (int32_t tap = 0, before = 0; tap < size; tap++) {
        sum += values[tap];
        weights[tap] = (int32_t)(sum * unit + 0.5) - before;
        before += weights[tap];
    }
}

static void weigh(fastio__taps *taps, const fastio__axis *axis, int32_t filter, int bits,
                  double *values) {
    const double step = step_of(axis), radius = radius_of(axis, filter);
    const double origin = (double)axis->phase / axis->reduction, pitch = 1 / FASTIO_MAX(step, 1.0);
    const int64_t length = source_length(axis);
    const double last_part =
        (double)((axis->phase + axis->crop_length - 1) % axis->reduction + 1) / axis->reduction;
    for (int32_t i = 0; i < taps->count; i++) {
        double centre = origin + (axis->window_start + i + 0.5) * step, total = 0;
        int32_t start = (int32_t)FASTIO_MAX((int64_t)(centre - radius + 0.5), 0);
        int32_t size = (int32_t)FASTIO_MIN((int64_t)(centre + radius + 0.5), length) - start;
        if (filter == FASTIO_FILTER_LANCZOS) { /* A loop of its own can be vectorised. */
            for (int32_t tap = 0; tap < size; tap++)
                values[tap] = lanczos((start + tap - centre + 0.5) * pitch);
        } else {
            for (int32_t tap = 0; tap < size; tap++) {
                double x = (start + tap - centre + 0.5) * pitch;
                values[tap] = filter == FASTIO_FILTER_BICUBIC ? cubic(x) : triangle(x);
            }
        }
        /* A reduced pixel at either end counts for only its part inside the crop. */
        if (start == 0) values[0] *= 1 - origin;
        if (start + size == length) values[size - 1] *= last_part;
        for (int32_t tap = 0; tap < size; tap++) total += values[tap];
        round_weights(values, size, total, bits, taps->weights + (size_t)i * taps->stride);
        taps->starts[i] = start;
        taps->sizes[i] = size;
    }
}

/* What `weigh` gives for the bilinear filter, coarse weights and no reduction, with the same
 * arithmetic. Each loop here runs over many outputs, so that it vectorises. */
static void weigh_few(fastio__taps *taps, const fastio__axis *axis, int bits) {
    const double step = step_of(axis), radius = FASTIO_MAX(step, 1.0), pitch = 1 / radius;
    const int32_t length = axis->crop_length, most = (int32_t)taps->stride;
    for (int32_t first = 0; first < taps->count; first += OUTPUTS_AT_ONCE) {
        double centres[OUTPUTS_AT_ONCE], units[OUTPUTS_AT_ONCE];
        double sums[FEW_TAPS + 1][OUTPUTS_AT_ONCE];
        int32_t starts[OUTPUTS_AT_ONCE], ends[OUTPUTS_AT_ONCE];
        int32_t rounded[FEW_TAPS + 1][OUTPUTS_AT_ONCE];
        const int32_t count = FASTIO_MIN(taps->count - first, OUTPUTS_AT_ONCE);
        for (int32_t i = 0; i < count; i++) {
            centres[i] = (axis->window_start + first + i + 0.5) * step;
            starts[i] = FASTIO_MAX((int32_t)(centres[i] - radius + 0.5), 0);
            ends[i] = FASTIO_MIN((int32_t)(centres[i] + radius + 0.5), length);
            sums[0][i] = rounded[0][i] = 0;
        }
        for (int32_t tap = 0; tap < most; tap++) {
            for (int32_t i = 0; i < count; i++) {
                const double value = 1 - fabs((starts[i] + tap - centres[i] + 0.5) * pitch);
                const double counts = starts[i] + tap < ends[i] ? 0.5 : 0;
                sums[tap + 1][i] = sums[tap][i] + (value + fabs(value)) * counts;
            }
        }
        for (int32_t i = 0; i < count; i++) units[i] = (1 << bits) / sums[most][i];
        for (int32_t tap = 1; tap <= most; tap++)
            for (int32_t i = 0; i < count; i++)
                rounded[tap][i] = (int32_t)(sums[tap][i] * units[i] + 0.5);
        int32_t *weights = taps->weights + (size_t)first * taps->stride;
        for (int32_t tap = 0; tap < most; tap++)
            for (int32_t i = 0; i < count; i++)
                weights[i * most + tap] = rounded[tap + 1][i] - rounded[tap][i];
        for (int32_t i = 0; i < count; i++) {
            taps->starts[first + i] = starts[i];
            taps->sizes[first + i] = ends[i] - starts[i];
        }
    }
}

/* Each source pixel counts for as much of it as the output covers. Lengths are in units that
 * divide both kinds of pixel, so they are exact. */
static void weigh_areas(fastio__taps *taps, const fastio__axis *axis, int bits, double *values) {
    const int64_t output = axis->crop_length, pixel = axis->resized_length;
    for (int32_t i = 0; i < taps->count; i++) {
        const int64_t begin = (axis->window_start + i) * output, end = begin + output;
        const int64_t start = begin / pixel;
        int32_t size = 0;
        for (int64_t edge = start * pixel; edge < end; edge += pixel)
            values[size++] = (double)(FASTIO_MIN(edge + pixel, end) - FASTIO_MAX(edge, begin));
        round_weights(values, size, (double)output, bits, taps->weights + (size_t)i * taps->stride);
        taps->starts[i] = (int32_t)start;
        taps->sizes[i] = size;
    }
}

/* Two pixels for each output. On an axis that grows, these are the areas. On one that shrinks they
 * jump about, and land where OpenCV's do only if every step rounds as it does there. */
static void weigh_pairs(fastio__taps *taps, const fastio__axis *axis, int bits, double *values) {
    const double growth = (double)axis->resized_length / axis->crop_length, step = 1 / growth;
    for (int32_t i = 0; i < taps->count; i++) {
        const int32_t place = axis->window_start + i;
        const int32_t start = FASTIO_MIN((int32_t)(place * step), axis->crop_length - 1);
        const int32_t size = FASTIO_MIN(axis->crop_length - start, 2);
        const float beyond = (float)(place + 1 - (start + 1) * growth);
        values[1] = size == 2 && beyond > 0 && beyond < 1 ? beyond : 0;
        values[0] = 1 - values[1];
        round_weights(values, size, 1, bits, taps->weights + (size_t)i * taps->stride);
        taps->starts[i] = start;
        taps->sizes[i] = size;
    }
}

void fastio__taps_make(fastio__taps *taps, const fastio__axis *axis, int32_t filter, int bits,
                       fastio__arena *arena) {
    const size_t count = (size_t)axis->window_length;
    taps->count = axis->window_length;
    taps->stride = (size_t)fastio__taps_bound(axis, filter);
    taps->starts = fastio__allocate(arena, count, sizeof(int32_t));
    taps->sizes = fastio__allocate(arena, count, sizeof(int32_t));
    taps->weights = fastio__allocate(arena, count, taps->stride * sizeof(int32_t));
    double *values = fastio__allocate(arena, taps->stride, sizeof(double));
    if (arena->failed) return;

    if (filter == FASTIO_FILTER_NEAREST || keeps_length(axis)) pick_nearest(taps, axis, bits);
    else if (filter == FASTIO_FILTER_AREA) weigh_areas(taps, axis, bits, values);
    else if (filter == FASTIO_FILTER_AREA_PAIRS) weigh_pairs(taps, axis, bits, values);
    else if (filter == FASTIO_FILTER_BILINEAR && bits != FASTIO_EXACT_BITS &&
             axis->reduction == 1 && taps->stride <= FEW_TAPS)
        weigh_few(taps, axis, bits);
    else weigh(taps, axis, filter, bits, values);

    taps->first = taps->starts[0];
    taps->length = taps->starts[count - 1] + taps->sizes[count - 1] - taps->first;
    taps->longest = 1;
    for (size_t i = 0; i < count; i++) {
        taps->starts[i] -= taps->first;
        taps->longest = FASTIO_MAX(taps->longest, taps->sizes[i]);
    }
}

fastio__taps fastio__taps_reach(const fastio__axis *axis, int32_t filter, fastio__arena *arena) {
    fastio__taps first = {0}, last = {0};
    fastio__axis one = *axis;
    one.window_length = 1;
    fastio__taps_make(&first, &one, filter, FASTIO_EXACT_BITS, arena);
    one.window_start += axis->window_length - 1;
    fastio__taps_make(&last, &one, filter, FASTIO_EXACT_BITS, arena);
    return (fastio__taps){.first = first.first, .length = last.first + last.length - first.first};
}

void fastio__columns_make(fastio__columns *columns, const fastio__taps *taps, size_t channels,
                          int quick, int mirrored, fastio__arena *arena) {
    const size_t group = FASTIO_COLUMN_GROUP, count = (size_t)taps->count;
    const size_t padded = (count + group - 1) / group * group;
    const size_t pairs = ((size_t)taps->longest + 1) / 2;
    int32_t *offsets = fastio__allocate(arena, padded, sizeof *offsets);
    void *table = fastio__allocate(arena, padded, pairs * (quick ? 16 : 8));
    int16_t *parts = quick ? NULL : fastio__allocate(arena, padded, pairs * 8);
    if (arena->failed) return;
    *columns = (fastio__columns){count, 2 * pairs, channels, offsets, table, parts, table, NULL};

    for (size_t x = 0; x < padded; x++) {
        size_t from = x >= count ? 0 : mirrored ? count - 1 - x : x;
        size_t size = (size_t)taps->sizes[from];
        const int32_t *weights = taps->weights + from * taps->stride;
        offsets[x] = taps->starts[from] * (int32_t)channels;
        for (size_t pair = 0; pair < pairs; pair++) {
            int32_t two[2] = {2 * pair < size ? weights[2 * pair] : 0,
                              2 * pair + 1 < size ? weights[2 * pair + 1] : 0};
            if (quick) {
                int16_t *to = (int16_t *)table + fastio__quick_place(x, pair, pairs);
                for (int copy = 0; copy < 8; copy++) to[copy] = (int16_t)two[copy % 2];
            } else {
                memcpy((int32_t *)table + 2 * (x * pairs + pair), two, sizeof two);
                for (int i = 0; i < 2; i++) {
                    int16_t *to = parts + 4 * (x * pairs + pair) + i;
                    to[0] = (int16_t)(two[i] & ((1 << FASTIO_LOW_WEIGHT_BITS) - 1));
                    to[2] = (int16_t)(two[i] >> FASTIO_LOW_WEIGHT_BITS);
                }
            }
        }
    }
}
