/* Finding each row's string of bytes in pages that are uncompressed or compressed by snappy. */
#include <stdlib.h>
#include <string.h>

#include "error.h"
#include "fastio_io.h"
#include "fastio_parquet.h"
#include "snappy.h"

/* A smaller cell takes its last block whole, so that neighbours share one read and checksum. */
enum { TRIMMED_FROM = 16 << 10 };

enum { BLOCK, STARTS, BYTES, LEVELS, PLACES, ENTRIES, BUFFER_COUNT };

/* Memory that serves page after page. */
typedef struct workspace {
    void *buffers[BUFFER_COUNT];
    uint64_t sizes[BUFFER_COUNT];
    bool exhausted;
    size_t entry_count; /* of the dictionary, which is in ENTRIES */
} workspace;

/* What a page holds, read from its start to its end. */
typedef struct body {
    cursor stored;
    int64_t offset; /* of the stored bytes */
    size_t size, position;
    uint32_t *starts; /* Where each snappy block starts, and the last ends; or else NULL. */
    uint8_t *block;
    size_t block_number;
    fastio_parquet_cell last;
} body;

static void *room(workspace *work, int which, uint64_t size) {
    if (size >= work->sizes[which]) {
        free(work->buffers[which]);
        work->buffers[which] = size < SIZE_MAX ? malloc((size_t)size + 1) : NULL;
        work->sizes[which] = work->buffers[which] ? size + 1 : 0;
        work->exhausted |= !work->buffers[which];
    }
    return work->buffers[which];
}

static size_t block_size(const body *in, size_t number) {
    size_t rest = in->size - number * SNAPPY_BLOCK;
    return rest < SNAPPY_BLOCK ? rest : SNAPPY_BLOCK;
}

static cursor from_block(const body *in, size_t number) {
    return (cursor){in->stored.at + in->starts[number], in->stored.left - in->starts[number]};
}

/* Fails unless every block can be decoded without those before it. */
static bool find_blocks(workspace *work, body *in) {
    cursor from = in->stored;
    uint64_t stated;
    if (!take_varint(&from, &stated) || stated != in->size) return false;
    if (stated > (uint64_t)from.left * SNAPPY_MOST_GROWTH) return false;
    size_t count = (in->size + SNAPPY_BLOCK - 1) / SNAPPY_BLOCK;
    in->starts = room(work, STARTS, (count + 1) * sizeof *in->starts);
    in->block = room(work, BLOCK, SNAPPY_BLOCK);
    in->block_number = SIZE_MAX;
    if (!in->starts || !in->block) return false;
    for (size_t number = 0;; number++) {
        in->starts[number] = (uint32_t)(from.at - in->stored.at);
        if (number == count) return from.left == 0;
        if (!fastio__snappy_decode(&from, NULL, block_size(in, number), true)) return false;
    }
}

static bool take(body *in, uint8_t *dest, size_t size) {
    if (size > in->size - in->position) return false;
    while (size) {
        const uint8_t *source = in->starts ? in->block : in->stored.at;
        size_t at = in->position, length = size, number = at / SNAPPY_BLOCK;
        if (in->starts) {
            cursor from = from_block(in, number);
            if (in->block_number != number) {
                fastio__snappy_decode(&from, in->block, block_size(in, number), true);
            }
            in->block_number = number;
            at %= SNAPPY_BLOCK;
            if (length > SNAPPY_BLOCK - at) length = SNAPPY_BLOCK - at;
        }
        memcpy(dest, source + at, length);
        dest += length;
        size -= length;
        in->position += length;
    }
    return true;
}

/* A length that the rest of the page can hold. */
static bool take_length(body *in, uint32_t *length) {
    uint8_t bytes[4];
    cursor from = {bytes, sizeof bytes};
    return take(in, bytes, sizeof bytes) && take_number(&from, sizeof bytes, length) &&
           *length <= in->size - in->position;
}

