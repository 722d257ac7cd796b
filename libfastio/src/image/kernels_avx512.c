/* Rows shorter than a step, and columns too far apart for a window, go to the AVX2 kernels. */
#include "windows.h"

#ifdef FASTIO_HAS_AVX2
#include "avx512.h"

#define TWICE(i) (i / 2)

FASTIO_AVX512 FASTIO_INLINE void quick_rows_of(const uint8_t *const *rows, const int32_t *weights,
                                               size_t taps, size_t count, int16_t *out) {
    static const uint8_t twice[64] = BYTE_ORDER_OF(TWICE);
    FOR_EACH_STEP(i, count, 32) {
        __m512i sum = _mm512_set1_epi16((short)(taps / 2));
        for (size_t tap = 0; tap < taps; tap++) {
            const __m512i row = _mm512_castsi256_si512(load32(rows[tap] + i));
            const __m512i raised = _mm512_maskz_permutexvar_epi8(ODD_BYTES, load64(twice), row);
            sum = _mm512_add_epi16(
                sum, _mm512_mulhi_epu16(raised, _mm512_set1_epi16((short)weights[tap])));
        }
        store64(out + i, sum);
    }
}

/* Only because the output is `restrict` can the rows and weights stay in registers. */
FASTIO_AVX512 static void quick_rows(const uint8_t *const *restrict rows,
                                     const int32_t *restrict weights, size_t taps, size_t count,
                                     int16_t *restrict out) {
    if (count < 32) fastio__kernels_avx2.quick_rows(rows, weights, taps, count, out);
    else if (taps == 2) quick_rows_of(rows, weights, 2, count, out);
    else if (taps == 3) quick_rows_of(rows, weights, 3, count, out);
    else if (taps == 4) quick_rows_of(rows, weights, 4, count, out);
    else if (taps == 5) quick_rows_of(rows, weights, 5, count, out);
    else quick_rows_of(rows, weights, taps, count, out);
}

/* Sums by the low and the high parts of exact weights. Pairs of 16 bits multiply twice as fast. */
typedef struct exact_sum {
    __m512i low, high;
} exact_sum;

FASTIO_AVX512 FASTIO_INLINE exact_sum exact_start(void) {
    return (exact_sum){_mm512_set1_epi32(1 << (FASTIO_EXACT_BITS - 1)), _mm512_setzero_si512()};
}

FASTIO_AVX512 FASTIO_INLINE void exact_add(exact_sum *sum, __m512i pairs, __m512i low_weights,
                                           __m512i high_weights) {
    sum->low = _mm512_dpwssd_epi32(sum->low, pairs, low_weights);
    sum->high = _mm512_dpwssd_epi32(sum->high, pairs, high_weights);
}

FASTIO_AVX512 FASTIO_INLINE __m512i exact_total(exact_sum sum) {
    return _mm512_add_epi32(sum.low, _mm512_slli_epi32(sum.high, FASTIO_LOW_WEIGHT_BITS));
}

FASTIO_AVX512 FASTIO_INLINE void exact_rows_of(const uint8_t *const *rows, const int32_t *weights,
                                               size_t taps, size_t count, uint8_t *out) {
    const int bits = FASTIO_LOW_WEIGHT_BITS, low_part = (1 << bits) - 1;
    const __m512i zero = _mm512_setzero_si512();
    FOR_EACH_STEP(i, count, 64) {
        exact_sum sums[4] = {exact_start(), exact_start(), exact_start(), exact_start()};
        for (size_t tap = 0; tap < taps; tap += 2) {
            const size_t paired = tap + 1 < taps;
            const int32_t first = weights[tap], second = paired ? weights[tap + 1] : 0;
            const __m512i low =
                _mm512_set1_epi32(fastio__pair(first & low_part, second & low_part));
            const __m512i high = _mm512_set1_epi32(fastio__pair(first >> bits, second >> bits));
            const __m512i a = load64(rows[tap] + i), b = load64(rows[tap + paired] + i);
            const __m512i pairs[2] = {_mm512_unpacklo_epi8(a, b), _mm512_unpackhi_epi8(a, b)};
            for (size_t half = 0; half < 2; half++) {
                exact_add(&sums[2 * half], _mm512_unpacklo_epi8(pairs[half], zero), low, high);
                exact_add(&sums[2 * half + 1], _mm512_unpackhi_epi8(pairs[half], zero), low, high);
            }
        }
        __m512i levels[4];
        for (size_t part = 0; part < 4; part++)
            levels[part] = _mm512_srai_epi32(exact_total(sums[part]), FASTIO_EXACT_BITS);
        store64(out + i, _mm512_packus_epi16(_mm512_packs_epi32(levels[0], levels[1]),
                                             _mm512_packs_epi32(levels[2], levels[3])));
    }
}

