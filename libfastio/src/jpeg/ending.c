/* Almost any bytes decode as blocks, so those that follow a cut can make up the number. They give
 * themselves away by not looking like coded data, or by not ending as an encoder would. */
#include "ending.h"

#include <string.h>

#include "library.h"
#include "scan.h"

/* Junk seldom decodes for longer than this without running into a marker. */
#define SEARCHED_BYTES 1024

/* A flat part of an image repeats its bytes, at most this far apart. */
#define LONGEST_PERIOD 16

/* Of real photos, about one in 500 reaches either score by chance. */
enum { PLAIN_AT_THE_END = 12, PLAIN_ANYWHERE = 20 };

/* Whether the data before `end` has text or another file's header in it. Those have long runs of
 * bytes below 128, and small numbers with zeros in front, whereas coded data looks random. */
static int has_plain_run(const fastio__jpeg_header *header, size_t end) {
    int score = 0, best = 0;
    for (size_t at = end - FASTIO_MIN(end - header->scan, SEARCHED_BYTES); at < end; at++) {
        /* The header, which is longer than a period, lies before every byte. */
        const uint8_t *byte = header->data + at;
        if (*byte >= 128) score = 0;
        else if (*byte) score += !memchr(byte - LONGEST_PERIOD, *byte, LONGEST_PERIOD);
        else if (!byte[-1] && (byte[-2] || byte[-3])) score += 2;
        const int is_marker = byte[-1] == 0xFF && *byte; /* What came before it is no junk. */
        best = is_marker ? 0 : FASTIO_MAX(best, score);
    }
    return score >= PLAIN_AT_THE_END || best >= PLAIN_ANYWHERE;
}

/* Whether `end` lies within a run of one byte, such as the zeros of an unfinished download. */
static int is_within_filler(const fastio__jpeg_header *header, size_t end) {
    const uint8_t *run = header->data + end - 2;
    return !memcmp(run, run + 1, 1 + FASTIO_MIN(header->size - end, 4));
}

/* Whether the last block, which ends at `bit`, is the encoder's own. */
static int ends_as_encoded(const fastio__jpeg_header *header, uint64_t bit) {
    const size_t end = (size_t)((bit + 7) / 8);
    const unsigned padding = (1u << (8 * end - bit)) - 1;
    if ((header->data[end - 1] & padding) != padding) return 0;
    return end == header->size || !(is_within_filler(header, end) || has_plain_run(header, end));
}

/* The first marker after a file's only scan, other than restarts. `at` moves past it. */
static int marker_after_scan(const fastio__jpeg_header *header, size_t *at) {
    int marker;
    do marker = fastio__jpeg_next_marker(header->data, header->size, at);
    while (marker >= JPEG_MARKER_RST0 && marker <= JPEG_MARKER_RST7);
    return marker;
}

static int32_t find_last_bit(const fastio__jpeg_header *header, uint64_t *bit, fastio__arena *arena,
                             fastio_error *error) {
    fastio__frame frame;
    const int32_t status = fastio__frame_make_for_scanning(&frame, header, arena, error);
    return status ? status : fastio__scan_to_end(&frame, bit, arena, error);
}

/* The end marker may be that of another file, which follows a cut and some junk. */
static int32_t check_with_marker(const fastio__jpeg_header *header, fastio__arena *arena,
                                 fastio_error *error) {
    size_t after = header->scan;
    if (!header->single_scan || marker_after_scan(header, &after) == JPEG_MARKER_EOI)
        return FASTIO_OK;
    uint64_t bit = 0;
    if (find_last_bit(header, &bit, arena, NULL)) return FASTIO_OK; /* Decoding names the fault. */
    const int marker_follows = (bit + 7) / 8 + 2 >= after;
    return marker_follows || ends_as_encoded(header, bit) ? FASTIO_OK
                                                          : fastio__jpeg_truncated(error);
}

int32_t fastio__jpeg_check_ending(const fastio__jpeg_header *header, fastio__arena *arena,
                                  fastio_error *error) {
    if (header->has_end_marker) return check_with_marker(header, arena, error);
    uint64_t bit = 0;
    int32_t status = find_last_bit(header, &bit, arena, error);
    if (!status) return ends_as_encoded(header, bit) ? FASTIO_OK : fastio__jpeg_truncated(error);
    if (status == FASTIO_DECLINED) {
        /* libjpeg reads ahead, so to it the blocks may seem to end where the file does. */
        if (is_within_filler(header, header->size - 2) || has_plain_run(header, header->size))
            return fastio__jpeg_truncated(error);
        status = fastio__library_check_ending(header, arena, error);
    }
    /* Whatever else seems wrong with such a file is most likely junk after a cut. */
    return status == FASTIO_ERROR_CORRUPT ? fastio__jpeg_truncated(error) : status;
}
