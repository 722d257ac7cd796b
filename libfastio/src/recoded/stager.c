/* Cuts out of a recoded JPEG the groups that a GPU needs to decode a rectangle of it. */
#include "recoded.h"

#include "jpeg/colour.h"
#include "jpeg/gpu_planes.h"
#include "layout.h"
#include "writer.h"

#define QUANTISER_BYTES (64 * sizeof(int16_t))

/* The kernel loads two bytes for each value, even for one that ends its group or has no bits. */
#define SLACK 2

static uint64_t room_for(const fastio_image_job *job) {
    const fastio_image *image = &job->image;
    const uint64_t rows = (uint64_t)FASTIO_MAX(image->height, 0) / (8 * FASTIO_GROUP_HEIGHT) + 1;
    const uint64_t columns = (uint64_t)FASTIO_MAX(image->width, 0) / (8 * FASTIO_GROUP_WIDTH) + 1;
    /* A group's offset is no larger than its header, whatever size the image claims. */
    const uint64_t offsets = FASTIO_MIN(3 * rows * columns * sizeof(uint32_t), image->size);
    return 3 * QUANTISER_BYTES + offsets + image->size;
}

/* Appends a row of `count` groups, and notes where each one starts. Returns 0 if their sizes lead
 * out of the image. The kernel checks each size against what the group holds. */
static int write_row(const fastio__recoded *recoded, const uint8_t *first, int32_t count,
                     uint32_t *offsets, fastio__writer *writer) {
    const size_t rest = (size_t)(recoded->groups.data + recoded->groups.size - first);
    size_t size = 0;
    for (int32_t i = 0; i < count; i++) {
        const uint32_t group = fastio__group_header_at(first + size).size;
        if (group < FASTIO_GROUP_HEADER_BYTES || group > rest - size) return 0;
        offsets[i] = (uint32_t)(writer->size + size);
        size += group;
    }
    fastio__write(writer, first, size);
    return 1;
}

/* Writes every component's groups and their offsets. Returns 0 if they show damage. */
static int write_groups(const fastio__recoded *recoded, const fastio__rect under[2],
                        uint32_t *offsets, fastio__writer *writer) {
    for (int i = 0; i < recoded->frame.components; i++) {
        const fastio__rect groups = under[i > 0];
        for (int32_t row = 0; row < groups.height; row++, offsets += groups.width) {
            const uint8_t *first = fastio__recoded_seek(recoded, i, groups.top + row, groups.left);
            if (!first || !write_row(recoded, first, groups.width, offsets, writer)) return 0;
        }
    }
    return 1;
}

/* The planes start `top` blocks down the component, and `left` blocks across it. */
static fastio_gpu_groups placed(fastio__rect groups, int32_t top, int32_t left) {
    return (fastio_gpu_groups){FASTIO_GROUP_HEIGHT * groups.top - top,
                               FASTIO_GROUP_WIDTH * groups.left - left, groups.height,
                               groups.width};
}

static uint64_t write_payload(const fastio__staging *staging) {
    fastio__recoded recoded;
    if (fastio__recoded_parse(staging->image, &recoded, NULL)) return 0;
    const fastio__frame *frame = &recoded.frame;
    fastio__plane planes[3];
    fastio__size_planes(planes, frame, staging->rect, 1);
    fastio__rect under[2] = {{0}};
    uint64_t count = 0;
    for (int i = 0; i < frame->components; i++) {
        under[i > 0] = fastio__groups_under(frame, planes, i, staging->rect);
        count += (uint64_t)under[i > 0].height * (uint64_t)under[i > 0].width;
    }
    const size_t tables = (size_t)frame->components * QUANTISER_BYTES;
    fastio__writer writer = {staging->payload, (size_t)FASTIO_MIN(staging->room, UINT32_MAX),
                             tables + count * sizeof(uint32_t)};
    if (writer.size > writer.capacity) return 0;

    int16_t *quantisers = (void *)staging->payload;
    for (int i = 0; i < 64 * frame->components; i++)
        quantisers[i] = (int16_t)fastio__recoded_quantiser(&recoded, i / 64, i % 64);
    if (!write_groups(&recoded, under, (void *)(staging->payload + tables), &writer)) return 0;
    fastio__write(&writer, (const uint8_t[SLACK]){0}, SLACK);

    fastio_gpu_jpeg *jpeg = staging->jpeg;
    *jpeg = fastio__gpu_planes(frame, staging->rect);
    jpeg->luma_groups = placed(under[0], jpeg->top * jpeg->blocks_y, jpeg->left * jpeg->blocks_x);
    jpeg->chroma_groups = placed(under[1], jpeg->top, jpeg->left);
    return writer.size <= writer.capacity ? writer.size : 0;
}

const fastio__stager fastio__recoded_stager = {room_for, write_payload};