FASTIO_AVX512 static void exact_rows(const uint8_t *const *restrict rows,
                                     const int32_t *restrict weights, size_t taps, size_t count,
                                     uint8_t *restrict out) {
    if (count < 64) fastio__kernels_avx2.exact_rows(rows, weights, taps, count, out);
    else if (taps == 4) exact_rows_of(rows, weights, 4, count, out);
    else if (taps == 5) exact_rows_of(rows, weights, 5, count, out);
    else if (taps == 6) exact_rows_of(rows, weights, 6, count, out);
    else if (taps == 7) exact_rows_of(rows, weights, 7, count, out);
    else if (taps == 8) exact_rows_of(rows, weights, 8, count, out);
    else exact_rows_of(rows, weights, taps, count, out);
}

/* The low bytes of the two spans that shift_and_pair has interleaved. */
#define SPAN_BY_SPAN(i) (i % 16 * 4 + i / 16 % 2 * 2)

FASTIO_AVX512 FASTIO_INLINE void store_spans(__m512i levels, uint8_t *out) {
    static const uint8_t span_by_span[64] = BYTE_ORDER_OF(SPAN_BY_SPAN);
    store32(out, _mm512_castsi512_si256(permute(levels, span_by_span)));
}

FASTIO_AVX512 FASTIO_INLINE void quick_columns_of(const int16_t *in, const fastio__columns *columns,
                                                  size_t pairs, int narrow, uint8_t *out) {
    const int shift = FASTIO_QUICK_COLUMN_BITS + FASTIO_FRACTION_BITS;
    const __m512i next_pair = _mm512_set1_epi16((short)(2 * columns->channels));
    const fastio__span_row *row = columns->windows->rows;
    const int32_t *start = columns->windows->starts, *end = start + columns->windows->spans;
    for (; start < end; out += 2 * FASTIO_SPAN) {
        __m512i sums[2];
        for (size_t span = 0; span < 2; span++) {
            const int16_t *window = in + *start++;
            const __m512i left = load64(window), right = narrow ? left : load64(window + 32);
            __m512i places = load64(row++);
            sums[span] = _mm512_set1_epi32(1 << (shift - 1));
            for (size_t pair = 0; pair < pairs; pair++) {
                const __m512i values = narrow ? _mm512_permutexvar_epi16(places, left)
                                              : _mm512_permutex2var_epi16(left, places, right);
                sums[span] = _mm512_dpwssd_epi32(sums[span], values, load64(row++));
                places = _mm512_add_epi16(places, next_pair);
            }
        }
        store_spans(shift_and_pair(sums[0], sums[1], shift), out);
    }
}

FASTIO_AVX512 static void quick_columns(const int16_t *in, const fastio__columns *columns,
                                        uint8_t *out) {
    const size_t pairs = columns->taps / 2;
    const int narrow = columns->windows && columns->windows->size == FASTIO_NARROW_WINDOW;
    if (!columns->windows) fastio__kernels_avx2.quick_columns(in, columns, out);
    else if (pairs == 1 && narrow) quick_columns_of(in, columns, 1, 1, out);
    else if (pairs == 2 && narrow) quick_columns_of(in, columns, 2, 1, out);
    else if (pairs == 2) quick_columns_of(in, columns, 2, 0, out);
    else if (pairs == 3) quick_columns_of(in, columns, 3, 0, out);
    else quick_columns_of(in, columns, pairs, 0, out);
}

