/* The headers of pages, and the runs in which they keep levels and places in a dictionary. */
#include "cursor.h"
#include "error.h"
#include "fastio_parquet.h"

/* The columns of a header's table. Fields 5, 7 and 8 are the structs of the three kinds of page. */
enum { END = 1, KIND, SIZE, STORED, CRC, V1, DICTIONARY = V1 + 3, V2 = DICTIONARY + 2 };
static const uint64_t HEADER_PATHS[] = {1,     2,     3,     4,     0x501, 0x502, 0x503,
                                        0x701, 0x702, 0x801, 0x804, 0x805, 0x806, 0x807};
enum { HEADER_PATH_COUNT = sizeof HEADER_PATHS / sizeof *HEADER_PATHS };

static bool is_count(int64_t number) { return number >= 0 && number <= INT32_MAX; }

static bool is_sound(const fastio_parquet_page *page) {
    if (!is_count(page->size) || !is_count(page->stored_size)) return false;
    if (page->kind == FASTIO_PAGE_DATA_V2) {
        if (!is_count(page->definition_size) || !is_count(page->repetition_size)) return false;
        int64_t levels = page->definition_size + page->repetition_size;
        if (levels > page->size || levels > page->stored_size) return false;
    }
    return is_count(page->values);
}

int32_t fastio_parquet_header(const uint8_t *data, size_t size, fastio_parquet_page *page,
                              fastio_error *error) {
    if (!page) return fastio__fail_null(error);
    int64_t row[2 + HEADER_PATH_COUNT];
    size_t rows = 1;
    int32_t status =
        fastio_thrift_table(data, size, 0, HEADER_PATHS, HEADER_PATH_COUNT, row, &rows, error);
    if (status) return status;
    int own = DICTIONARY;
    if (row[KIND] == FASTIO_PAGE_DATA) own = V1;
    if (row[KIND] == FASTIO_PAGE_DATA_V2) own = V2;
    *page = (fastio_parquet_page){
        .kind = row[KIND],
        .header_size = row[END],
        .stored_size = row[STORED],
        .size = row[SIZE],
        .crc = row[CRC],
        .values = row[own],
        .encoding = row[own + 1],
        .definition_encoding = row[V1 + 2],
        .definition_size = row[V2 + 2],
        .repetition_size = row[V2 + 3],
        .compressed = row[V2 + 4],
    };
    if (!is_sound(page)) return fastio__fail(error, FASTIO_ERROR_CORRUPT, "its sizes are wrong");
    return FASTIO_OK;
}

static bool take_bits(cursor *from, uint32_t width, uint32_t *numbers, size_t count) {
    uint64_t bits = 0;
    uint32_t held = 0, byte;
    for (size_t i = 0; i < count; i++) {
        for (; held < width; held += 8) {
            if (!take_number(from, 1, &byte)) return false;
            bits |= (uint64_t)byte << held;
        }
        numbers[i] = (uint32_t)(bits & ((UINT64_C(1) << width) - 1));
        bits >>= width;
        held -= width;
    }
    return true;
}

static bool take_runs(cursor from, uint32_t width, uint32_t *numbers, size_t count) {
    while (count) {
        uint64_t head;
        if (!take_varint(&from, &head) || head > UINT32_MAX) return false;
        uint64_t stated = head & 1 ? head / 2 * 8 : head / 2;
        size_t length = stated < count ? (size_t)stated : count;
        if (head & 1) {
            if (!take_bits(&from, width, numbers, length)) return false;
        } else {
            uint32_t repeated;
            if (!take_number(&from, (width + 7) / 8, &repeated)) return false;
            for (size_t i = 0; i < length; i++) numbers[i] = repeated;
        }
        numbers += length;
        count -= length;
    }
    return true;
}

int32_t fastio_parquet_runs(const uint8_t *data, size_t size, uint32_t width, uint32_t *numbers,
                            size_t count, fastio_error *error) {
    if ((!data && size) || (!numbers && count)) return fastio__fail_null(error);
    if (width > 32 || !take_runs((cursor){data, size}, width, numbers, count)) {
        return fastio__fail(error, FASTIO_ERROR_CORRUPT, "its runs of numbers are not valid");
    }
    return FASTIO_OK;
}
