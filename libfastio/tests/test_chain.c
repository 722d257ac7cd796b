/* Random chains of toy kernels, against the same kernels run one by one. */
#include "expect.h"

#include "fastio_chain.h"

enum { ROWS = 5, MOST_LINKS = 4, LONGEST = 40, POISON = 255 };

/* Fills the result by cycling backwards through the source, plus its row's setting. */
static int32_t turn(const void *source, void *dest, const void *settings, const void *constants,
                    const fastio_sheet *sheet, fastio_error *error) {
    (void)constants, (void)error;
    const uint8_t *in = source, amount = *(const uint8_t *)settings;
    for (int64_t i = 0; i < sheet->dest_size; i++) {
        uint8_t value = sheet->height ? in[sheet->height - 1 - i % sheet->height] : 0;
        ((uint8_t *)dest)[i] = (uint8_t)(value + amount);
    }
    return FASTIO_OK;
}

/* In place. It runs out of memory on a row whose setting is POISON. */
static int32_t triple(const void *source, void *dest, const void *settings, const void *constants,
                      const fastio_sheet *sheet, fastio_error *error) {
    (void)constants, (void)error;
    EXPECT(source == dest);
    const uint8_t amount = *(const uint8_t *)settings;
    uint8_t *values = dest;
    for (int64_t i = 0; i < sheet->dest_size; i++) values[i] = (uint8_t)(3 * values[i] + amount);
    return amount == POISON ? FASTIO_ERROR_MEMORY : FASTIO_OK;
}

typedef struct rows {
    int64_t lengths[ROWS];
    uint8_t values[ROWS][LONGEST];
} rows;

static void run_alone(const fastio_link *link, rows *r) {
    for (int row = 0; row < ROWS; row++) {
        if (!((const uint8_t *)link->chosen)[row]) continue;
        uint8_t before[LONGEST], *values = r->values[row];
        memcpy(before, values, LONGEST);
        fastio_sheet sheet = {.height = r->lengths[row]};
        if (link->result.shapes) r->lengths[row] = link->result.shapes[row];
        sheet.dest_size = r->lengths[row];
        link->kernel(link->result.shapes ? before : values, values,
                     (const uint8_t *)link->settings + row, NULL, &sheet, NULL);
    }
}

static void test_random_chain(uint64_t *state) {
    rows start, expected;
    fill_randomly(&start.values[0][0], sizeof start.values);
    for (int row = 0; row < ROWS; row++) start.lengths[row] = next_random(state) % LONGEST;
    expected = start;
    fastio_link links[MOST_LINKS];
    uint8_t settings[MOST_LINKS][ROWS], chosen[MOST_LINKS][ROWS];
    int64_t lengths[MOST_LINKS][ROWS];
    const size_t count = next_random(state) % (MOST_LINKS + 1);
    for (size_t i = 0; i < count; i++) {
        for (int row = 0; row < ROWS; row++) {
            settings[i][row] = (uint8_t)(next_random(state) % POISON);
            chosen[i][row] = next_random(state) % 4 != 0;
            lengths[i][row] = next_random(state) % LONGEST;
        }
        const int in_place = next_random(state) % 2;
        links[i] = (fastio_link){in_place ? triple : turn, settings[i], 1, .chosen = chosen[i],
                                 .result = {in_place ? NULL : lengths[i], 1, 1}};
        run_alone(&links[i], &expected);
    }

    /* Each row has a block of its own, so that a sanitizer sees its edges. */
    const rows untouched = start;
    uint8_t *blocks[ROWS];
    int64_t sources[ROWS], dests[ROWS];
    for (int row = 0; row < ROWS; row++) {
        const int64_t length = expected.lengths[row];
        EXPECT(blocks[row] = malloc(length ? (size_t)length : 1));
        const int inside = start.lengths[row] <= length && next_random(state) % 2;
        if (inside) memcpy(blocks[row], start.values[row], (size_t)start.lengths[row]);
        sources[row] = (int64_t)(uintptr_t)(inside ? blocks[row] : start.values[row]);
        dests[row] = (int64_t)(uintptr_t)blocks[row];
    }
    const fastio_chain chain = {sources, dests, {start.lengths, 1, 1}, {expected.lengths, 1, 1},
                                links,   count};
    const size_t cut = next_random(state) % (ROWS + 1);
    EXPECT(!fastio_chain_run(&chain, cut, ROWS - cut, NULL));
    EXPECT(!fastio_chain_run(&chain, 0, cut, NULL));
    for (int row = 0; row < ROWS; row++) {
        EXPECT(!memcmp(blocks[row], expected.values[row], (size_t)expected.lengths[row]));
        free(blocks[row]);
    }
    EXPECT(!memcmp(start.values, untouched.values, sizeof start.values));
}

static void test_failures_name_their_row(void) {
    uint8_t values[3] = {0}, settings[3] = {0, 0, POISON};
    int64_t ones[3] = {1, 1, 1}, lengths[3] = {1, 2, 1}, places[3];
    for (int row = 0; row < 3; row++) places[row] = (int64_t)(uintptr_t)&values[row];
    const fastio_link link = {triple, settings, 1, .chosen = NULL};
    fastio_chain chain = {places, places, {ones, 1, 1}, {ones, 1, 1}, &link, 1};
    fastio_error error;
    EXPECT(fastio_chain_run(&chain, 1, 2, &error) == FASTIO_ERROR_MEMORY && error.item == 1);
    chain.dest.shapes = lengths;
    EXPECT(fastio_chain_run(&chain, 0, 3, &error) == FASTIO_ERROR_ARGUMENT && error.item == 1);
}

int main(void) {
    uint64_t state = 1;
    for (int i = 0; i < 5000; i++) test_random_chain(&state);
    test_failures_name_their_row();
    return 0;
}
