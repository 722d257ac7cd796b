/* The kernels for masks, margins and types match plain references, and refuse wrong lengths. */
#include "expect.h"

#include "fastio_image.h"
#include "fastio_targets.h"

enum { MOST_MOVES = 4, MOST_MASKS = 3, MOST_SIDE = 12, AREA = MOST_SIDE * MOST_SIDE, FILL = 9 };

static uint64_t seed = 1;

static int64_t below(int64_t limit) { return next_random(&seed) % limit; }

typedef struct call {
    fastio_kernel kernel;
    const void *source, *settings, *constants;
    fastio_sheet sheet;
} call;

/* Each buffer has exactly its stated size, so that a sanitizer sees an overrun. */
static void *block(const void *bytes, int64_t size) {
    void *copy = malloc(size > 0 ? (size_t)size : 1);
    EXPECT(copy);
    if (bytes && size > 0) memcpy(copy, bytes, (size_t)size);
    return copy;
}

static int32_t status_of(call c, const void *expected) {
    void *source = block(c.source, c.sheet.source_size), *dest = block(NULL, c.sheet.dest_size);
    void *settings = block(c.settings, c.sheet.settings_size);
    void *constants = block(c.constants, c.sheet.constants_size);
    fastio_error error;
    const int32_t status = c.kernel(source, dest, settings, constants, &c.sheet, &error);
    if (expected) EXPECT(status == FASTIO_OK && !memcmp(dest, expected, (size_t)c.sheet.dest_size));
    free(source), free(dest), free(settings), free(constants);
    return status;
}

/* `member` belongs to the call, or to what it points to. */
static void refuses(const call *c, int64_t *member, int64_t wrong) {
    const int64_t right = *member;
    *member = wrong;
    EXPECT(status_of(*c, NULL) == FASTIO_ERROR_ARGUMENT);
    *member = right;
}

static void check(call *c, const void *expected) {
    status_of(*c, expected);
    fastio_sheet *s = &c->sheet;
    int64_t *sizes[] = {&s->source_size, &s->dest_size, &s->settings_size, &s->constants_size};
    for (int i = 0; i < 4; i++) {
        if (!*sizes[i]) continue;
        refuses(c, sizes[i], *sizes[i] - 1);
        refuses(c, sizes[i], 0);
        refuses(c, sizes[i], -*sizes[i]);
    }
    refuses(c, &s->dest_size, s->dest_size + 1);
}

typedef struct mask {
    int64_t sides[2];
    uint8_t labels[MOST_SIDE][MOST_SIDE];
} mask;

static mask some_mask(int64_t height, int64_t width) {
    mask m = {{height, width}, {{0}}};
    for (int i = 0; i < AREA; i++) m.labels[i / MOST_SIDE][i % MOST_SIDE] = (uint8_t)below(2);
    return m;
}

static int64_t some_moves(int64_t height, int64_t width, fastio_pick *picks) {
    const int64_t moves = 1 + below(MOST_MOVES);
    for (int64_t i = 0; i < 2 * moves; i++) {
        const int64_t kind = below(3), old = i > 1 ? picks[i - 2].length : i ? width : height;
        const int64_t length = kind == FASTIO_PICK_FLIP ? old : 1 + below(MOST_SIDE);
        picks[i] = (fastio_pick){kind, old, length, below(9) - 4};
    }
    return moves;
}

static int64_t origin(fastio_pick pick, int64_t place) {
    if (pick.kind == FASTIO_PICK_CROP) return place + pick.start;
    if (pick.kind == FASTIO_PICK_FLIP) return pick.length - 1 - place;
    return (2 * place + 1) * pick.old_length / (2 * pick.length);
}

static mask moved(mask m, const fastio_pick *picks, int64_t moves) {
    for (; moves--; picks += 2) {
        const mask old = m;
        m.sides[0] = picks[0].length, m.sides[1] = picks[1].length;
        for (int64_t y = 0; y < m.sides[0]; y++) {
            for (int64_t x = 0; x < m.sides[1]; x++) {
                const int64_t row = origin(picks[0], y), column = origin(picks[1], x);
                const int inside =
                    row >= 0 && row < old.sides[0] && column >= 0 && column < old.sides[1];
                m.labels[y][x] = inside ? old.labels[row][column] : FILL;
            }
        }
    }
    return m;
}

