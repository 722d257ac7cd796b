#include "header.h"

#include <string.h>

#include "error.h"
#include "image/exif.h"
#include "image/simd.h"

/* libjpeg's own limit. */
#define MAX_SIDE 65500

enum { TEM = 0x01, DHT = 0xC4, JPG = 0xC8, DAC = 0xCC, DQT = 0xDB, DRI = 0xDD, DHP = 0xDE };
enum { SOF0 = 0xC0, SOF15 = 0xCF, DNL = 0xDC, SOF_JPEG_LS = 0xF7, COM = 0xFE };
enum { APP0 = 0xE0, APP1 = 0xE1, APP14 = 0xEE, APP15 = 0xEF };

int32_t fastio__jpeg_corrupt(fastio_error *error, const char *cause) {
    return fastio__fail(error, FASTIO_ERROR_CORRUPT, "corrupt JPEG: %s", cause);
}

int32_t fastio__jpeg_truncated(fastio_error *error) {
    return fastio__fail(error, FASTIO_ERROR_CORRUPT,
                        "truncated JPEG: the data ends before the image does");
}

static int32_t unsupported(fastio_error *error, const char *what) {
    return fastio__fail(error, FASTIO_ERROR_UNSUPPORTED, "%s is not supported", what);
}

static int be16(const uint8_t *bytes) { return bytes[0] << 8 | bytes[1]; }

static int32_t parse_frame(fastio__jpeg_header *header, int marker, const uint8_t *body,
                           size_t size, fastio_error *error) {
    if (marker == SOF_JPEG_LS) return unsupported(error, "JPEG-LS");
    if (marker == DHP || marker & 4) return unsupported(error, "hierarchical JPEG");
    if ((marker & 3) == 3) return unsupported(error, "lossless JPEG");
    if (header->component_count) return fastio__jpeg_corrupt(error, "two frame headers");
    if (size < 6 || size != 6 + 3 * (size_t)body[5] || be16(body + 3) == 0 || body[5] == 0)
        return fastio__jpeg_corrupt(error, "bad frame header");
    if (body[0] == 12) return unsupported(error, "12-bit JPEG");
    if (body[0] != 8) return fastio__jpeg_corrupt(error, "bad sample precision");
    header->progressive = (marker & 3) == 2;
    header->arithmetic = (marker & 8) != 0;
    header->height = be16(body + 1);
    header->width = be16(body + 3);
    if (header->height == 0) return unsupported(error, "a JPEG whose height is in a DNL marker");
    if (header->height > MAX_SIDE || header->width > MAX_SIDE)
        return unsupported(error, "a JPEG with a side over 65500 pixels");
    if (body[5] == 2 || body[5] > 4)
        return unsupported(error, "a JPEG with other than 1, 3 or 4 components");
    header->component_count = body[5];
    for (int i = 0; i < header->component_count; i++) {
        const uint8_t *entry = body + 6 + 3 * i;
        const int x = entry[1] >> 4, y = entry[1] & 15;
        if (x < 1 || x > 4 || y < 1 || y > 4 || entry[2] > 3)
            return fastio__jpeg_corrupt(error, "bad component in the frame header");
        header->components[i] = (fastio__jpeg_component){entry[0], x, y, entry[2], 0, 0};
    }
    return FASTIO_OK;
}

static int parse_quantisers(fastio__jpeg_header *header, const uint8_t *body, size_t size) {
    while (size > 0) {
        const int table = body[0] & 15, wide = body[0] > 15;
        const size_t length = wide ? 129 : 65;
        if (table > 3 || size < length) return 0;
        header->quantisers[table] = body + 1;
        header->wide_quantisers[table] = wide;
        body += length;
        size -= length;
    }
    return 1;
}

static int parse_huffman(fastio__jpeg_header *header, const uint8_t *body, size_t size) {
    while (size > 16) {
        size_t length = 17;
        for (int bits = 1; bits <= 16; bits++) length += body[bits];
        if (body[0] & ~0x13 || length > 17 + 256 || size < length) return 0;
        header->huffman[body[0] >> 4][body[0] & 3] = body + 1;
        body += length;
        size -= length;
    }
    return size == 0;
}

