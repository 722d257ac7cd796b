#include "layout.h"

#include "error.h"
#include "fastio_recoded.h"
#include "jpeg/jpeg.h"

int32_t fastio__recoded_corrupt(fastio_error *error, const char *cause) {
    return fastio__fail(error, FASTIO_ERROR_CORRUPT, "corrupt recoded JPEG: %s", cause);
}

int32_t fastio__recoded_bad_group(fastio_error *error) {
    return fastio__recoded_corrupt(error, "a group of blocks has the wrong size");
}

fastio__extent fastio__extent_of(const fastio__frame *frame, int component) {
    const int32_t rows = component ? frame->rows : (frame->header->height + 7) / 8;
    const int32_t columns = component ? frame->columns : (frame->header->width + 7) / 8;
    return (fastio__extent){rows, columns, (rows - 1) / FASTIO_GROUP_HEIGHT + 1,
                            (columns - 1) / FASTIO_GROUP_WIDTH + 1};
}

/* The samples of a component that a rectangle needs. Subsampled ones reach one pixel further. */
static fastio__rect needed_samples(const fastio__plane planes[3], int number, fastio__rect rect) {
    const int tall = planes[0].mcu_height > planes[number].mcu_height;
    const int wide = planes[0].mcu_width > planes[number].mcu_width;
    const int32_t top = FASTIO_MAX(rect.top - tall, 0) >> tall;
    const int32_t left = FASTIO_MAX(rect.left - wide, 0) >> wide;
    return (fastio__rect){top, left, ((rect.top + rect.height - 1 + tall) >> tall) + 1 - top,
                          ((rect.left + rect.width - 1 + wide) >> wide) + 1 - left};
}

fastio__rect fastio__groups_under(const fastio__frame *frame, const fastio__plane planes[3],
                                  int component, fastio__rect rect) {
    const fastio__extent extent = fastio__extent_of(frame, component);
    const fastio__rect needed = needed_samples(planes, component, rect);
    const int32_t height = FASTIO_GROUP_HEIGHT * planes[component].block_size;
    const int32_t width = FASTIO_GROUP_WIDTH * planes[component].block_size;
    const int32_t top = needed.top / height, left = needed.left / width;
    const int32_t bottom = FASTIO_MIN((needed.top + needed.height - 1) / height + 1, extent.rows);
    const int32_t right = FASTIO_MIN((needed.left + needed.width - 1) / width + 1, extent.columns);
    return (fastio__rect){top, left, bottom - top, right - left};
}

uint64_t fastio__least_group_bytes(const fastio__frame *frame) {
    uint64_t groups = 0;
    for (int i = 0; i < frame->components; i++) {
        const fastio__extent extent = fastio__extent_of(frame, i);
        groups += (uint64_t)extent.rows * (uint64_t)extent.columns;
    }
    return groups * FASTIO_GROUP_HEADER_BYTES;
}

static int is_one_or_two(int value) { return value == 1 || value == 2; }

static int parse_shape(const uint8_t *data, fastio__recoded *recoded) {
    fastio__jpeg_header *header = &recoded->header;
    *header = (fastio__jpeg_header){
        .height = data[0] | data[1] << 8,
        .width = data[2] | data[3] << 8,
        .ycbcr = 1,
        .component_count = data[4],
        .components = {{1, data[5], data[6], 0, 0, 0}, {2, 1, 1, 0, 0, 0}, {3, 1, 1, 0, 0, 0}}};
    recoded->quantiser_bytes = data[7];
    return header->height > 0 && header->width > 0 && is_one_or_two(data[5]) &&
           is_one_or_two(data[6]) && is_one_or_two(data[7]) &&
           (data[4] == 3 || (data[4] == 1 && data[5] == 1 && data[6] == 1)) &&
           fastio__frame_shape(&recoded->frame, header);
}

/* Returns 0 if the sections do not fit in the image's bytes. */
static int find_sections(const fastio_image *image, fastio__recoded *recoded) {
    const int components = recoded->frame.components;
    const uint64_t before = fastio__load_u32(image->data + 8);
    const uint64_t after = fastio__load_u32(image->data + 12);
    uint64_t offsets[3];
    uint64_t at =
        FASTIO_RECODED_HEADER_BYTES + 64u * (unsigned)(components * recoded->quantiser_bytes);
    for (int i = 0; i < components; i++) {
        offsets[i] = at;
        at += 4 * (uint64_t)fastio__extent_of(&recoded->frame, i).rows;
    }
    const uint64_t rest = at + before + after + FASTIO_RECODED_PADDING;
    if (image->size < rest + fastio__least_group_bytes(&recoded->frame)) return 0;
    recoded->quantisers = image->data + FASTIO_RECODED_HEADER_BYTES;
    for (int i = 0; i < components; i++) recoded->offsets[i] = image->data + offsets[i];
    recoded->before = (fastio__span){image->data + at, (size_t)before};
    recoded->after = (fastio__span){image->data + at + before, (size_t)after};
    recoded->groups =
        (fastio__span){image->data + at + before + after, (size_t)(image->size - rest)};
    return 1;
}

int32_t fastio__recoded_parse(const fastio_image *image, fastio__recoded *recoded,
                              fastio_error *error) {
    if (image->size < FASTIO_RECODED_HEADER_BYTES || !parse_shape(image->data, recoded))
        return fastio__recoded_corrupt(error, "bad header");
    const int32_t status = fastio__jpeg_check_size(&recoded->header, image, error);
    if (status || find_sections(image, recoded)) return status;
    return fastio__recoded_corrupt(error, "the data ends before the image does");
}

int32_t fastio_recoded_check(const fastio_image *image, fastio_error *error) {
    if (!image || !image->data) return fastio__fail_null(error);
    fastio__recoded recoded;
    return fastio__recoded_parse(image, &recoded, error);
}

const uint8_t *fastio__recoded_seek(const fastio__recoded *recoded, int component, int32_t row,
                                    int32_t column) {
    uint64_t at = fastio__load_u32(recoded->offsets[component] + 4 * (size_t)row);
    for (; column > 0 && at <= recoded->groups.size; column--)
        at += fastio__group_header_at(recoded->groups.data + at).size;
    return at <= recoded->groups.size ? recoded->groups.data + at : NULL;
}
