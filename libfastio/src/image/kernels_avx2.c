#include "kernels.h"

#ifdef FASTIO_HAS_AVX2
#include "avx2.h"

FASTIO_AVX2 FASTIO_INLINE void quick_rows_of(const uint8_t *const *rows, const int32_t *weights,
                                             size_t taps, size_t count, int16_t *out) {
    const __m256i zero = _mm256_setzero_si256();
    FOR_EACH_STEP(i, count, 32) {
        __m256i low = _mm256_set1_epi16((short)(taps / 2)), high = low;
        for (size_t tap = 0; tap < taps; tap++) {
            __m256i row = load32(rows[tap] + i), weight = _mm256_set1_epi16((short)weights[tap]);
            low = _mm256_add_epi16(low,
                                   _mm256_mulhi_epu16(_mm256_unpacklo_epi8(zero, row), weight));
            high = _mm256_add_epi16(high,
                                    _mm256_mulhi_epu16(_mm256_unpackhi_epi8(zero, row), weight));
        }
        store_halves(out + i, out + i + 16, low);
        store_halves(out + i + 8, out + i + 24, high);
    }
}

/* Local copies cannot alias the output, so they stay in registers. */
FASTIO_AVX2 FASTIO_INLINE void few_quick_rows(const uint8_t *const *rows, const int32_t *weights,
                                              size_t taps, size_t count, int16_t *out) {
    const uint8_t *own_rows[4];
    int32_t own_weights[4];
    for (size_t tap = 0; tap < taps; tap++) {
        own_rows[tap] = rows[tap];
        own_weights[tap] = weights[tap];
    }
    quick_rows_of(own_rows, own_weights, taps, count, out);
}

FASTIO_AVX2 static void quick_rows(const uint8_t *const *rows, const int32_t *weights, size_t taps,
                                   size_t count, int16_t *out) {
    if (count < 32) fastio__kernels_scalar.quick_rows(rows, weights, taps, count, out);
    else if (taps == 2) few_quick_rows(rows, weights, 2, count, out);
    else if (taps == 3) few_quick_rows(rows, weights, 3, count, out);
    else if (taps == 4) few_quick_rows(rows, weights, 4, count, out);
    else quick_rows_of(rows, weights, taps, count, out);
}

/* Shifts and clamps 32 sums. In each half, the bytes come in the order of the four vectors. */
FASTIO_AVX2 FASTIO_INLINE __m256i levels(const __m256i sums[4], int shift) {
    return _mm256_packus_epi16(
        _mm256_packs_epi32(_mm256_srai_epi32(sums[0], shift), _mm256_srai_epi32(sums[1], shift)),
        _mm256_packs_epi32(_mm256_srai_epi32(sums[2], shift), _mm256_srai_epi32(sums[3], shift)));
}

