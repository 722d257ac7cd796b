/* Moves a mask that is held as pixels. */
#include "picks.h"

#include "error.h"
#include "simd.h"

size_t fastio__count_moves(const fastio_pick *picks, int64_t size, int64_t height, int64_t width) {
    if (size < 0 || (size_t)size % (2 * sizeof *picks)) return 0;
    const size_t count = (size_t)size / sizeof *picks;
    int64_t sides[2] = {height, width};
    for (size_t i = 0; i < count; i++) {
        const fastio_pick pick = picks[i];
        const int known = pick.kind == FASTIO_PICK_CROP || pick.kind == FASTIO_PICK_RESIZE ||
                          (pick.kind == FASTIO_PICK_FLIP && pick.length == pick.old_length);
        if (!known || pick.old_length != sides[i % 2]) return 0;
        if (!fastio__is_side(pick.old_length) || !fastio__is_side(pick.length)) return 0;
        sides[i % 2] = pick.length;
    }
    return count / 2;
}

static int64_t origin_of(int64_t place, const fastio_pick *pick) {
    if (pick->kind == FASTIO_PICK_FLIP) place = pick->length - 1 - place;
    else if (pick->kind == FASTIO_PICK_CROP) place += FASTIO_MIN(pick->start, pick->old_length);
    else place = (2 * place + 1) * pick->old_length / (2 * pick->length);
    return place >= 0 && place < pick->old_length ? place : -1;
}

fastio__picked fastio__pick(const fastio_pick *picks, size_t moves, fastio__arena *arena) {
    fastio__picked axis = {.length = (size_t)picks[2 * (moves - 1)].length};
    int64_t *origins = axis.origins = fastio__allocate(arena, axis.length, sizeof *origins);
    if (!origins) return axis;
    for (size_t place = 0; place < axis.length; place++) origins[place] = (int64_t)place;
    while (moves--) {
        const fastio_pick pick = picks[2 * moves];
        axis.reversed ^= pick.kind == FASTIO_PICK_FLIP;
        for (size_t place = 0; place < axis.length; place++)
            if (origins[place] >= 0) origins[place] = origin_of(origins[place], &pick);
    }
    while (axis.first < axis.length && origins[axis.first] < 0) axis.first++;
    for (axis.end = axis.first; axis.end < axis.length && origins[axis.end] >= 0;) axis.end++;
    return axis;
}

FASTIO_INLINE void pick_values(const uint8_t *row, fastio__picked x, size_t size, uint8_t *out) {
    for (size_t place = x.first; place < x.end; place++)
        memcpy(out + place * size, row + (size_t)x.origins[place] * size, size);
}

static void pick_row(const uint8_t *row, fastio__picked x, const uint8_t *fill, size_t size,
                     uint8_t *out) {
    fastio__repeat(fill, size, x.first, out);
    /* A size that the compiler knows is several times faster. */
    if (size == 1) pick_values(row, x, 1, out);
    else if (size == 2) pick_values(row, x, 2, out);
    else if (size == 4) pick_values(row, x, 4, out);
    else if (size == 8) pick_values(row, x, 8, out);
    else pick_values(row, x, size, out);
    fastio__repeat(fill, size, x.length - x.end, out + x.end * size);
}

int32_t fastio_mask_kernel(const void *source, void *dest, const void *settings,
                           const void *constants, const fastio_sheet *sheet, fastio_error *error) {
    const fastio_pick *picks = settings;
    const int64_t height = sheet->height, width = sheet->width;
    const size_t moves = fastio__count_moves(picks, sheet->settings_size, height, width);
    if (!fastio__is_size_of(sheet->source_size, height, width, sheet->constants_size) ||
        !fastio__is_size_after(sheet->dest_size, picks, moves, sheet->constants_size))
        return fastio__fail(error, FASTIO_ERROR_ARGUMENT, "a mask does not fit its moves");
    fastio__arena arena = {0};
    const fastio__picked y = fastio__pick(picks, moves, &arena);
    const fastio__picked x = fastio__pick(picks + 1, moves, &arena);
    const size_t size = (size_t)sheet->constants_size, stride = x.length * size;
    const size_t source_stride = (size_t)width * size;
    const uint8_t *mask = source;
    for (size_t row = 0; row < y.length && !arena.failed; row++) {
        uint8_t *out = (uint8_t *)dest + row * stride;
        if (row && y.origins[row] == y.origins[row - 1]) memcpy(out, out - stride, stride);
        else if (y.origins[row] < 0) fastio__repeat(constants, size, x.length, out);
        else pick_row(mask + (size_t)y.origins[row] * source_stride, x, constants, size, out);
    }
    const int32_t status = arena.failed ? FASTIO_ERROR_MEMORY : FASTIO_OK;
    fastio__arena_free(&arena);
    return status;
}
