#include "error.h"
#include "fastio_chain.h"

enum { QUIET_NAN = 0x7FC0 };

/* The upper half of a float, with ties rounded to even. */
static uint16_t narrowed(uint32_t bits) {
    const uint32_t rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
    return (uint16_t)((int32_t)(bits & 0x7FFFFFFF) > 0x7F800000 ? QUIET_NAN : rounded);
}

int32_t fastio_bfloat16_kernel(const void *source, void *dest, const void *settings,
                               const void *constants, const fastio_sheet *sheet,
                               fastio_error *error) {
    (void)settings, (void)constants;
    if (sheet->source_size % 4)
        return fastio__fail(error, FASTIO_ERROR_ARGUMENT, "the source is not whole floats");
    const uint32_t *floats = source;
    const int64_t count = sheet->source_size / 4;
    if (sheet->dest_size == 2 * count) {
        for (int64_t i = 0; i < count; i++) ((uint16_t *)dest)[i] = narrowed(floats[i]);
    } else if (sheet->dest_size == 4 * count) {
        for (int64_t i = 0; i < count; i++)
            ((uint32_t *)dest)[i] = (uint32_t)narrowed(floats[i]) << 16;
    } else {
        return fastio__fail(error, FASTIO_ERROR_ARGUMENT, "the result has neither size");
    }
    return FASTIO_OK;
}
