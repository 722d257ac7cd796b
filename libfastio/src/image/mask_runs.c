/* Draws masks from their runs, after any moves.
 *
 * Runs go down the columns, but masks are stored by rows. So each end of a run becomes a change
 * that is due at some row of the result, and every row is a copy of one line that takes them in. */
#include "error.h"
#include "picks.h"
#include "streaming.h"

/* Masks this large leave the cache before they are used, so they need not pass through it. */
#define STREAMED_BYTES (256 * 1024)

typedef struct change {
    size_t column;
    const struct change *next; /* in the same row */
} change;

typedef struct drawing {
    fastio_mask_runs runs;
    int64_t next_run;
    uint64_t left_of_run;
    fastio__picked y, x;
    const size_t *y_borders, *x_borders;
    const change **due; /* for each row of the result, and one more */
    change *changes;
    const uint8_t *fill, *one;
    size_t size; /* of a value */
    uint8_t *line, *blank;
} drawing;

/* Where each border between a mask's rows, or columns, lies in the result. */
static const size_t *borders_of(fastio__picked axis, int64_t length, fastio__arena *arena) {
    size_t *borders = fastio__allocate(arena, (size_t)length + 1, sizeof *borders);
    if (arena->failed) return NULL;
    size_t place = axis.reversed ? axis.end : axis.first;
    for (int64_t border = 0; border <= length; border++) {
        if (axis.reversed)
            while (place > axis.first && axis.origins[place - 1] < border) place--;
        else
            while (place < axis.end && axis.origins[place] < border) place++;
        borders[border] = place;
    }
    return borders;
}

static void add_change(drawing *d, size_t row, size_t column, change **spare) {
    **spare = (change){column, d->due[row]};
    d->due[row] = (*spare)++;
}

/* Notes the changes for a mask's pixels from `start` to `end`, which are ones. */
static void add_ones(drawing *d, uint64_t start, uint64_t end, change **spare) {
    const uint64_t height = (uint64_t)d->runs.height;
    for (uint64_t column = start / height; start < end; start = ++column * height) {
        const size_t top = d->y_borders[start - column * height];
        const size_t bottom = d->y_borders[FASTIO_MIN(end - column * height, height)];
        if (top == bottom || d->x_borders[column] == d->x_borders[column + 1]) continue;
        add_change(d, top, (size_t)column, spare);
        add_change(d, bottom, (size_t)column, spare);
    }
}

static uint32_t length_of_run(const fastio_mask_runs *runs, int64_t run) {
    const uint8_t *b = (const uint8_t *)(uintptr_t)runs->lengths + 4 * run;
    return b[0] | (uint32_t)b[1] << 8 | (uint32_t)b[2] << 16 | (uint32_t)b[3] << 24;
}

/* Reads the next mask, and notes its changes if it is kept. Returns 0 if the runs end too soon. */
static int read_mask(drawing *d, int kept) {
    const uint64_t area = (uint64_t)d->runs.height * (uint64_t)d->runs.width;
    change *spare = d->changes;
    for (uint64_t at = 0; at < area;) {
        if (!d->left_of_run) {
            if (d->next_run == d->runs.runs) return 0;
            d->left_of_run = length_of_run(&d->runs, d->next_run++);
        }
        const uint64_t length = FASTIO_MIN(d->left_of_run, area - at);
        if (kept && d->next_run % 2 == 0) add_ones(d, at, at + length, &spare);
        at += length;
        d->left_of_run -= length;
    }
    return 1;
}

static void invert_column(const drawing *d, size_t column) {
    const size_t *borders = d->x_borders + column, size = d->size;
    const size_t first = borders[d->x.reversed], end = borders[!d->x.reversed];
    for (size_t x = first; x < end; x++)
        for (size_t byte = 0; byte < size; byte++) d->line[x * size + byte] ^= d->one[byte];
}