static bool take_bytes(workspace *work, body *in, size_t size, cursor *bytes) {
    uint8_t *copy = room(work, BYTES, size);
    *bytes = (cursor){copy, size};
    return copy && take(in, copy, size);
}

static bool take_cell(body *in, fastio_parquet_cell *cell) {
    uint32_t size;
    if (!take_length(in, &size)) return false;
    size_t start = in->position, end = in->position += size;
    *cell = (fastio_parquet_cell){.size = (int32_t)size, .state = FASTIO_CELL_PLAIN};
    if (size == 0) {
        start = end = 0;
    } else if (in->starts) {
        size_t last = (end - 1) / SNAPPY_BLOCK;
        cursor from = from_block(in, last);
        cell->state = FASTIO_CELL_SNAPPY;
        cell->skip = (int32_t)(start % SNAPPY_BLOCK);
        start = in->starts[start / SNAPPY_BLOCK];
        if (size >= TRIMMED_FROM) {
            fastio__snappy_decode(&from, NULL, end - last * SNAPPY_BLOCK, false);
        }
        end = size >= TRIMMED_FROM ? (size_t)(from.at - in->stored.at) : in->starts[last + 1];
    }
    cell->offset = in->offset + (int64_t)start;
    cell->stored_size = (int32_t)(end - start);
    if (size && cell->offset == in->last.offset && cell->stored_size == in->last.stored_size) {
        cell->checksum = in->last.checksum;
    } else {
        cell->checksum = fastio_checksum(in->stored.at + start, end - start, 0);
    }
    in->last = *cell;
    return true;
}

static uint32_t *decoded_runs(workspace *work, int which, cursor runs, uint32_t width,
                              size_t count) {
    uint32_t *numbers = room(work, which, (uint64_t)count * sizeof *numbers);
    if (!numbers) return NULL;
    return fastio_parquet_runs(runs.at, runs.left, width, numbers, count, NULL) ? NULL : numbers;
}

static bool read_dictionary(workspace *work, const fastio_parquet_page *page, body *in) {
    size_t count = (size_t)page->values;
    bool plain = page->encoding == FASTIO_PARQUET_PLAIN ||
                 page->encoding == FASTIO_PARQUET_PLAIN_DICTIONARY;
    if (!plain || work->entry_count || count > in->size / 4) return false;
    fastio_parquet_cell *entries = room(work, ENTRIES, (uint64_t)count * sizeof *entries);
    if (!entries) return false;
    for (size_t i = 0; i < count; i++) {
        if (!take_cell(in, &entries[i])) return false;
    }
    work->entry_count = count;
    return true;
}

/* Each row's definition level. `runs` has them if the page is of version 2. */
static uint32_t *read_levels(workspace *work, const fastio_parquet_page *page, body *in,
                             cursor runs, uint32_t most) {
    uint32_t width = 0, size;
    while (most >> width) width++;
    if (page->kind == FASTIO_PAGE_DATA) {
        if (page->definition_encoding != FASTIO_PARQUET_RLE) return NULL;
        if (!take_length(in, &size) || !take_bytes(work, in, size, &runs)) return NULL;
    }
    return decoded_runs(work, LEVELS, runs, width, (size_t)page->values);
}

/* The place in the dictionary of each of the `count` rows that are not null. */
static uint32_t *read_places(workspace *work, const fastio_parquet_page *page, body *in,
                             size_t count) {
    cursor runs;
    uint32_t width;
    if (page->encoding != FASTIO_PARQUET_RLE_DICTIONARY &&
        page->encoding != FASTIO_PARQUET_PLAIN_DICTIONARY) {
        return NULL;
    }
    if (!take_bytes(work, in, in->size - in->position, &runs)) return NULL;
    return take_number(&runs, 1, &width) ? decoded_runs(work, PLACES, runs, width, count) : NULL;
}

