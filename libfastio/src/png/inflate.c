#include "inflate.h"

#include <libdeflate.h>
#include <string.h>

#include "image/decoders.h"
#include "unfilter.h"

const char *fastio_png_library_version(void) { return LIBDEFLATE_VERSION_STRING; }

/* The compressed stream in one piece, as libdeflate needs it, or NULL. */
static const uint8_t *joined_data(const fastio__png *png, fastio__arena *arena) {
    fastio__png_chunk chunk = png->first_data;
    if (chunk.size == png->data_size) return chunk.body;
    uint8_t *stream = fastio__allocate(arena, png->data_size, 1);
    for (size_t at = 0; stream && at < png->data_size; chunk = fastio__png_next(chunk)) {
        memcpy(stream + at, chunk.body, chunk.size);
        at += chunk.size;
    }
    return stream;
}

static int crcs_match(const fastio__png *png) {
    fastio__png_chunk chunk = png->first_data;
    for (size_t left = png->data_size; left; chunk = fastio__png_next(chunk)) {
        if (!fastio__png_crc_matches(chunk)) return 0;
        left -= chunk.size;
    }
    return 1;
}

static int filters_are_known(const fastio__png *png, const uint8_t *row) {
    for (int number = 0; number < fastio__png_passes(png); number++) {
        const fastio__png_pass pass = fastio__png_pass_of(png, number);
        for (int32_t y = 0; y < pass.height; y++, row += pass.stride)
            if (*row > FASTIO_PNG_PAETH) return 0;
    }
    return 1;
}

int32_t fastio__png_inflate(const fastio__png *png, const uint8_t **filtered, fastio__arena *arena,
                            fastio_error *error) {
    if (!crcs_match(png)) return fastio__leave_to_caller(error);
    const size_t size = (size_t)png->filtered_size;
    const uint8_t *stream = joined_data(png, arena);
    uint8_t *rows = fastio__allocate(arena, size, 1);
    if (arena->failed) return fastio__out_of_memory(error);
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (!inflater) return fastio__out_of_memory(error);
    /* With no place for the size, this fails unless the stream gives exactly `size` bytes. */
    const int inflated = libdeflate_zlib_decompress(inflater, stream, png->data_size, rows, size,
                                                    NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    *filtered = rows;
    return inflated && filters_are_known(png, rows) ? FASTIO_OK : fastio__leave_to_caller(error);
}