/* Changes come in pairs, so the line and `due` are left as they were before the mask was read. */
static uint8_t *draw_mask(const drawing *d, uint8_t *out) {
    const size_t stride = d->x.length * d->size;
    const int streamed = d->y.length * stride >= STREAMED_BYTES && stride % 64 == 0;
    for (size_t row = 0;; row++, out += stride) {
        for (; d->due[row]; d->due[row] = d->due[row]->next) invert_column(d, d->due[row]->column);
        if (row == d->y.length) return out;
        const uint8_t *line = row >= d->y.first && row < d->y.end ? d->line : d->blank;
        if (streamed) fastio__copy_streaming(out, line, stride, line);
        else memcpy(out, line, stride);
    }
}

static void prepare(drawing *d, const fastio_pick *picks, size_t moves, fastio__arena *arena) {
    d->y = fastio__pick(picks, moves, arena);
    d->x = fastio__pick(picks + 1, moves, arena);
    d->y_borders = borders_of(d->y, d->runs.height, arena);
    d->x_borders = borders_of(d->x, d->runs.width, arena);
    d->due = fastio__allocate(arena, d->y.length + 1, sizeof *d->due);
    /* Every other run has two changes, and two more for each further column that it reaches. */
    const size_t most_changes = (size_t)(d->runs.runs + 2 * d->runs.width);
    d->changes = fastio__allocate(arena, most_changes, sizeof *d->changes);
    d->line = fastio__allocate(arena, d->x.length, d->size);
    d->blank = fastio__allocate(arena, d->x.length, d->size);
    if (arena->failed) return;
    for (size_t row = 0; row <= d->y.length; row++) d->due[row] = NULL;
    fastio__repeat(d->fill, d->size, d->x.length, d->blank);
    memcpy(d->line, d->blank, d->x.length * d->size);
    memset(d->line + d->x.first * d->size, 0, (d->x.end - d->x.first) * d->size);
}

/* The number of moves, or 0 if any length is wrong. */
static size_t checked_moves(const fastio_mask_runs *runs, const fastio_sheet *sheet) {
    if (sheet->settings_size < (int64_t)sizeof *runs || sheet->constants_size % 2) return 0;
    if (runs->runs < 0 || runs->runs > INT64_MAX / 4) return 0;
    int64_t kept = 0;
    for (int64_t mask = 0; mask < runs->masks; mask++)
        kept += ((const uint8_t *)(uintptr_t)runs->kept)[mask] != 0;
    if (!kept || sheet->dest_size % kept) return 0;
    const fastio_pick *picks = (const fastio_pick *)(runs + 1);
    const int64_t picks_size = sheet->settings_size - (int64_t)sizeof *runs;
    const size_t moves = fastio__count_moves(picks, picks_size, runs->height, runs->width);
    const int64_t mask_size = sheet->dest_size / kept;
    return fastio__is_size_after(mask_size, picks, moves, sheet->constants_size / 2) ? moves : 0;
}

int32_t fastio_mask_runs_kernel(const void *source, void *dest, const void *settings,
                                const void *constants, const fastio_sheet *sheet,
                                fastio_error *error) {
    (void)source;
    const fastio_mask_runs *runs = settings;
    const size_t size = (size_t)sheet->constants_size / 2;
    const size_t moves = checked_moves(runs, sheet);
    if (!moves) return fastio__fail(error, FASTIO_ERROR_ARGUMENT, "masks do not fit their moves");
    drawing d = {.runs = *runs, .fill = constants, .size = size};
    d.one = d.fill + size;
    fastio__arena arena = {0};
    prepare(&d, (const fastio_pick *)(runs + 1), moves, &arena);
    int32_t status = arena.failed ? FASTIO_ERROR_MEMORY : FASTIO_OK;
    const uint8_t *kept = (const uint8_t *)(uintptr_t)runs->kept;
    uint8_t *out = dest;
    for (int64_t mask = 0; mask < runs->masks && !status; mask++) {
        if (!read_mask(&d, kept[mask]))
            status = fastio__fail(error, FASTIO_ERROR_CORRUPT, "the run lengths are cut short");
        else if (kept[mask]) out = draw_mask(&d, out);
    }
    fastio__end_streaming();
    fastio__arena_free(&arena);
    return status;
}
