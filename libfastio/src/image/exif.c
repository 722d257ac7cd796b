#include "exif.h"

#include <string.h>

enum { PREFIX = 6, TIFF_HEADER = 8, ENTRY = 12, ORIENTATION = 0x0112 };
enum { SHORT = 3, LONG, RATIONAL, SBYTE, SSHORT = 8, SLONG, SRATIONAL, FLOAT, DOUBLE };

static int has_prefix(const uint8_t *body, size_t size) {
    return size >= PREFIX && !memcmp(body, "Exif", PREFIX - 1);
}

void fastio__exif_add(fastio__exif *exif, const uint8_t *body, size_t size) {
    if (!has_prefix(body, size) || exif->count == FASTIO_MAX_EXIF_PIECES) return;
    /* Some programs put their own prefix before data that has one already. */
    do {
        body += PREFIX;
        size -= PREFIX;
    } while (!exif->size && has_prefix(body, size));
    if (!size) return;
    if (!exif->size) exif->big_endian = body[0] == 'M';
    exif->pieces[exif->count].data = body;
    exif->pieces[exif->count++].size = size;
    exif->size += size;
}

/* Bytes past the end read as zeros. */
static uint8_t byte_at(const fastio__exif *exif, uint64_t at) {
    for (int i = 0; i < exif->count; at -= exif->pieces[i++].size)
        if (at < exif->pieces[i].size) return exif->pieces[i].data[at];
    return 0;
}

static uint64_t number(const fastio__exif *exif, uint64_t at, unsigned size) {
    uint64_t value = 0;
    for (unsigned i = 0; i < size; i++)
        value = value << 8 | byte_at(exif, at + (exif->big_endian ? i : size - 1 - i));
    return value;
}

/* An entry's first value, or 0 if it has no number. Negative integers come out large. */
static double first_value(const fastio__exif *exif, uint64_t entry) {
    static const uint8_t sizes[] = {[SHORT] = 2, [LONG] = 4,  [RATIONAL] = 8,  [SBYTE] = 1,
                                    [SSHORT] = 2, [SLONG] = 4, [SRATIONAL] = 8, [FLOAT] = 4,
                                    [DOUBLE] = 8};
    const uint64_t type = number(exif, entry + 2, 2), count = number(exif, entry + 4, 4);
    const unsigned size = type < sizeof sizes ? sizes[type] : 0;
    const uint64_t at = count * size > 4 ? number(exif, entry + 8, 4) : entry + 8;
    if (type == RATIONAL || type == SRATIONAL) {
        const uint64_t divisor = number(exif, at + 4, 4);
        return divisor ? (double)number(exif, at, 4) / (double)divisor : 0;
    }
    const union { uint64_t bits; double value; } wide = {number(exif, at, size)};
    const union { uint32_t bits; float value; } narrow = {(uint32_t)wide.bits};
    return type == DOUBLE ? wide.value : type == FLOAT ? (double)narrow.value : (double)wide.bits;
}

int32_t fastio__exif_orientation(const fastio__exif *exif) {
    const uint64_t order = number(exif, 0, 2);
    if (exif->size < TIFF_HEADER || (order != 'I' * 0x101 && order != 'M' * 0x101)) return 1;
    uint64_t at = number(exif, 4, 4) + 2;
    double value = 1;
    for (uint64_t left = number(exif, at - 2, 2); left && at + ENTRY <= exif->size; left--) {
        if (number(exif, at, 2) == ORIENTATION) value = first_value(exif, at);
        at += ENTRY;
    }
    return value >= 1 && value <= 8 && value == (int32_t)value ? (int32_t)value : 1;
}

static int is_plain_entry(const fastio__exif *exif, uint64_t entry) {
    static const uint8_t sizes[] = {0, 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8};
    const uint64_t type = number(exif, entry + 2, 2), count = number(exif, entry + 4, 4);
    if (number(exif, entry, 2) == ORIENTATION) return type == SHORT && count == 1;
    if (type >= sizeof sizes) return 0;
    const uint64_t size = count * sizes[type];
    return size <= 4 || number(exif, entry + 8, 4) + size <= exif->size;
}

int32_t fastio__exif_plain_orientation(const uint8_t *data, size_t size) {
    if (size < TIFF_HEADER || (memcmp(data, "II*\0", 4) && memcmp(data, "MM\0*", 4))) return 0;
    const fastio__exif exif = {1, {{data, size}}, size, data[0] == 'M'};
    const uint64_t first = number(&exif, 4, 4) + 2;
    const uint64_t end = first + ENTRY * number(&exif, first - 2, 2);
    if (end + 4 > size) return 0;
    int orientations = 0;
    for (uint64_t at = first; at < end; at += ENTRY) {
        orientations += number(&exif, at, 2) == ORIENTATION;
        if (orientations > 1 || !is_plain_entry(&exif, at)) return 0;
    }
    return fastio__exif_orientation(&exif);
}
