/* Each vector kernel by itself gives the scalar one's bytes, for every length of tail and for the
 * extremes of its input, and keeps within its buffers. */
#include "expect.h"

#include "image/taps.h"
#include "jpeg/decoder.h"
#include "levels.h"

/* More than two steps of the widest kernel. */
#define LONGEST 200

static uint64_t seed = 1;

static size_t below(size_t limit) { return next_random(&seed) % limit; }

/* Buffers have exactly their size, so that a sanitizer sees an overrun. They last for one case. */
static void *buffers[32];
static size_t buffer_count;

static void *buffer(size_t size) {
    EXPECT(buffer_count < sizeof buffers / sizeof *buffers);
    EXPECT(buffers[buffer_count] = calloc(size, 1));
    return buffers[buffer_count++];
}

static void end_case(void) {
    while (buffer_count) free(buffers[--buffer_count]);
}

/* Any bytes, or only the darkest and the brightest. */
static uint8_t *samples(size_t size) {
    uint8_t *bytes = buffer(size);
    const int extreme = below(3) == 0;
    for (size_t i = 0; i < size; i++) bytes[i] = (uint8_t)(extreme ? 255 * below(2) : below(256));
    return bytes;
}

/* Where the scalar and the vector kernel write. A guard follows, for runs with no sanitizer. */
typedef struct outputs {
    uint8_t *of[2];
    size_t size, slack;
} outputs;

enum { GUARD = 64, UNWRITTEN = 0xA5 };

static outputs outputs_of(size_t size, size_t slack) {
    outputs out = {.size = size, .slack = slack};
    const size_t whole = size + slack + GUARD;
    for (int i = 0; i < 2; i++) out.of[i] = memset(buffer(whole), UNWRITTEN, whole);
    return out;
}

static int agree(outputs out) {
    const size_t end = out.size + out.slack;
    return !memcmp(out.of[0], out.of[1], out.size) &&
           !memcmp(out.of[0] + end, out.of[1] + end, GUARD);
}

static void test_rows(const fastio__kernels *both[2], size_t count, size_t taps) {
    const uint8_t *rows[9];
    int32_t quick[9], exact[9], left = 1 << FASTIO_QUICK_ROW_BITS;
    for (size_t tap = 0; tap < taps; tap++) {
        rows[tap] = samples(count);
        left -= quick[tap] = tap + 1 == taps ? left : (int32_t)below((size_t)left + 1);
        /* Cubic weights can be negative, or more than one. */
        exact[tap] = quick[tap] * 160 + (int32_t)below(1 << 18) - (1 << 18);
    }
    const outputs words = outputs_of(2 * count, 0), bytes = outputs_of(count, 0);
    for (int i = 0; i < 2; i++) {
        both[i]->quick_rows(rows, quick, taps, count, (void *)words.of[i]);
        both[i]->exact_rows(rows, exact, taps, count, bytes.of[i]);
    }
    EXPECT(agree(words));
    EXPECT(agree(bytes));
    end_case();
}

/* Returns whether the vector kernel had a layout of its own. */
static int test_columns(const fastio__kernels *both[2], size_t count, size_t channels, int quick) {
    const int32_t length = (int32_t)count;
    const int32_t source = 1 + (int32_t)below(count * (1 + below(quick ? 5 : 8)));
    const fastio__axis axis = {source, length, 0, length, .reduction = 1};
    int32_t filter = quick ? FASTIO_FILTER_BILINEAR : FASTIO_FILTER_BICUBIC;
    if (!quick && below(2)) filter = FASTIO_FILTER_LANCZOS;
    if (below(4) == 0) filter = below(2) ? FASTIO_FILTER_AREA : FASTIO_FILTER_AREA_PAIRS;
    fastio__arena arena = {0};
    fastio__taps taps;
    fastio__columns columns;
    fastio__taps_make(&taps, &axis, filter, quick ? FASTIO_QUICK_COLUMN_BITS : FASTIO_EXACT_BITS,
                      &arena);
    fastio__columns_make(&columns, &taps, channels, quick, (int)below(2), &arena);
    if (both[1]->rearrange) both[1]->rearrange(&columns, quick, &arena);
    EXPECT(!arena.failed);

    const size_t values = (size_t)(taps.length + taps.longest + 1) * channels;
    const uint8_t *bytes = samples(values + FASTIO_SLACK);
    int16_t *words = buffer(2 * values + FASTIO_SLACK);
    for (size_t i = 0; i < values; i++)
        words[i] = (int16_t)((bytes[i] << FASTIO_FRACTION_BITS) + (int)below(32));
    const outputs out = outputs_of(count * channels, FASTIO_SLACK);
    for (int i = 0; i < 2; i++) {
        if (quick) both[i]->quick_columns(words, &columns, out.of[i]);
        else both[i]->exact_columns(bytes, &columns, out.of[i]);
    }
    EXPECT(agree(out));
    end_case();
    fastio__arena_free(&arena);
    return columns.windows != NULL;
}