static int parse_scan(fastio__jpeg_header *header, const uint8_t *body, size_t size) {
    if (!header->component_count || size < 1 || size != 4 + 2 * (size_t)body[0]) return 0;
    header->single_scan = !header->progressive && body[0] == header->component_count;
    for (int i = 0; i < header->component_count && header->single_scan; i++) {
        fastio__jpeg_component *component = &header->components[i];
        component->dc = body[2 + 2 * i] >> 4;
        component->ac = body[2 + 2 * i] & 15;
        header->single_scan =
            body[1 + 2 * i] == component->id && component->dc < 4 && component->ac < 4;
    }
    return 1;
}

/* Coded data has an 0xFF every few hundred bytes, too often for memchr to be quick. */
static size_t past_coded_data(const uint8_t *data, size_t size, size_t at) {
    enum { STRETCH = 256 };
    for (; size - at > STRETCH; at += STRETCH) {
        uint8_t codes = 0;
        const uint8_t *bytes = data + at;
        for (int i = 0; i < STRETCH; i++) codes |= (uint8_t)(-(bytes[i] == 0xFF) & bytes[i + 1]);
        if (codes) break;
    }
    return at;
}

int fastio__jpeg_next_marker(const uint8_t *data, size_t size, size_t *at) {
    if (*at < size && data[*at] != 0xFF) *at = past_coded_data(data, size, *at);
    while (*at + 1 < size) {
        const uint8_t *found = memchr(data + *at, 0xFF, size - 1 - *at);
        if (!found) break;
        *at = (size_t)(found - data) + 1;
        if (found[1] != 0 && found[1] != 0xFF) return data[(*at)++];
    }
    return 0;
}

static int has_no_body(int marker) {
    return marker == TEM || (marker >= JPEG_MARKER_RST0 && marker <= JPEG_MARKER_EOI);
}

/* Nearly every file ends with its end marker. Only the others need reading through. */
static int reaches_end_marker(const uint8_t *data, size_t size, size_t at) {
    if (size - at >= 2 && data[size - 2] == 0xFF && data[size - 1] == JPEG_MARKER_EOI) return 1;
    for (;;) {
        int marker = fastio__jpeg_next_marker(data, size, &at);
        if (marker == 0 || marker == JPEG_MARKER_SOI || marker == JPEG_MARKER_EOI)
            return marker == JPEG_MARKER_EOI;
        if (!has_no_body(marker) && size - at >= 2) at += (size_t)be16(data + at);
    }
}

int32_t fastio__jpeg_check_scans(const fastio__jpeg_header *header, int32_t max_scans,
                                 fastio_error *error) {
    if (header->single_scan || max_scans <= 0) return FASTIO_OK;
    size_t at = header->scan;
    for (int64_t scans = 1; scans <= max_scans;) {
        const int marker = fastio__jpeg_next_marker(header->data, header->size, &at);
        if (marker == 0 || marker == JPEG_MARKER_EOI) return FASTIO_OK;
        if (!has_no_body(marker) && header->size - at >= 2) at += (size_t)be16(header->data + at);
        scans += marker == JPEG_MARKER_SOS;
    }
    return fastio__fail(error, FASTIO_ERROR_UNSUPPORTED,
                        "the JPEG has over %d scans, which is the limit; if it is valid, raise "
                        "fio.limits(jpeg_scans=...) or FASTIO_MAX_JPEG_SCANS",
                        (int)max_scans);
}