static bool read_rows(workspace *work, const fastio_parquet_page *page, body *in, cursor runs,
                      uint32_t most, fastio_parquet_cell *cells) {
    size_t rows = (size_t)page->values, present = rows;
    const uint32_t *levels = NULL, *places = NULL;
    if (most && !(levels = read_levels(work, page, in, runs, most))) return false;
    for (size_t row = 0; levels && row < rows; row++) {
        if (levels[row] > most) return false;
        present -= levels[row] < most;
    }
    if (present && page->encoding != FASTIO_PARQUET_PLAIN) {
        if (!(places = read_places(work, page, in, present))) return false;
    }
    const fastio_parquet_cell *entries = work->buffers[ENTRIES];
    for (size_t row = 0; row < rows; row++) {
        if (levels && levels[row] < most) {
            cells[row] = (fastio_parquet_cell){.state = FASTIO_CELL_NULL};
        } else if (places ? *places >= work->entry_count : !take_cell(in, &cells[row])) {
            return false;
        } else if (places) {
            cells[row] = entries[*places++];
        }
    }
    return true;
}

/* `*done` counts the task's rows that have been filled. */
static bool read_pages(workspace *work, fastio_parquet_task *task, fastio_parquet_bytes pages,
                       int64_t *done) {
    cursor from = {pages.data, (size_t)pages.size};
    while (from.left && *done < task->rows) {
        fastio_parquet_page page;
        if (fastio_parquet_header(from.at, from.left, &page, NULL)) return false;
        pass_over(&from, (uint64_t)page.header_size);
        body in = {.stored = {from.at, (size_t)page.stored_size}, .size = (size_t)page.size};
        if (!pass_over(&from, (uint64_t)page.stored_size)) return false;
        task->has_crc |= page.crc != -1;

        cursor runs = {NULL, 0};
        bool second = page.kind == FASTIO_PAGE_DATA_V2;
        if (second) { /* Its levels come first, and are never compressed. */
            pass_over(&in.stored, (uint64_t)page.repetition_size);
            runs = (cursor){in.stored.at, (size_t)page.definition_size};
            pass_over(&in.stored, runs.left);
            in.size -= (size_t)page.repetition_size + runs.left;
        }
        in.offset = pages.offset + (in.stored.at - pages.data);
        bool compressed = task->snappy && in.stored.left && !(second && page.compressed == 0);
        if (compressed ? !find_blocks(work, &in) : in.size != in.stored.left) return false;

        if (page.kind == FASTIO_PAGE_DICTIONARY) {
            if (!read_dictionary(work, &page, &in)) return false;
            continue;
        }
        if ((!second && page.kind != FASTIO_PAGE_DATA) || page.values > task->rows - *done) {
            return false;
        }
        uint32_t most = (uint32_t)task->max_definition;
        if (!read_rows(work, &page, &in, runs, most, task->cells + *done)) return false;
        *done += page.values;
    }
    return true;
}

int32_t fastio_parquet_cells(fastio_parquet_task *tasks, size_t count, fastio_error *error) {
    if (!tasks && count) return fastio__fail_null(error);
    workspace work = {0};
    for (fastio_parquet_task *task = tasks; task < tasks + count; task++) {
        int64_t done = 0;
        work.entry_count = 0;
        task->has_crc = 0;
        if (task->max_definition >= 0 && read_pages(&work, task, task->dictionary, &done) &&
            read_pages(&work, task, task->pages, &done) && done == task->rows) {
            continue;
        }
        for (int64_t row = 0; row < task->rows; row++) {
            task->cells[row] = (fastio_parquet_cell){.state = FASTIO_CELL_OTHER};
        }
    }
    for (int which = 0; which < BUFFER_COUNT; which++) free(work.buffers[which]);
    if (!work.exhausted) return FASTIO_OK;
    return fastio__fail(error, FASTIO_ERROR_MEMORY, "cannot allocate the cells of a page");
}
