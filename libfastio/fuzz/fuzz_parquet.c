/* libFuzzer's target for Parquet. An input is a byte of settings, a count of rows, and then a
 * footer or some pages. Beyond memory safety, it checks that each cell that is found can be rebuilt
 * from its stored bytes alone, and that its neighbours make no difference to it. */
#include "expect.h"

#include "fastio_io.h"
#include "fastio_parquet.h"

enum { INPUT_SETTINGS, INPUT_ROWS, INPUT_DATA };
enum { MOST_ROWS = 255, LARGEST_FORGERY = 1 << 18 };

/* It has the exact size, so that the sanitizer sees any byte too many. */
static uint8_t *allocated(size_t size) {
    uint8_t *bytes = malloc(size);
    EXPECT(bytes);
    return bytes;
}

static void exercise_footer(const uint8_t *data, size_t size, size_t rows) {
    static const uint64_t paths[] = {0x040101, 0x04010305, 0x04010309};
    int64_t *table = (int64_t *)allocated(rows * 5 * sizeof *table);
    if (fastio_thrift_table(data, size, 0x0401, paths, 3, table, &rows, NULL) == FASTIO_OK) {
        for (const int64_t *row = table; row < table + rows * 5; row += 5)
            EXPECT(0 <= row[0] && row[0] < row[1] && row[1] <= (int64_t)size);
    }
    free(table);
}

/* The value, from a copy of the stored bytes, or NULL if it cannot be rebuilt. */
static uint8_t *rebuilt_alone(fastio_parquet_cell cell, const uint8_t *data) {
    uint8_t *stored = allocated((size_t)cell.stored_size), *value = allocated((size_t)cell.size);
    memcpy(stored, data + cell.offset, (size_t)cell.stored_size);
    const int64_t source = (intptr_t)stored, dest = (intptr_t)value;
    const int32_t status = fastio_parquet_rebuild(&cell, &source, &dest, 1, NULL);
    free(stored);
    if (status == FASTIO_OK) return value;
    free(value);
    return NULL;
}

static void exercise_cells(const fastio_parquet_cell *cells, size_t count, const uint8_t *data,
                           size_t size) {
    int64_t sources[MOST_ROWS], dests[MOST_ROWS];
    for (size_t i = 0; i < count; i++) {
        const size_t stored_size = (size_t)cells[i].stored_size;
        EXPECT(stored_size <= size && (uint64_t)cells[i].offset <= size - stored_size);
        EXPECT(fastio_checksum(data + cells[i].offset, stored_size, 0) == cells[i].checksum);
        sources[i] = (intptr_t)(data + cells[i].offset);
        dests[i] = (intptr_t)allocated((size_t)cells[i].size);
    }
    EXPECT(fastio_parquet_rebuild(cells, sources, dests, count, NULL) == FASTIO_OK);
    uint64_t seed = fastio_checksum(data, size, 0);
    for (size_t i = 0; i < count; i++) {
        uint8_t *alone = rebuilt_alone(cells[i], data), *together = (uint8_t *)(intptr_t)dests[i];
        EXPECT(alone && memcmp(alone, together, (size_t)cells[i].size) == 0);
        free(alone);
        free(together);

        /* A cell that comes from a sidecar may say anything. */
        fastio_parquet_cell forged = cells[i];
        forged.skip = (int32_t)(next_random(&seed) % 70000) - 100;
        forged.size = (int32_t)(next_random(&seed) % LARGEST_FORGERY >> next_random(&seed) % 16);
        free(rebuilt_alone(forged, data));
    }
}

static void exercise_pages(const uint8_t *data, size_t size, uint8_t settings, size_t rows) {
    fastio_parquet_cell *cells = (fastio_parquet_cell *)allocated(rows * sizeof *cells);
    fastio_parquet_task task = {
        .pages = {data, (int64_t)size, 0},
        .snappy = settings & 1,
        .max_definition = settings >> 1,
        .cells = cells,
        .rows = (int64_t)rows,
    };
    EXPECT(fastio_parquet_cells(&task, 1, NULL) == FASTIO_OK);
    size_t located = 0;
    for (size_t row = 0; row < rows; row++) {
        const int32_t state = cells[row].state;
        if (state == FASTIO_CELL_PLAIN || state == FASTIO_CELL_SNAPPY)
            cells[located++] = cells[row];
    }
    exercise_cells(cells, located, data, size);
    free(cells);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    if (size < INPUT_DATA) return 0;
    const uint8_t *data = input + INPUT_DATA;
    exercise_footer(data, size - INPUT_DATA, input[INPUT_ROWS]);
    exercise_pages(data, size - INPUT_DATA, input[INPUT_SETTINGS], input[INPUT_ROWS]);
    return 0;
}
