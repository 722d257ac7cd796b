#include "windows.h"

#include <string.h>

/* Sets where each span's taps start, and where those that its window must hold end. */
static int32_t find_reaches(const fastio__columns *columns, size_t held_taps, size_t spans,
                            int32_t *starts, int32_t *ends) {
    const size_t channels = columns->channels, last_value = columns->count * channels - 1;
    int32_t longest = 0;
    for (size_t span = 0; span < spans; span++) {
        /* Offsets only rise, or only fall, so the first and last pixels bound the rest. */
        const uint32_t first = (uint32_t)FASTIO_MIN(span * FASTIO_SPAN, last_value);
        const uint32_t last = (uint32_t)FASTIO_MIN(first + FASTIO_SPAN - 1, last_value);
        const int32_t a = columns->offsets[first / channels], b = columns->offsets[last / channels];
        starts[span] = FASTIO_MIN(a, b);
        ends[span] = FASTIO_MAX(a, b) + (int32_t)(held_taps * channels);
        longest = FASTIO_MAX(longest, ends[span] - starts[span]);
    }
    return longest;
}

/* Fills one value's place in each row of its span but the first. */
static void set_weights(const fastio__columns *columns, int quick, size_t x, size_t lane,
                        fastio__span_row *row) {
    for (size_t tap = 0; tap < columns->taps; tap += 2) {
        if (quick) {
            memcpy((++row)->pairs[lane], fastio__quick_pair(columns, x, tap / 2), 4);
            continue;
        }
        const int16_t *parts = columns->parts + 2 * (x * columns->taps + tap);
        memcpy((++row)->pairs[lane], parts, 4);
        memcpy((++row)->pairs[lane], parts + 2, 4);
    }
}

void fastio__windows_make(fastio__columns *columns, int quick, fastio__arena *arena) {
    const fastio__columns given = *columns;
    const size_t channels = given.channels, span_rows = 1 + (quick ? given.taps / 2 : given.taps);
    const size_t spans = (given.count * channels + 2 * FASTIO_SPAN - 1) / (2 * FASTIO_SPAN) * 2;
    int32_t *starts = fastio__allocate(arena, 2 * spans, sizeof *starts);
    if (!starts) return;
    int32_t *ends = starts + spans;
    const int32_t reach = find_reaches(&given, quick ? given.taps : 2, spans, starts, ends);
    if (reach > FASTIO_WIDE_WINDOW) return;
    const int size = reach > FASTIO_NARROW_WINDOW ? FASTIO_WIDE_WINDOW : FASTIO_NARROW_WINDOW;
    /* Where there is room, a window starts earlier, so that fewer loads cross a cache line. */
    for (size_t span = 0; span < spans; span++)
        if (ends[span] - (starts[span] & -16) <= size) starts[span] &= -16;

    fastio__windows *windows = fastio__allocate(arena, 1, sizeof *windows);
    fastio__span_row *rows = fastio__allocate(arena, spans, span_rows * sizeof *rows);
    if (arena->failed) return;
    memset(rows + (spans - 2) * span_rows, 0, 2 * span_rows * sizeof *rows);
    for (size_t x = 0, value = 0; x < given.count; x++) {
        for (size_t channel = 0; channel < channels; channel++, value++) {
            const size_t span = value / FASTIO_SPAN, lane = value % FASTIO_SPAN;
            const size_t place = (size_t)(given.offsets[x] - starts[span]) + channel;
            fastio__span_row *row = rows + span * span_rows;
            row->pairs[lane][0] = (int16_t)place;
            row->pairs[lane][1] = (int16_t)(place + channels);
            set_weights(&given, quick, x, lane, row);
        }
    }
    *windows = (fastio__windows){spans, size, starts, rows};
    columns->windows = windows;
}