static void test_moves(const fastio__kernels *both[2], size_t count, size_t channels) {
    const uint8_t *pixels = samples(count * channels);
    const size_t stride = count + below(3);
    const outputs mirrored = outputs_of(count * channels, 0);
    const outputs planes = outputs_of((channels - 1) * stride + count, 0);
    for (int i = 0; i < 2; i++) {
        both[i]->mirror(pixels, count, channels, mirrored.of[i]);
        if (channels > 1) both[i]->split(pixels, count, channels, planes.of[i], stride);
    }
    EXPECT(agree(mirrored));
    EXPECT(agree(planes));
    end_case();
}

static void test_floats(const fastio__kernels *both[2], size_t count, size_t size, int aligned) {
    /* These reach float16's subnormals and its infinity. */
    static const float scales[] = {0.0171f, 3e-7f, -300.0f, 1.0f / 255};
    fastio__affine map = {.streamed = both[1]->fence != NULL};
    for (size_t i = 0; i < FASTIO_PATTERN; i++) {
        map.scale[i] = scales[below(4)];
        map.bias[i] = (float)below(4) * -0.7f;
    }
    const uint8_t *values = samples(count);
    outputs out = outputs_of(count * size + 64, 0);
    out.size -= 64;
    for (int i = 0; i < 2; i++) {
        out.of[i] += aligned ? 64 - (uintptr_t)out.of[i] % 64 : 1;
        (size == 4 ? both[i]->to_float32 : both[i]->to_float16)(values, count, &map, out.of[i]);
    }
    if (map.streamed) both[1]->fence();
    EXPECT(agree(out));
    end_case();
}

static void test_image_kernels(int32_t simd) {
    static const size_t channel_counts[] = {1, 3, 4};
    const fastio__kernels *both[2] = {&fastio__kernels_scalar, fastio__kernels_for(simd)};
    int rearranged[2][2] = {{0}};
    for (size_t count = 1; count <= LONGEST; count++) {
        for (size_t taps = 1; taps <= 9; taps++) test_rows(both, count, taps);
        for (int i = 0; i < 3; i++) test_moves(both, count, channel_counts[i]);
        for (int i = 0; i < 4; i++) test_floats(both, count, i % 2 ? 2 : 4, i / 2);
        for (int i = 0; i < 18; i++)
            rearranged[i % 2][test_columns(both, count, channel_counts[i % 3], i % 2)]++;
    }
    for (int quick = 0; quick < 2 && both[1]->rearrange; quick++)
        EXPECT(rearranged[quick][0] > 50 && rearranged[quick][1] > 1000);
}

static void test_colour(const fastio__jpeg_kernels *both[2], size_t count) {
    const uint8_t *planes[3];
    for (int i = 0; i < 3; i++) planes[i] = samples(1 + count + FASTIO_SLACK) + 1;
    const int tall = (int)below(2);
    const outputs wide = outputs_of(2 * count, FASTIO_SLACK);
    const outputs rgb = outputs_of(3 * count, FASTIO_SLACK);
    const outputs grey = outputs_of(3 * count, FASTIO_SLACK);
    for (int i = 0; i < 2; i++) {
        both[i]->widen(planes[0], planes[tall], count, tall ? 8 : 4, tall ? 7 : 8, wide.of[i]);
        both[i]->to_rgb(planes[0], planes[1], planes[2], count, rgb.of[i]);
        both[i]->grey_to_rgb(planes[0], count, grey.of[i]);
    }
    EXPECT(agree(wide));
    EXPECT(agree(rgb));
    EXPECT(agree(grey));
    end_case();
}