/* Each label fills all the bytes of its value. Returns how many were written. */
static int64_t store(mask m, int64_t size, uint8_t *out) {
    const int64_t bytes = m.sides[0] * m.sides[1] * size;
    for (int64_t i = 0; i < bytes; i++)
        out[i] = m.labels[i / size / m.sides[1]][i / size % m.sides[1]];
    return bytes;
}

static void refuses_wrong_moves(const call *c, fastio_pick *picks, int64_t moves) {
    fastio_pick *pick = picks + below(2 * moves);
    refuses(c, &pick->kind, 3);
    refuses(c, &pick->old_length, pick->old_length + 1);
    refuses(c, &pick->length, pick->length + 1);
    refuses(c, &pick->length, INT64_MAX);
    pick->start = below(2) ? INT64_MAX : INT64_MIN;
    EXPECT(status_of(*c, NULL) == FASTIO_OK);
}

static void check_mask(void) {
    const int64_t height = 1 + below(MOST_SIDE), width = 1 + below(MOST_SIDE), size = 1 + below(8);
    uint8_t source[AREA * 8], expected[AREA * 8], fill[8];
    fastio_pick picks[2 * MOST_MOVES];
    const int64_t moves = some_moves(height, width, picks);
    const mask m = some_mask(height, width);
    memset(fill, FILL, sizeof fill);
    call c = {fastio_mask_kernel, source, picks, fill, {.height = height, .width = width}};
    c.sheet.source_size = store(m, size, source);
    c.sheet.dest_size = store(moved(m, picks, moves), size, expected);
    c.sheet.settings_size = 2 * moves * (int64_t)sizeof *picks;
    c.sheet.constants_size = size;
    check(&c, expected);
    refuses(&c, &c.sheet.width, width + 1);
    refuses_wrong_moves(&c, picks, moves);
}

static void check_runs(void) {
    const int64_t height = 1 + below(MOST_SIDE), width = 1 + below(MOST_SIDE), size = 1 + below(8);
    uint8_t lengths[MOST_MASKS * AREA + 1][4] = {{0}}, kept[MOST_MASKS];
    uint8_t expected[MOST_MASKS * AREA * 8], constants[16];
    struct {
        fastio_mask_runs runs;
        fastio_pick picks[2 * MOST_MOVES];
    } s;
    const int64_t moves = some_moves(height, width, s.picks), masks = 1 + below(MOST_MASKS);
    call c = {fastio_mask_runs_kernel, NULL, &s, constants, {.constants_size = 2 * size}};
    int64_t run = 0;
    for (int64_t i = 0; i < masks; i++) {
        const mask m = some_mask(height, width);
        for (int64_t at = 0; at < height * width; at++) {
            run += m.labels[at % height][at / height] != run % 2;
            lengths[run][0]++;
        }
        kept[i] = i == masks - 1 || below(2);
        if (!kept[i]) continue;
        c.sheet.dest_size += store(moved(m, s.picks, moves), size, expected + c.sheet.dest_size);
    }
    s.runs = (fastio_mask_runs){
        (int64_t)(uintptr_t)lengths, run + 1, (int64_t)(uintptr_t)kept, masks, height, width};
    memset(constants, 1, sizeof constants);
    memset(constants, FILL, (size_t)size);
    c.sheet.settings_size = (int64_t)sizeof s.runs + 2 * moves * (int64_t)sizeof *s.picks;
    check(&c, expected);
    refuses(&c, &c.sheet.settings_size, sizeof s.runs);
    refuses(&c, &s.runs.runs, -1);
    refuses(&c, &s.runs.masks, masks - 1);
    refuses(&c, &s.runs.height, height + 1);
    refuses_wrong_moves(&c, s.picks, moves);
    s.runs.runs--;
    EXPECT(status_of(c, NULL) == FASTIO_ERROR_CORRUPT);
}

