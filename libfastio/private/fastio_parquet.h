/* Where the values of a Parquet file lie. Private: free to change in any release. */
#ifndef FASTIO_PARQUET_H
#define FASTIO_PARQUET_H

#include "fastio.h"

/* Tabulates a struct in Thrift's compact protocol. A path is the field numbers from the outermost
 * struct inwards, as digits in base 256; lists add no digit, and the outermost struct is path 0.
 *
 * Each struct at `row_path` makes a row of 2 + path_count numbers: where it starts and ends in
 * `data`, and then the integer, boolean or string's length at each of `paths`, or else -1. `*rows`
 * is the room in `table`, and is set to the number filled. Data that is cut short gives
 * FASTIO_ERROR_END_OF_FILE. */
FASTIO_API int32_t fastio_thrift_table(const uint8_t *data, size_t size, uint64_t row_path,
                                       const uint64_t *paths, size_t path_count, int64_t *table,
                                       size_t *rows, fastio_error *error);

enum { FASTIO_PAGE_DATA = 0, FASTIO_PAGE_DICTIONARY = 2, FASTIO_PAGE_DATA_V2 = 3 };

enum {
    FASTIO_PARQUET_PLAIN = 0,
    FASTIO_PARQUET_PLAIN_DICTIONARY = 2,
    FASTIO_PARQUET_RLE = 3,
    FASTIO_PARQUET_RLE_DICTIONARY = 8
};

/* A page's header. What a page of its kind does not state is -1. */
typedef struct fastio_parquet_page {
    int64_t kind;
    int64_t header_size, stored_size, size; /* The last two leave the header out. */
    int64_t crc;
    int64_t values; /* with the nulls */
    int64_t encoding;
    int64_t definition_encoding;                          /* version 1 */
    int64_t definition_size, repetition_size, compressed; /* version 2 */
} fastio_parquet_page;

FASTIO_API int32_t fastio_parquet_header(const uint8_t *data, size_t size,
                                         fastio_parquet_page *page, fastio_error *error);

/* Decodes `count` numbers of `width` bits from Parquet's mixture of runs and packed bits. */
FASTIO_API int32_t fastio_parquet_runs(const uint8_t *data, size_t size, uint32_t width,
                                       uint32_t *numbers, size_t count, fastio_error *error);

enum {
    FASTIO_CELL_UNSEEN = 0,
    FASTIO_CELL_PLAIN = 1,  /* The stored bytes are the value. */
    FASTIO_CELL_SNAPPY = 2, /* They give the value, after `skip` bytes of others. */
    FASTIO_CELL_NULL = 3,
    FASTIO_CELL_OTHER = 4 /* Its page is damaged, or is not of a kind that can be read in part. */
};

/* Where one row's string of bytes lies. */
typedef struct fastio_parquet_cell {
    int64_t offset;
    uint64_t checksum; /* of the stored bytes */
    int32_t stored_size, size, skip, state;
} fastio_parquet_cell;

/* Whole pages with their headers, which lie at `offset` in storage and at `data` in memory. */
typedef struct fastio_parquet_bytes {
    const uint8_t *data;
    int64_t size, offset;
} fastio_parquet_bytes;

/* Some rows of a column of byte strings that lies in no list. */
typedef struct fastio_parquet_task {
    fastio_parquet_bytes dictionary, pages; /* The first may be empty, or lie in the second. */
    int32_t snappy;
    int32_t max_definition;
    fastio_parquet_cell *cells; /* out */
    int64_t rows;
    int32_t has_crc; /* out: whether any page has one, which is for the caller to check */
} fastio_parquet_task;

/* Fills each task's cells. It fails only for lack of memory. */
FASTIO_API int32_t fastio_parquet_cells(fastio_parquet_task *tasks, size_t count,
                                        fastio_error *error);

/* Writes each cell's value to the address dests[i], from its stored bytes at sources[i]. */
FASTIO_API int32_t fastio_parquet_rebuild(const fastio_parquet_cell *cells, const int64_t *sources,
                                          const int64_t *dests, size_t count, fastio_error *error);

#endif
