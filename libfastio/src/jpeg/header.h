/* A JPEG's markers, up to its first scan. Every pointer leads into the file, and is checked. */
#ifndef FASTIO_JPEG_HEADER_H
#define FASTIO_JPEG_HEADER_H

#include "image/decoders.h"

enum {
    JPEG_MARKER_RST0 = 0xD0,
    JPEG_MARKER_RST7 = 0xD7,
    JPEG_MARKER_SOI = 0xD8,
    JPEG_MARKER_EOI = 0xD9,
    JPEG_MARKER_SOS = 0xDA
};

typedef struct fastio__jpeg_component {
    int id;
    int blocks_x, blocks_y;    /* in an MCU */
    int quantiser, dc, ac;     /* table numbers; the last two from the first scan */
} fastio__jpeg_component;

typedef struct fastio__jpeg_header {
    const uint8_t *data;
    size_t size;
    size_t scan; /* where the first scan's entropy-coded data starts */
    int32_t height, width, orientation;
    int progressive, arithmetic, arithmetic_tables;
    int single_scan; /* sequential, with every component in order in the first scan */
    int ycbcr;       /* by libjpeg's rules, if there are three components */
    int has_end_marker; /* if not, fastio__jpeg_check_ending says whether it is whole */
    int restart_interval;
    int component_count;
    fastio__jpeg_component components[4];
    const uint8_t *quantisers[4]; /* 64 values in zigzag order */
    int wide_quantisers[4];       /* of two bytes each */
    const uint8_t *huffman[2][4]; /* DC, AC: 16 counts, then that many symbols */
} fastio__jpeg_header;

static inline int fastio__is_jpeg(const uint8_t *data, size_t size) {
    return size >= 3 && data[0] == 0xFF && data[1] == JPEG_MARKER_SOI && data[2] == 0xFF;
}

/* A component's quantiser for a slot of the zigzag order. Its table must be present. */
static inline int fastio__jpeg_quantiser(const fastio__jpeg_header *header, int component,
                                         int slot) {
    const int table = header->components[component].quantiser;
    const uint8_t *values = header->quantisers[table];
    if (!header->wide_quantisers[table]) return values[slot];
    return values[2 * slot] << 8 | values[2 * slot + 1];
}

/* Fails for a header that is damaged or cut short, or a kind of file that is not decoded here. */
int32_t fastio__jpeg_parse(const uint8_t *data, size_t size, fastio__jpeg_header *header,
                           fastio_error *error);

/* Each scan passes over the whole image, and may be only a few bytes long. 0 allows any number. */
int32_t fastio__jpeg_check_scans(const fastio__jpeg_header *header, int32_t max_scans,
                                 fastio_error *error);

/* Moves `*at` past the next marker and returns its code, or 0 at the end of the file. */
int fastio__jpeg_next_marker(const uint8_t *data, size_t size, size_t *at);

int32_t fastio__jpeg_corrupt(fastio_error *error, const char *cause);

int32_t fastio__jpeg_truncated(fastio_error *error);

#endif
