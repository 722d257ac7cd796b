/* Tables of fixed-size rows, each of which ends with its own checksum. */
#include "error.h"
#include "fastio_io.h"

enum { SEAL_SIZE = 8 };

static uint64_t load_seal(const uint8_t *bytes) {
    uint64_t seal = 0;
    for (int i = 0; i < SEAL_SIZE; i++) seal |= (uint64_t)bytes[i] << (8 * i);
    return seal;
}

void fastio_seal_rows(void *rows, size_t row_size, uint64_t first_seed, size_t count) {
    if (row_size < SEAL_SIZE) return;
    size_t body_size = row_size - SEAL_SIZE;
    for (size_t i = 0; i < count; i++) {
        uint8_t *row = (uint8_t *)rows + i * row_size;
        uint64_t seal = fastio_checksum(row, body_size, first_seed + i);
        for (size_t b = 0; b < SEAL_SIZE; b++) row[body_size + b] = (uint8_t)(seal >> (8 * b));
    }
}

int32_t fastio_check_rows(const void *rows, size_t row_size, const uint64_t *seeds, size_t count,
                          fastio_error *error) {
    if (count && (!rows || !seeds)) return fastio__fail_null(error);
    if (row_size < SEAL_SIZE) {
        return fastio__fail(error, FASTIO_ERROR_ARGUMENT,
                            "a row is too short to hold its checksum");
    }
    size_t body_size = row_size - SEAL_SIZE;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *row = (const uint8_t *)rows + i * row_size;
        if (fastio_checksum(row, body_size, seeds[i]) != load_seal(row + body_size)) {
            int32_t status = fastio__fail(error, FASTIO_ERROR_CORRUPT,
                                          "its table row is damaged (the checksum does not match)");
            return fastio__fail_at(error, status, i);
        }
    }
    return FASTIO_OK;
}
