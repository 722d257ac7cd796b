/* Where the sections of a recoded image lie. docs/recoded.md specifies them. */
#ifndef FASTIO_RECODED_LAYOUT_H
#define FASTIO_RECODED_LAYOUT_H

#include "group.h"
#include "jpeg/planes.h"

enum {
    FASTIO_RECODED_HEADER_BYTES = 16,
    /* These follow the last group, so that a vector can be loaded from anywhere in one. */
    FASTIO_RECODED_PADDING = 64
};

typedef struct fastio__span {
    const uint8_t *data;
    size_t size;
} fastio__span;

/* A component's size. Groups at its right and bottom edges may reach beyond its blocks. */
typedef struct fastio__extent {
    int32_t block_rows, block_columns;
    int32_t rows, columns; /* of groups */
} fastio__extent;

fastio__extent fastio__extent_of(const fastio__frame *frame, int component);

/* The groups of a component that a rectangle of the image needs, given the planes' sizes. */
fastio__rect fastio__groups_under(const fastio__frame *frame, const fastio__plane planes[3],
                                  int component, fastio__rect rect);

/* What the groups of a flat image take. */
uint64_t fastio__least_group_bytes(const fastio__frame *frame);

/* Every pointer leads into the image's bytes, and is checked. */
typedef struct fastio__recoded {
    fastio__jpeg_header header; /* with only the size and the sampling */
    fastio__frame frame;
    const uint8_t *quantisers;
    int quantiser_bytes;        /* of one value */
    const uint8_t *offsets[3];  /* of each component's rows of groups */
    fastio__span before, after; /* what the JPEG had around its frame, tables and scans */
    fastio__span groups;        /* without the padding */
} fastio__recoded;

/* Also checks the image against the size that is stated for it. */
int32_t fastio__recoded_parse(const fastio_image *image, fastio__recoded *recoded,
                              fastio_error *error);

/* A component's quantiser for a slot of a group. */
static inline uint16_t fastio__recoded_quantiser(const fastio__recoded *recoded, int component,
                                                 int slot) {
    const int i = 64 * component + slot;
    if (recoded->quantiser_bytes == 1) return recoded->quantisers[i];
    return (uint16_t)(recoded->quantisers[2 * i] | recoded->quantisers[2 * i + 1] << 8);
}

/* Where a group starts, or NULL if the way there is damaged. */
const uint8_t *fastio__recoded_seek(const fastio__recoded *recoded, int component, int32_t row,
                                    int32_t column);

int32_t fastio__recoded_corrupt(fastio_error *error, const char *cause);

int32_t fastio__recoded_bad_group(fastio_error *error);

#endif