FASTIO_AVX2 FASTIO_INLINE __m256i alternate_halves(__m256i words) {
    return _mm256_permutevar8x32_epi32(words, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

FASTIO_AVX2 static void exact_rows(const uint8_t *const *rows, const int32_t *weights, size_t taps,
                                   size_t count, uint8_t *out) {
    if (count < 32) {
        fastio__kernels_scalar.exact_rows(rows, weights, taps, count, out);
        return;
    }
    const __m256i half = _mm256_set1_epi32(1 << (FASTIO_EXACT_BITS - 1));
    FOR_EACH_STEP(i, count, 32) {
        __m256i sums[4] = {half, half, half, half};
        for (size_t tap = 0; tap < taps; tap++) {
            __m256i weight = _mm256_set1_epi32(weights[tap]);
            for (size_t part = 0; part < 4; part++) {
                __m256i values = _mm256_cvtepu8_epi32(load8(rows[tap] + i + 8 * part));
                sums[part] = _mm256_add_epi32(sums[part], _mm256_mullo_epi32(values, weight));
            }
        }
        store32(out + i, alternate_halves(levels(sums, FASTIO_EXACT_BITS)));
    }
}

/* Both column kernels give each pixel four sums, whatever the number of channels. Vector i has
 * those of pixels i and i + 4. */
FASTIO_AVX2 FASTIO_INLINE void store_exact_group(const __m256i sums[4], size_t channels,
                                                 uint8_t *out) {
    static const int8_t keep[5][16] = {
        [1] = {0, 4, 8, 12},
        [3] = {0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14},
        [4] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}};
    const __m256i pixels = levels(sums, FASTIO_EXACT_BITS);
    store_halves(out, out + 4 * channels, _mm256_shuffle_epi8(pixels, load_twice(keep[channels])));
}

/* Rounds the sums of two pixels, whose high words suffice for that, and alternates them. */
FASTIO_AVX2 FASTIO_INLINE __m256i quick_levels(__m256i first, __m256i second) {
    const int shift = FASTIO_QUICK_COLUMN_BITS + FASTIO_FRACTION_BITS - 16;
    const __m256i high = _mm256_blend_epi16(_mm256_srli_epi32(first, 16), second, 0xAA);
    return _mm256_mulhrs_epi16(high, _mm256_set1_epi16(1 << (15 - shift)));
}

FASTIO_AVX2 FASTIO_INLINE void quick_columns_of(const int16_t *in, const fastio__columns *columns,
                                                size_t pairs, uint8_t *out) {
    static const int8_t pair_up[5][16] = {
        [1] = {0, 1, 2, 3},
        [3] = {0, 1, 6, 7, 2, 3, 8, 9, 4, 5, 10, 11},
        [4] = {0, 1, 8, 9, 2, 3, 10, 11, 4, 5, 12, 13, 6, 7, 14, 15}};
    static const int8_t keep[5][16] = {
        [1] = {0, 1, 8, 9},
        [3] = {0, 2, 4, 1, 3, 5, 8, 10, 12, 9, 11, 13},
        [4] = {0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15}};
    const size_t channels = columns->channels;
    const __m256i order = load_twice(pair_up[channels]), kept = load_twice(keep[channels]);
    const int16_t *weights = columns->quick;
    const int32_t *offsets = columns->offsets, *end = offsets + columns->count;
    for (; offsets < end; offsets += 8, out += 8 * channels) {
        const __m256i zero = _mm256_setzero_si256();
        __m256i sums[4] = {zero, zero, zero, zero};
        for (size_t pair = 0; pair < pairs; pair++) {
            const int16_t *from = in + 2 * pair * channels;
            for (size_t part = 0; part < 4; part++, weights += 16) {
                __m256i two = load_halves(from + offsets[part], from + offsets[part + 4]);
                two = _mm256_madd_epi16(_mm256_shuffle_epi8(two, order), load32(weights));
                sums[part] = _mm256_add_epi32(sums[part], two);
            }
        }
        const __m256i pixels =
            _mm256_packus_epi16(quick_levels(sums[0], sums[1]), quick_levels(sums[2], sums[3]));
        store_halves(out, out + 4 * channels, _mm256_shuffle_epi8(pixels, kept));
    }
}

FASTIO_AVX2 static void quick_columns(const int16_t *in, const fastio__columns *columns,
                                      uint8_t *out) {
    if (columns->taps == 2) quick_columns_of(in, columns, 1, out);
    else if (columns->taps == 4) quick_columns_of(in, columns, 2, out);
    else if (columns->taps == 6) quick_columns_of(in, columns, 3, out);
    else quick_columns_of(in, columns, columns->taps / 2, out);
}

FASTIO_AVX2 FASTIO_INLINE __m256i load_four_times(const void *from) {
    return _mm256_broadcastq_epi64(load8(from));
}

/* A vector holds one pixel's sums: for each channel, by the low and the high parts of weights. */
FASTIO_AVX2 FASTIO_INLINE void exact_columns_of(const uint8_t *in, const fastio__columns *columns,
                                                size_t pairs, uint8_t *out) {
    const size_t channels = columns->channels, count = columns->count;
    const __m256i channel = _mm256_setr_epi32(0, 0, 1, 1, 2, 2, 3, 3);
    const __m256i pair_up =
        _mm256_add_epi32(_mm256_or_si256(channel, _mm256_slli_epi32(channel, 16)),
                         _mm256_set1_epi32(fastio__pair(-256, -256 + (int)channels)));
    const __m256i raise = _mm256_set1_epi64x((int64_t)FASTIO_LOW_WEIGHT_BITS << 32);
    const __m256i half = _mm256_set1_epi64x(1 << (FASTIO_EXACT_BITS - 1));
    const int32_t *offsets = columns->offsets;
    const int16_t *weights = columns->parts;
    for (size_t x = 0; x < count; x += 8, out += 8 * channels) {
        __m256i pixels[8], sums[4];
        for (size_t i = 0; i < 8; i++) {
            const uint8_t *from = in + *offsets++;
            __m256i sum = half;
            for (size_t pair = 0; pair < pairs; pair++, from += 2 * channels, weights += 4) {
                const __m256i two = _mm256_shuffle_epi8(load_four_times(from), pair_up);
                sum = _mm256_add_epi32(sum, _mm256_madd_epi16(two, load_four_times(weights)));
            }
            pixels[i] = _mm256_sllv_epi32(sum, raise);
        }
        for (size_t i = 0; i < 4; i++)
            sums[i] = _mm256_permute4x64_epi64(_mm256_hadd_epi32(pixels[i], pixels[i + 4]), 0xD8);
        store_exact_group(sums, channels, out);
    }
}

FASTIO_AVX2 static void exact_columns(const uint8_t *in, const fastio__columns *columns,
                                      uint8_t *out) {
    if (columns->taps == 4) exact_columns_of(in, columns, 2, out);
    else if (columns->taps == 6) exact_columns_of(in, columns, 3, out);
    else if (columns->taps == 8) exact_columns_of(in, columns, 4, out);
    else if (columns->taps == 10) exact_columns_of(in, columns, 5, out);
    else exact_columns_of(in, columns, columns->taps / 2, out);
}

FASTIO_AVX2 static void mirror(const uint8_t *in, size_t count, size_t channels, uint8_t *out) {
    static const int8_t reverse[5][16] = {
        [1] = {15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0},
        [3] = {13, 14, 15, 10, 11, 12, 7, 8, 9, 4, 5, 6, 1, 2, 3, 0},
        [4] = {12, 13, 14, 15, 8, 9, 10, 11, 4, 5, 6, 7, 0, 1, 2, 3}};
    static const int8_t last_five[16] = {15, 12, 13, 14, 9, 10, 11, 6, 7, 8, 3, 4, 5, 0, 1, 2};
    const size_t size = count * channels, step = channels == 3 ? 15 : 16;
    if (size < 16) {
        fastio__kernels_scalar.mirror(in, count, channels, out);
        return;
    }
    const __m128i order = load16(reverse[channels]);
    for (size_t i = 0; i + 16 <= size; i += step)
        store16(out + i, _mm_shuffle_epi8(load16(in + size - 16 - i), order));
    __m128i last = _mm_shuffle_epi8(load16(in), channels == 3 ? load16(last_five) : order);
    /* Sixteen bytes end with five pixels, after the blue of a sixth. */
    if (channels == 3) last = _mm_insert_epi8(last, in[17], 0);
    store16(out + size - 16, last);
}

FASTIO_AVX2 static void split(const uint8_t *in, size_t count, size_t channels, uint8_t *out,
                              size_t stride) {
    static const int8_t gather[3][16] = {{0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11},
                                         {4, 7, 10, 13, 5, 8, 11, 14, 6, 9, 12, 15},
                                         {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15}};
    if (count < 16) {
        fastio__kernels_scalar.split(in, count, channels, out, stride);
        return;
    }
    const __m256i order =
        channels == 3 ? load_halves(gather[0], gather[1]) : load_twice(gather[2]);
    FOR_EACH_STEP(x, count, 16) {
        const uint8_t *from = in + x * channels, *middle = from + 8 * channels;
        __m256i a = load_halves(from, middle - 16);
        __m256i b = load_halves(middle, middle + 8 * channels - 16);
        a = alternate_halves(_mm256_shuffle_epi8(a, order));
        b = alternate_halves(_mm256_shuffle_epi8(b, order));
        __m256i odd = _mm256_unpackhi_epi64(a, b);
        store_halves(out + x, out + 2 * stride + x, _mm256_unpacklo_epi64(a, b));
        store16(out + stride + x, _mm256_castsi256_si128(odd));
        if (channels == 4) store16(out + 3 * stride + x, _mm256_extracti128_si256(odd, 1));
    }
}

/* Converts whole vectors, and returns how many values that was. */
FASTIO_AVX2 FASTIO_INLINE size_t to_floats(const uint8_t *in, size_t count,
                                           const fastio__affine *map, size_t size, uint8_t *out) {
    const int streamed = fastio__streams(map, out, count * size);
    size_t i = 0;
    for (size_t phase = 0; i + 8 <= count; i += 8, phase = phase == 16 ? 0 : phase + 8) {
        __m256 value = _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(load8(in + i)));
        value = _mm256_mul_ps(value, _mm256_loadu_ps(map->scale + phase));
        value = _mm256_add_ps(value, _mm256_loadu_ps(map->bias + phase));
        if (size == 4) {
            if (streamed) _mm256_stream_ps((float *)(out + 4 * i), value);
            else store32(out + 4 * i, _mm256_castps_si256(value));
        } else {
            __m128i halves = _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT);
            if (streamed) _mm_stream_si128((__m128i *)(out + 2 * i), halves);
            else store16(out + 2 * i, halves);
        }
    }
    /* The scalar code starts where the pattern does. */
    return i == count ? count : i - i % FASTIO_PATTERN;
}

FASTIO_AVX2 static void to_float32(const uint8_t *in, size_t count, const fastio__affine *map,
                                   uint8_t *out) {
    size_t done = to_floats(in, count, map, 4, out);
    if (done < count)
        fastio__kernels_scalar.to_float32(in + done, count - done, map, out + 4 * done);
}

FASTIO_AVX2 static void to_float16(const uint8_t *in, size_t count, const fastio__affine *map,
                                   uint8_t *out) {
    size_t done = to_floats(in, count, map, 2, out);
    if (done < count)
        fastio__kernels_scalar.to_float16(in + done, count - done, map, out + 2 * done);
}

static void fence(void) { _mm_sfence(); }

const fastio__kernels fastio__kernels_avx2 = {
    quick_rows, exact_rows, quick_columns, exact_columns, mirror,
    split,      to_float32, to_float16,    fence,         NULL};
#endif