FASTIO_AVX512 FASTIO_INLINE void exact_columns_of(const uint8_t *in, const fastio__columns *columns,
                                                  size_t taps, uint8_t *out) {
    const size_t channels = columns->channels;
    const fastio__span_row *row = columns->windows->rows;
    const int32_t *start = columns->windows->starts, *end = start + columns->windows->spans;
    for (; start < end; start += 2, row += 2 * (1 + taps), out += 2 * FASTIO_SPAN) {
        const __m512i places[2] = {load64(row), load64(row + 1 + taps)};
        exact_sum sums[2] = {exact_start(), exact_start()};
        for (size_t tap = 0; tap < taps; tap += 2) {
            for (size_t span = 0; span < 2; span++) {
                const fastio__span_row *weights = row + span * (1 + taps) + 1 + tap;
                const __m512i window = load64(in + start[span] + tap * channels);
                exact_add(&sums[span],
                          _mm512_maskz_permutexvar_epi8(EVEN_BYTES, places[span], window),
                          load64(weights), load64(weights + 1));
            }
        }
        __m512i levels =
            shift_and_pair(exact_total(sums[0]), exact_total(sums[1]), FASTIO_EXACT_BITS);
        levels = _mm512_max_epi16(levels, _mm512_setzero_si512());
        store_spans(_mm512_min_epi16(levels, _mm512_set1_epi16(255)), out);
    }
}

FASTIO_AVX512 static void exact_columns(const uint8_t *in, const fastio__columns *columns,
                                        uint8_t *out) {
    if (!columns->windows) fastio__kernels_avx2.exact_columns(in, columns, out);
    else if (columns->taps == 4) exact_columns_of(in, columns, 4, out);
    else if (columns->taps == 6) exact_columns_of(in, columns, 6, out);
    else if (columns->taps == 8) exact_columns_of(in, columns, 8, out);
    else exact_columns_of(in, columns, columns->taps, out);
}

#define REVERSED_GREY(i) (63 - i)
#define REVERSED_RGB(i) (i < 63 ? 60 - i / 3 * 3 + i % 3 : 0)
#define REVERSED_RGBA(i) (60 - i / 4 * 4 + i % 4)

FASTIO_AVX512 FASTIO_INLINE void reverse(const uint8_t *in, size_t size, __m512i order,
                                         uint8_t *out) {
    const __m512i pixels = _mm512_maskz_loadu_epi8(first_of(size), in);
    _mm512_mask_storeu_epi8(out, first_of(size), _mm512_permutexvar_epi8(order, pixels));
}

FASTIO_AVX512 static void mirror(const uint8_t *in, size_t count, size_t channels, uint8_t *out) {
    static const uint8_t reversed[3][64] = {
        BYTE_ORDER_OF(REVERSED_GREY), BYTE_ORDER_OF(REVERSED_RGB), BYTE_ORDER_OF(REVERSED_RGBA)};
    const __m512i order = load64(reversed[channels == 1 ? 0 : channels - 2]);
    const size_t step = channels == 3 ? 63 : 64;
    size_t left = count * channels;
    for (; left >= step; left -= step, out += step) reverse(in + left - step, step, order, out);
    if (left) reverse(in, left, _mm512_sub_epi8(order, _mm512_set1_epi8((char)(step - left))), out);
}

/* Two planes of 32 pixels, from their first and their last 64 bytes, which overlap for RGB. */
#define OF_RGB(at) (at < 64 ? at : at + 32)
#define RED_GREEN_OF_RGB(i) OF_RGB((i % 32 * 3 + i / 32))
#define BLUE_OF_RGB(i) OF_RGB((i % 32 * 3 + 2))
#define RED_GREEN_OF_RGBA(i) (i % 32 * 4 + i / 32)
#define BLUE_ALPHA_OF_RGBA(i) (i % 32 * 4 + i / 32 + 2)

