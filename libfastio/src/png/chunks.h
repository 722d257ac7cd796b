/* The structure of a PNG file: its chunks, and the passes in which its rows are stored. */
#ifndef FASTIO_PNG_CHUNKS_H
#define FASTIO_PNG_CHUNKS_H

#include <stddef.h>
#include <stdint.h>

/* The colour types. */
enum { FASTIO_PNG_GREY = 0, FASTIO_PNG_RGB = 2, FASTIO_PNG_PALETTE = 3 };

/* What a chunk has besides its body: the length and the name before it, and the CRC after. */
#define FASTIO_PNG_WRAPPING 12

typedef struct fastio__png_chunk {
    const uint8_t *body; /* NULL if the file has no such chunk */
    uint32_t size;
} fastio__png_chunk;

typedef struct fastio__png {
    int32_t height, width, orientation;
    int colour, depth, samples, interlaced;
    fastio__png_chunk palette, transparency;
    fastio__png_chunk first_data; /* The other IDAT chunks follow it at once. */
    size_t data_size;             /* of all their bodies */
    uint64_t filtered_size;       /* what those inflate to */
} fastio__png;

/* Whether these bytes are a PNG that is as the standard asks, and has nothing that only Pillow
 * reads. All that is left to check is the pixel data, with its CRCs. */
int fastio__png_parse(const uint8_t *data, size_t size, fastio__png *png);

/* The chunk that follows one, where the caller knows that there is another. */
fastio__png_chunk fastio__png_next(fastio__png_chunk chunk);

int fastio__png_crc_matches(fastio__png_chunk chunk);

/* A small image of every `down`th row and every `across`th column. It may be empty. */
typedef struct fastio__png_pass {
    int32_t top, left, down, across;
    int32_t height, width;
    size_t stride; /* of its rows, each of which starts with the number of its filter */
} fastio__png_pass;

static inline int fastio__png_passes(const fastio__png *png) { return png->interlaced ? 7 : 1; }

fastio__png_pass fastio__png_pass_of(const fastio__png *png, int number);

/* How many of the places `first`, `first + step` and so on lie before `end`. */
static inline int32_t fastio__png_places(int32_t first, int32_t step, int32_t end) {
    return (end - first + step - 1) / step;
}

static inline size_t fastio__png_bytes(const fastio__png *png, int32_t pixels) {
    return ((size_t)pixels * (size_t)(png->samples * png->depth) + 7) / 8;
}

#endif
