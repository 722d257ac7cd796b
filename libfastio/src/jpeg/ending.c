#include "ending.h"

#include "library.h"
#include "scan.h"

/* Coded data is hardly ever text, or one byte over and over, for this long. */
enum { TEXT_RUN = 8, SAME_RUN = 4 };

static int is_text(uint8_t byte) {
    return (byte >= ' ' && byte <= '~') || byte == '\n' || byte == '\r' || byte == '\t';
}

/* Whether the bytes from `end` on continue a run that began among the last blocks. */
static int ends_in_filler(const fastio__jpeg_header *header, size_t end) {
    if (end >= header->size) return 0;
    const uint8_t *data = header->data;
    size_t text = 0, same = 0;
    while (text <= TEXT_RUN && end - text >= header->scan && is_text(data[end - text])) text++;
    while (same <= SAME_RUN && end - same >= header->scan && data[end - same] == data[end]) same++;
    return text > TEXT_RUN || same > SAME_RUN;
}

/* Almost any bytes decode as blocks, so those that follow a cut can make up the number. But an
 * encoder fills its last byte with ones, which they do only by chance. */
static int32_t check_last_block(const fastio__jpeg_header *header, uint64_t bit,
                                fastio_error *error) {
    const size_t last = (size_t)(bit / 8);
    const unsigned padding = bit % 8 ? 0xFFu >> bit % 8 : 0;
    const int padded = !padding || (header->data[last] & padding) == padding;
    return padded && !ends_in_filler(header, last + (padding != 0)) ? FASTIO_OK
                                                                    : fastio__jpeg_truncated(error);
}

int32_t fastio__jpeg_check_ending(const fastio__jpeg_header *header, fastio__arena *arena,
                                  fastio_error *error) {
    if (header->has_end_marker) return FASTIO_OK;
    fastio__frame frame;
    uint64_t end = 0;
    int32_t status = fastio__frame_make_for_scanning(&frame, header, arena, error);
    if (!status) status = fastio__scan_to_end(&frame, &end, arena, error);
    if (!status) return check_last_block(header, end, error);
    if (status == FASTIO_JPEG_DECLINED) {
        /* libjpeg reads ahead, so to it the blocks may seem to end where the file does. */
        if (ends_in_filler(header, header->size - 1)) return fastio__jpeg_truncated(error);
        status = fastio__library_check_ending(header, arena, error);
    }
    /* Whatever else seems wrong with such a file is most likely junk after a cut. */
    return status == FASTIO_ERROR_CORRUPT ? fastio__jpeg_truncated(error) : status;
}