/* Refuses a frame that libjpeg cannot decode, or that the file has too few bytes for. */
static int32_t check_extent(const fastio__jpeg_header *header, fastio_error *error) {
    const int64_t pixels = (int64_t)header->height * header->width;
    int most_x = 1, most_y = 1, blocks = 0;
    for (int i = 0; i < header->component_count; i++) {
        most_x = FASTIO_MAX(most_x, header->components[i].blocks_x);
        most_y = FASTIO_MAX(most_y, header->components[i].blocks_y);
        blocks += header->components[i].blocks_x * header->components[i].blocks_y;
    }
    for (int i = 0; i < header->component_count; i++)
        if (most_x % header->components[i].blocks_x || most_y % header->components[i].blocks_y)
            return unsupported(error, "a JPEG with fractional sampling ratios");
    /* Arithmetic coding may leave out its last zeros, so nothing else would show a cut. */
    if (header->arithmetic && !header->has_end_marker) return fastio__jpeg_truncated(error);
    /* Huffman coding spends at least a bit on each block. */
    const uint64_t least_bits = (uint64_t)(pixels * blocks / (64 * most_x * most_y));
    if (!header->arithmetic && least_bits / 8 > header->size - header->scan)
        return fastio__jpeg_truncated(error);
    return FASTIO_OK;
}

static int starts_with(const uint8_t *body, size_t size, const char *tag, size_t least) {
    return size >= least && !memcmp(body, tag, 5);
}

int32_t fastio__jpeg_parse(const uint8_t *data, size_t size, fastio__jpeg_header *header,
                           fastio_error *error) {
    *header = (fastio__jpeg_header){.data = data, .size = size};
    if (!fastio__is_jpeg(data, size)) return fastio__jpeg_corrupt(error, "no start marker");
    int jfif = 0, adobe_transform = -1;
    fastio__exif exif = {0};
    for (size_t at = 2; !header->scan;) {
        const int marker = fastio__jpeg_next_marker(data, size, &at);
        if (marker == JPEG_MARKER_SOI || marker == JPEG_MARKER_EOI)
            return fastio__jpeg_corrupt(error, "no image data");
        if (has_no_body(marker)) continue;
        if (!marker || size - at < 2 || size - at < (size_t)be16(data + at))
            return fastio__jpeg_truncated(error);
        if (be16(data + at) < 2 && marker < APP0)
            return fastio__jpeg_corrupt(error, "bad segment length");
        const uint8_t *body = data + at + 2;
        const size_t length = (size_t)FASTIO_MAX(be16(data + at), 2) - 2;
        at += 2 + length;

        if (marker == DQT) {
            if (!parse_quantisers(header, body, length))
                return fastio__jpeg_corrupt(error, "bad quantisation table");
        } else if (marker == DHT) {
            if (!parse_huffman(header, body, length))
                return fastio__jpeg_corrupt(error, "bad Huffman table");
        } else if (marker == DRI) {
            if (length != 2) return fastio__jpeg_corrupt(error, "bad restart interval");
            header->restart_interval = be16(body);
        } else if (marker == JPEG_MARKER_SOS) {
            if (!parse_scan(header, body, length))
                return fastio__jpeg_corrupt(error, "bad scan header");
            header->scan = at;
        } else if ((marker >= SOF0 && marker <= SOF15 && marker != JPG && marker != DAC) ||
                   marker == DHP || marker == SOF_JPEG_LS) {
            int32_t status = parse_frame(header, marker, body, length, error);
            if (status) return status;
        } else if (marker == APP0 && starts_with(body, length, "JFIF", 14)) {
            jfif = 1;
        } else if (marker == APP1) {
            fastio__exif_add(&exif, body, length);
        } else if (marker == APP14 && starts_with(body, length, "Adobe", 12)) {
            adobe_transform = body[11];
        } else if (marker == DAC) {
            header->arithmetic_tables = 1;
        } else if ((marker < APP0 || marker > APP15) && marker != COM && marker != DNL) {
            return fastio__jpeg_corrupt(error, "unknown marker");
        }
    }
    const fastio__jpeg_component *parts = header->components;
    const int named_rgb = parts[0].id == 'R' && parts[1].id == 'G' && parts[2].id == 'B';
    header->ycbcr = jfif || (adobe_transform < 0 ? !named_rgb : adobe_transform != 0);
    header->orientation = fastio__exif_orientation(&exif);
    header->has_end_marker = reaches_end_marker(data, size, header->scan);
    return check_extent(header, error);
}
