/* Gives a mask the integer type that a loss function asks for. */
#include "error.h"
#include "fastio_targets.h"

#define WIDEN(type)                                                                                \
    for (int64_t i = 0; i < count; i++) ((type *)dest)[i] = labels[i]

int32_t fastio_widen_kernel(const void *source, void *dest, const void *settings,
                            const void *constants, const fastio_sheet *sheet, fastio_error *error) {
    (void)settings, (void)constants;
    const uint8_t *labels = source;
    const int64_t count = sheet->source_size;
    if (sheet->dest_size == 2 * count) WIDEN(uint16_t);
    else if (sheet->dest_size == 4 * count) WIDEN(uint32_t);
    else if (sheet->dest_size == 8 * count) WIDEN(uint64_t);
    else return fastio__fail(error, FASTIO_ERROR_ARGUMENT, "no integer has that size");
    return FASTIO_OK;
}