static void check_margins(void) {
    const int64_t channels = below(2) ? 3 : below(2) ? 4 : 1;
    fastio_margins m = {.frame_height = 1 + below(MOST_SIDE), .frame_width = 1 + below(MOST_SIDE)};
    m.top = below(m.frame_height), m.height = below(m.frame_height - m.top + 1);
    m.left = below(m.frame_width), m.width = below(m.frame_width - m.left + 1);
    struct {
        fastio_image_options options;
        uint8_t fill[4];
    } k = {{.channels = (int32_t)channels, .scale = {2, 2, 2, 2}}, {1, 2, 3, 4}};
    const int floats = k.options.planar = (int32_t)below(2);
    k.options.dtype = floats ? FASTIO_DTYPE_FLOAT32 : FASTIO_DTYPE_UINT8;
    uint8_t source[AREA * 4], bytes[AREA * 4];
    float planes[AREA * 4];
    fill_randomly(source, sizeof source);
    const int64_t area = m.frame_height * m.frame_width;
    for (int64_t i = 0; i < area * channels; i++) {
        const int64_t pixel = i / channels, channel = i % channels;
        const int64_t y = pixel / m.frame_width - m.top, x = pixel % m.frame_width - m.left;
        const int inside = y >= 0 && y < m.height && x >= 0 && x < m.width;
        bytes[i] = inside ? source[(y * m.width + x) * channels + channel] : k.fill[channel];
        planes[channel * area + pixel] = 2.0f * bytes[i];
    }
    call c = {fastio_margins_kernel, source, &m, &k, {.settings_size = sizeof m}};
    c.sheet.source_size = m.height * m.width * channels;
    c.sheet.dest_size = area * channels * (floats ? 4 : 1);
    c.sheet.constants_size = (int64_t)sizeof k.options + channels;
    check(&c, floats ? (const void *)planes : bytes);
    refuses(&c, &m.top, m.frame_height - m.height + 1);
    refuses(&c, &m.left, -1);
    refuses(&c, &m.frame_width, INT64_MIN);
    k.options.dtype = 3;
    EXPECT(status_of(c, NULL) == FASTIO_ERROR_ARGUMENT);
}

static void check_values(fastio_kernel kernel, const void *source, int64_t source_size,
                         const void *expected, int64_t dest_size) {
    uint8_t longer[32] = {0};
    memcpy(longer, source, (size_t)source_size);
    call c = {kernel, longer, NULL, NULL, {.source_size = source_size, .dest_size = dest_size}};
    check(&c, expected);
    refuses(&c, &c.sheet.source_size, source_size + 1);
}

static void check_types(void) {
    const uint8_t labels[] = {0, 1, 255};
    const int16_t shorts[] = {0, 1, 255};
    const int32_t ints[] = {0, 1, 255};
    const int64_t longs[] = {0, 1, 255};
    check_values(fastio_widen_kernel, labels, sizeof labels, shorts, sizeof shorts);
    check_values(fastio_widen_kernel, labels, sizeof labels, ints, sizeof ints);
    check_values(fastio_widen_kernel, labels, sizeof labels, longs, sizeof longs);

    /* Two ties, a number just past a tie, the largest float, and a NaN with every bit set. */
    const uint32_t floats[6] = {0x3F808000, 0x3F818000, 0xBF808001, 0x7F7FFFFF, 0xFFFFFFFF, 0};
    const uint16_t halves[6] = {0x3F80, 0x3F82, 0xBF81, 0x7F80, 0x7FC0, 0};
    uint32_t rounded[6];
    for (int i = 0; i < 6; i++) rounded[i] = (uint32_t)halves[i] << 16;
    check_values(fastio_bfloat16_kernel, floats, sizeof floats, halves, sizeof halves);
    check_values(fastio_bfloat16_kernel, floats, sizeof floats, rounded, sizeof rounded);
}

int main(void) {
    for (int i = 0; i < 1000; i++) {
        check_mask();
        check_runs();
        check_margins();
    }
    check_types();
    return 0;
}
