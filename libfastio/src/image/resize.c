#include "resize.h"

#include <string.h>

/* Each quick tap adds at most 1/128 of a level of error. Pillow's intermediate rounding adds half a
 * level, so with this many taps in both passes together the results are one level apart at most. */
#define QUICK_TAPS 62

fastio__method fastio__resize_method(const fastio__axis *y, const fastio__axis *x, int32_t filter) {
    if (y->crop_length == y->resized_length && x->crop_length == x->resized_length)
        return FASTIO_COPY;
    if (filter == FASTIO_FILTER_NEAREST) return FASTIO_NEAREST;
    /* The quick kernels take no negative weights. */
    if (filter != FASTIO_FILTER_BICUBIC && filter != FASTIO_FILTER_LANCZOS &&
        fastio__taps_bound(y, filter) + fastio__taps_bound(x, filter) <= QUICK_TAPS)
        return FASTIO_QUICK;
    int very_tall = y->crop_length > 100 * (int64_t)x->crop_length;
    return very_tall && y->resized_length < y->crop_length ? FASTIO_EXACT_ROWS_FIRST : FASTIO_EXACT;
}

void fastio__resize_plan(fastio__resize *resize, const fastio__axis *y, const fastio__axis *x,
                         int32_t filter, fastio__arena *arena) {
    if (filter == FASTIO_FILTER_AREA &&
        (y->crop_length < y->resized_length || x->crop_length < x->resized_length))
        filter = FASTIO_FILTER_AREA_PAIRS;
    resize->method = fastio__resize_method(y, x, filter);
    if (resize->method == FASTIO_COPY) {
        resize->y = (fastio__taps){.first = y->window_start, .length = y->window_length};
        resize->x = (fastio__taps){.first = x->window_start, .length = x->window_length};
        return;
    }
    int quick = resize->method == FASTIO_QUICK;
    fastio__taps_make(&resize->y, y, filter, quick ? FASTIO_QUICK_ROW_BITS : FASTIO_EXACT_BITS,
                      arena);
    fastio__taps_make(&resize->x, x, filter, quick ? FASTIO_QUICK_COLUMN_BITS : FASTIO_EXACT_BITS,
                      arena);
}

static void copy(fastio__rows *rows, int flip_x, const fastio__store *store, uint8_t *line) {
    const size_t width = store->width, channels = store->channels;
    if (!rows->decode && rows->stride == width * channels && !flip_x && !store->flip_y) {
        fastio__store_pixels(store, 0, rows->pixels, store->height * width);
        return;
    }
    for (size_t y = 0; y < store->height && !rows->status; y++) {
        const uint8_t *row = fastio__row(rows, (int32_t)y);
        uint8_t *direct = fastio__store_direct(store, y);
        if (flip_x) store->kernels->mirror(row, width, channels, direct ? direct : line);
        if (!flip_x || !direct) fastio__store_pixels(store, y, flip_x ? line : row, width);
    }
}

FASTIO_INLINE void pick_pixels(const uint8_t *row, const fastio__taps *taps, size_t channels,
                               int flip_x, uint8_t *out) {
    const int32_t *starts = taps->starts;
    for (size_t x = 0, count = (size_t)taps->count; x < count; x++)
        memcpy(out + (flip_x ? count - 1 - x : x) * channels, row + (size_t)starts[x] * channels,
               channels);
}

static void nearest(const fastio__resize *resize, fastio__rows *rows, int flip_x,
                    const fastio__store *store, uint8_t *line) {
    for (size_t y = 0; y < store->height && !rows->status; y++) {
        const uint8_t *row = fastio__row(rows, resize->y.starts[y]);
        if (store->channels == 1) pick_pixels(row, &resize->x, 1, flip_x, line);
        else if (store->channels == 3) pick_pixels(row, &resize->x, 3, flip_x, line);
        else pick_pixels(row, &resize->x, 4, flip_x, line);
        fastio__store_pixels(store, y, line, store->width);
    }
}

/* The column pass, with its padded input. As a decoder it makes the rows for a later row pass. */
typedef struct column_pass {
    const fastio__kernels *kernels;
    fastio__columns columns;
    void *input;
    size_t input_count;
    fastio__rows *source;
    int32_t next_row;
} column_pass;

static int32_t resize_next_row(void *decoder, uint8_t *row) {
    column_pass *pass = decoder;
    memcpy(pass->input, fastio__row(pass->source, pass->next_row++), pass->input_count);
    pass->kernels->exact_columns(pass->input, &pass->columns, row);
    return pass->source->status;
}

static void filter(const fastio__resize *resize, fastio__rows *rows, int flip_x,
                   const fastio__store *store, uint8_t *line, fastio__arena *arena) {
    const fastio__kernels *kernels = store->kernels;
    const size_t channels = store->channels;
    column_pass pass = {kernels, .input_count = (size_t)resize->x.length * channels,
                        .source = rows};
    const size_t room = pass.input_count + ((size_t)resize->x.longest + 1) * channels;
    pass.input = fastio__allocate(arena, room, sizeof(int16_t));
    const int quick = resize->method == FASTIO_QUICK;
    fastio__columns_make(&pass.columns, &resize->x, channels, quick, flip_x, arena);
    if (kernels->rearrange && !arena->failed) kernels->rearrange(&pass.columns, quick, arena);
    fastio__rows narrowed = {resize_next_row, .decoder = &pass, .stride = store->width * channels};
    if (resize->method == FASTIO_EXACT) {
        fastio__rows_keep(rows, 1, arena);
        rows = &narrowed;
    }
    fastio__rows_keep(rows, resize->y.longest, arena);
    const uint8_t **window = fastio__allocate(arena, (size_t)resize->y.longest, sizeof *window);
    if (arena->failed) return;
    memset(pass.input, 0, room * sizeof(int16_t));

    for (size_t y = 0; y < store->height; y++) {
        const int32_t *weights = resize->y.weights + y * resize->y.stride;
        const size_t taps = (size_t)resize->y.sizes[y];
        for (size_t tap = 0; tap < taps; tap++)
            window[tap] = fastio__row(rows, resize->y.starts[y] + (int32_t)tap);
        if (rows->status) return;
        fastio__store_expect(store, y + 2);
        if (quick) {
            kernels->quick_rows(window, weights, taps, pass.input_count, pass.input);
            kernels->quick_columns(pass.input, &pass.columns, line);
        } else if (resize->method == FASTIO_EXACT) {
            kernels->exact_rows(window, weights, taps, store->width * channels, line);
        } else {
            kernels->exact_rows(window, weights, taps, pass.input_count, pass.input);
            kernels->exact_columns(pass.input, &pass.columns, line);
        }
        fastio__store_pixels(store, y, line, store->width);
    }
}

int32_t fastio__resize_run(const fastio__resize *resize, fastio__rows *rows, int flip_x,
                           const fastio__store *store, fastio__arena *arena, fastio_error *error) {
    const int filtered = resize->method != FASTIO_COPY && resize->method != FASTIO_NEAREST;
    uint8_t *line = fastio__allocate(arena, store->width, store->channels);
    if (!filtered) fastio__rows_keep(rows, 1, arena);
    if (arena->failed) return fastio__out_of_memory(error);
    if (filtered) filter(resize, rows, flip_x, store, line, arena);
    else if (resize->method == FASTIO_COPY) copy(rows, flip_x, store, line);
    else nearest(resize, rows, flip_x, store, line);
    return arena->failed ? fastio__out_of_memory(error) : rows->status;
}
