/* Thrift's compact protocol, in which Parquet writes footers, page indexes and page headers. */
#include "cursor.h"
#include "error.h"
#include "fastio_parquet.h"

enum { YES = 1, NO, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT, UUID };
enum { MOST_LEVELS = 32 }; /* Parquet's own structs have fewer than ten. */
#define NO_PATH UINT64_MAX

typedef struct reader {
    cursor from;
    const uint8_t *start;
    uint64_t row_path;
    const uint64_t *paths;
    size_t path_count;
    int64_t *table, *row; /* The row is NULL outside one. */
    size_t rows, capacity;
    bool invalid; /* Any other failure means that the data is cut short. */
} reader;

static bool refuse(reader *in) {
    in->invalid = true;
    return false;
}

static bool note(reader *in, uint64_t path, int64_t value) {
    for (size_t i = 0; in->row && i < in->path_count; i++) {
        if (in->paths[i] == path) in->row[2 + i] = value;
    }
    return true;
}

static int64_t unzigzag(uint64_t number) { return (int64_t)(number >> 1) ^ -(int64_t)(number & 1); }

static bool read_value(reader *in, uint32_t type, uint64_t path, int level);

static bool read_fields(reader *in, uint64_t path, int level) {
    uint64_t field = 0;
    uint32_t head;
    while (take_number(&in->from, 1, &head)) {
        uint32_t type = head & 15, step = head >> 4;
        if (type == 0) return true;
        if (step == 0 && !take_varint(&in->from, &field)) return false;
        field = step ? field + step : (uint64_t)unzigzag(field);
        uint64_t inner = path >> 48 || field == 0 || field > 255 ? NO_PATH : path << 8 | field;
        if (type == YES || type == NO) {
            note(in, inner, type == YES);
        } else if (!read_value(in, type, inner, level + 1)) {
            return false;
        }
    }
    return false;
}

static bool read_row(reader *in, int level) {
    if (in->rows == in->capacity) return refuse(in);
    int64_t *row = in->table + in->rows++ * (2 + in->path_count);
    for (size_t i = 0; i < in->path_count; i++) row[2 + i] = -1;
    row[0] = in->from.at - in->start;
    in->row = row;
    bool whole = read_fields(in, in->row_path, level);
    in->row = NULL;
    row[1] = in->from.at - in->start;
    return whole;
}

/* Every element takes a byte at least, so a false count ends with the data. */
static bool read_list(reader *in, uint64_t path, int level) {
    uint32_t head;
    if (!take_number(&in->from, 1, &head)) return false;
    uint64_t count = head >> 4;
    if (count == 15 && !take_varint(&in->from, &count)) return false;
    for (; count; count--) {
        if (!read_value(in, head & 15, path, level + 1)) return false;
    }
    return true;
}

static bool read_map(reader *in, int level) {
    uint64_t count;
    uint32_t types = 0;
    if (!take_varint(&in->from, &count)) return false;
    if (count && !take_number(&in->from, 1, &types)) return false;
    for (; count; count--) {
        if (!read_value(in, types >> 4, NO_PATH, level + 1)) return false;
        if (!read_value(in, types & 15, NO_PATH, level + 1)) return false;
    }
    return true;
}

static bool read_value(reader *in, uint32_t type, uint64_t path, int level) {
    uint64_t number;
    if (level > MOST_LEVELS) return refuse(in);
    switch (type) {
    case YES:
    case NO:
    case BYTE: return pass_over(&in->from, 1);
    case I16:
    case I32:
    case I64: return take_varint(&in->from, &number) && note(in, path, unzigzag(number));
    case DOUBLE: return pass_over(&in->from, 8);
    case UUID: return pass_over(&in->from, 16);
    case BINARY:
        return take_varint(&in->from, &number) && pass_over(&in->from, number) &&
               note(in, path, (int64_t)number);
    case LIST:
    case SET: return read_list(in, path, level);
    case MAP: return read_map(in, level);
    case STRUCT: return path == in->row_path ? read_row(in, level) : read_fields(in, path, level);
    default: return refuse(in);
    }
}

int32_t fastio_thrift_table(const uint8_t *data, size_t size, uint64_t row_path,
                            const uint64_t *paths, size_t path_count, int64_t *table, size_t *rows,
                            fastio_error *error) {
    if ((!data && size) || (!paths && path_count) || !table || !rows) {
        return fastio__fail_null(error);
    }
    reader in = {{data, size}, data, row_path, paths, path_count, table, NULL, 0, *rows, false};
    if (!read_value(&in, STRUCT, 0, 0)) {
        return in.invalid ? fastio__fail(error, FASTIO_ERROR_CORRUPT, "it is not valid Thrift")
                          : fastio__fail(error, FASTIO_ERROR_END_OF_FILE, "it ends too soon");
    }
    *rows = in.rows;
    return FASTIO_OK;
}