FASTIO_AVX512 static void split(const uint8_t *in, size_t count, size_t channels, uint8_t *out,
                                size_t stride) {
    static const uint8_t orders[2][2][64] = {
        {BYTE_ORDER_OF(RED_GREEN_OF_RGB), BYTE_ORDER_OF(BLUE_OF_RGB)},
        {BYTE_ORDER_OF(RED_GREEN_OF_RGBA), BYTE_ORDER_OF(BLUE_ALPHA_OF_RGBA)}};
    if (count < 32) {
        fastio__kernels_avx2.split(in, count, channels, out, stride);
        return;
    }
    const __m512i order[2] = {load64(orders[channels - 3][0]), load64(orders[channels - 3][1])};
    FOR_EACH_STEP(x, count, 32) {
        const __m512i first = load64(in + x * channels);
        const __m512i last = load64(in + (x + 32) * channels - 64);
        for (size_t plane = 0; plane < 4; plane += 2) {
            const __m512i two = _mm512_permutex2var_epi8(first, order[plane / 2], last);
            store32(out + plane * stride + x, _mm512_castsi512_si256(two));
            if (plane + 1 < channels)
                store32(out + (plane + 1) * stride + x, _mm512_extracti64x4_epi64(two, 1));
        }
    }
}

/* Sixteen numbers of a pattern, from `phase` on. */
FASTIO_AVX512 FASTIO_INLINE __m512 pattern_at(const float *pattern, size_t phase) {
    const __m512i first = _mm512_castsi256_si512(load32(pattern + phase % FASTIO_PATTERN));
    return _mm512_castsi512_ps(
        _mm512_inserti64x4(first, load32(pattern + (phase + 8) % FASTIO_PATTERN), 1));
}

/* Converts `count` values, up to 16, to floats of `size` bytes. */
FASTIO_AVX512 FASTIO_INLINE void convert(const uint8_t *in, size_t count, __m512 scale, __m512 bias,
                                         size_t size, int streamed, uint8_t *out) {
    const __m128i bytes =
        count < 16 ? _mm512_castsi512_si128(_mm512_maskz_loadu_epi8(first_of(count), in))
                   : load16(in);
    __m512 values = _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(bytes));
    values = _mm512_add_ps(_mm512_mul_ps(values, scale), bias);
    const __m512i bits =
        size == 4 ? _mm512_castps_si512(values)
                  : _mm512_castsi256_si512(_mm512_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
    if (count < 16) _mm512_mask_storeu_epi8(out, first_of(count * size), bits);
    else if (size == 4 && streamed) _mm512_stream_si512((void *)out, bits);
    else if (size == 4) store64(out, bits);
    else if (streamed) _mm256_stream_si256((void *)out, _mm512_castsi512_si256(bits));
    else store32(out, _mm512_castsi512_si256(bits));
}

FASTIO_AVX512 FASTIO_INLINE void to_floats(const uint8_t *in, size_t count,
                                           const fastio__affine *map, size_t size, uint8_t *out) {
    const int streamed = fastio__streams(map, out, count * size);
    /* Three vectors make two periods of the pattern. */
    __m512 scales[3], biases[3];
    for (size_t i = 0; i < 3; i++) {
        scales[i] = pattern_at(map->scale, 16 * i);
        biases[i] = pattern_at(map->bias, 16 * i);
    }
    for (; count >= 48; count -= 48)
        for (size_t i = 0; i < 3; i++, in += 16, out += 16 * size)
            convert(in, 16, scales[i], biases[i], size, streamed, out);
    for (size_t i = 0; i < 3; i++)
        if (16 * i < count)
            convert(in + 16 * i, count - 16 * i, scales[i], biases[i], size, streamed,
                    out + 16 * i * size);
}

FASTIO_AVX512 static void to_float32(const uint8_t *in, size_t count, const fastio__affine *map,
                                     uint8_t *out) {
    to_floats(in, count, map, 4, out);
}

FASTIO_AVX512 static void to_float16(const uint8_t *in, size_t count, const fastio__affine *map,
                                     uint8_t *out) {
    to_floats(in, count, map, 2, out);
}

static void fence(void) { _mm_sfence(); }

const fastio__kernels fastio__kernels_avx512 = {
    quick_rows, exact_rows, quick_columns, exact_columns, mirror,
    split,      to_float32, to_float16,    fence,         fastio__windows_make};
#endif