/* What is added to a channel shows on black if it is positive, and on white if it is negative. */
static void test_every_chroma(const fastio__jpeg_kernels *both[2], uint8_t luma) {
    enum { COUNT = 256 * 256, SIZE = COUNT + FASTIO_SLACK };
    uint8_t *y = memset(buffer(SIZE), luma, SIZE), *cb = buffer(SIZE), *cr = buffer(SIZE);
    for (size_t i = 0; i < COUNT; i++) {
        cb[i] = (uint8_t)i;
        cr[i] = (uint8_t)(i >> 8);
    }
    const outputs rgb = outputs_of(3 * COUNT, FASTIO_SLACK);
    for (int i = 0; i < 2; i++) both[i]->to_rgb(y, cb, cr, COUNT, rgb.of[i]);
    EXPECT(agree(rgb));
    end_case();
}

/* `values` has `count` blocks row by row. Returns whether they were within the limit. */
static int test_idct(const fastio__jpeg_kernels *both[2], const int16_t *values, size_t count,
                     const int16_t quantiser[64]) {
    const size_t step = 64 * (1 + below(2)), out_step = 8 * (1 + below(2));
    const size_t length = (count - 1) * step + 64, stride = count * out_step + below(9);
    const outputs out = outputs_of(8 * stride, 0);
    int in_range[2];
    for (int i = 0; i < 2; i++) {
        int16_t *blocks = buffer(2 * length);
        for (size_t at = 0; at < 64 * count; at++)
            blocks[at / 64 * step + fastio__slot_of[at % 64]] = values[at];
        const fastio__block_row row = {blocks, count, step, quantiser, out.of[i], out_step, stride};
        in_range[i] = !!both[i]->idct(&row);
        EXPECT(!memcmp(blocks, buffer(2 * length), 2 * length));
    }
    EXPECT(in_range[0] == in_range[1]);
    EXPECT(!in_range[0] || agree(out));
    end_case();
    return in_range[0];
}

static void test_random_blocks(const fastio__jpeg_kernels *both[2]) {
    static const int largest[] = {3, 40, 200, 32767};
    int verdicts[2] = {0};
    for (size_t round = 0; round < 1200; round++) {
        int16_t values[64 * FASTIO_RUN_BLOCKS], quantiser[64];
        const size_t count = 1 + round % FASTIO_RUN_BLOCKS, sparseness = 1 + below(8);
        const int most = largest[below(4)];
        for (size_t i = 0; i < 64; i++) quantiser[i] = (int16_t)(1 + below(8));
        for (size_t i = 0; i < 64 * count; i++)
            values[i] = (int16_t)(below(sparseness) ? 0 : (int)below(2 * (size_t)most + 1) - most);
        verdicts[test_idct(both, values, count, quantiser)]++;
    }
    EXPECT(verdicts[0] > 200 && verdicts[1] > 600);
}

/* The first pass multiplies a block's top row by four, and adds 5.5 times the next to one side. */
static void test_blocks_at_the_limit(const fastio__jpeg_kernels *both[2]) {
    int16_t ones[64];
    for (size_t i = 0; i < 64; i++) ones[i] = 1;
    for (size_t column = 0; column < 8; column++) {
        for (int sign = -1; sign <= 1; sign += 2) {
            int16_t values[64] = {0};
            values[column] = (int16_t)(sign * FASTIO_IDCT_LIMIT / 4);
            EXPECT(!test_idct(both, values, 1, ones));
            values[column] = (int16_t)(values[column] - sign);
            EXPECT(test_idct(both, values, 1, ones));
            for (int side = -1; side <= 1; side += 2) {
                values[8 + column] = (int16_t)side;
                EXPECT(!test_idct(both, values, 1, ones));
            }
        }
    }
}

static void test_jpeg_kernels(int32_t simd) {
    const fastio__jpeg_kernels *both[2] = {&fastio__jpeg_kernels_scalar,
                                           fastio__jpeg_kernels_for(simd)};
    EXPECT((both[0] == both[1]) == (simd == FASTIO_SIMD_SCALAR));
    for (size_t round = 0; round < 4 * LONGEST; round++) test_colour(both, 1 + round % LONGEST);
    test_every_chroma(both, 0);
    test_every_chroma(both, 255);
    test_random_blocks(both);
    test_blocks_at_the_limit(both);
}

int main(void) {
    const simd_levels levels = levels_of_cpu();
    for (int i = 0; i < vector_levels(levels); i++) {
        printf("SIMD level: %s\n", level_name(levels.level[i]));
        test_image_kernels(levels.level[i]);
        test_jpeg_kernels(levels.level[i]);
    }
    return 0;
}
