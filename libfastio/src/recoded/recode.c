/* From a JPEG to its recoded form. */
#include "error.h"
#include "fastio_recoded.h"
#include "jpeg/blocks.h"
#include "jpeg/library.h"
#include "layout.h"
#include "writer.h"

enum { APP0 = 0xE0, APP2 = 0xE2, APP15 = 0xEF, COM = 0xFE, TEM = 0x01 };

/* No input of the IDCT has a weight over 6 in the first pass. */
#define SAFE_COLUMN_SUM (FASTIO_IDCT_LIMIT / 6)

/* Writes the APPn and COM segments, and what follows the end marker. Sets `*before` to the size of
 * those that precede the first scan. Returns 0 if they would lose their meaning or their end. */
static int write_metadata(const fastio__jpeg_header *header, fastio__writer *writer,
                          uint64_t *before) {
    const uint8_t *data = header->data;
    const uint64_t start = writer->size;
    *before = 0;
    for (size_t at = 2;;) {
        const int marker = fastio__jpeg_next_marker(data, header->size, &at);
        if (marker == JPEG_MARKER_EOI) {
            fastio__write(writer, data + at - 2, header->size - at + 2);
            return 1;
        }
        if (marker == TEM || (marker >= JPEG_MARKER_RST0 && marker <= JPEG_MARKER_RST7)) continue;
        if (!marker || header->size - at < 2) return 0;
        const size_t length = (size_t)(data[at] << 8 | data[at + 1]);
        if (length < 2 || length > header->size - at) return 0;
        /* This segment finds the file's other pictures by their distance from itself. */
        if (marker == APP2 && length >= 6 && !memcmp(data + at + 2, "MPF", 4)) return 0;
        if (marker == COM || (marker >= APP0 && marker <= APP15))
            fastio__write(writer, data + at - 2, length + 2);
        at += length;
        if (at <= header->scan) *before = writer->size - start;
    }
}

/* Whether every build of libjpeg-turbo transforms a block as we do, and can write it again. */
static int is_plain(const int16_t block[64], const uint16_t quantiser[64]) {
    if (!fastio__block_is_codable(block)) return 0;
    int32_t sums[8] = {0}, most = 0;
    for (int row = 0; row < 64; row += 8)
        for (int u = 0; u < 8; u++) sums[u] += abs(block[row + u]) * quantiser[row + u];
    for (int u = 0; u < 8; u++) most = FASTIO_MAX(most, sums[u]);
    if (most < SAFE_COLUMN_SUM) return 1;
    if (most > INT16_MAX) return 0;
    int16_t values[64], steps[64];
    uint8_t samples[64];
    for (int place = 0; place < 64; place++) {
        values[fastio__slot_of[place]] = block[place];
        steps[fastio__slot_of[place]] = (int16_t)quantiser[place];
    }
    const fastio__block_row row = {values, 1, 64, steps, samples, 8, 8};
    return fastio__jpeg_kernels_scalar.idct(&row);
}

typedef struct recoder {
    fastio__frame frame;
    fastio__coefficients coefficients;
    fastio__writer writer;
    fastio__group *strip; /* a row of groups */
} recoder;

/* A block beyond the component's edge is flat, at the level of its group's first block. */
static int32_t gather_strip(recoder *self, int component, fastio__extent extent, int32_t row) {
    for (int y = 0; y < FASTIO_GROUP_HEIGHT; y++) {
        const int32_t block_row = row * FASTIO_GROUP_HEIGHT + y;
        const int32_t real = block_row < extent.block_rows ? extent.block_columns : 0;
        const int16_t *from = NULL;
        const int32_t status =
            real ? fastio__library_blocks(&self->coefficients, component, block_row, &from) : 0;
        if (status) return status;
        for (int32_t x = 0; x < extent.columns * FASTIO_GROUP_WIDTH; x++) {
            fastio__group *group = &self->strip[x / FASTIO_GROUP_WIDTH];
            int16_t *block = group->blocks[y * FASTIO_GROUP_WIDTH + x % FASTIO_GROUP_WIDTH];
            if (x < real) {
                memcpy(block, from + 64 * x, sizeof group->blocks[0]);
                if (!is_plain(block, self->coefficients.quantisers[component]))
                    return FASTIO_DECLINED;
            } else {
                memset(block, 0, sizeof group->blocks[0]);
                block[0] = group->blocks[0][0];
            }
        }
    }
    return FASTIO_OK;
}

/* `offsets` is where the table of rows lies. All that is written so far has fitted. */
static int32_t write_groups(recoder *self, uint8_t *offsets) {
    fastio__writer *writer = &self->writer;
    const uint64_t start = writer->size;
    for (int component = 0; component < self->frame.components; component++) {
        const fastio__extent extent = fastio__extent_of(&self->frame, component);
        for (int32_t row = 0; row < extent.rows; row++, offsets += 4) {
            const int32_t status = gather_strip(self, component, extent, row);
            if (status) return status;
            fastio__store_u32(offsets, (uint32_t)(writer->size - start));
            for (int32_t column = 0; column < extent.columns; column++) {
                uint8_t bytes[FASTIO_GROUP_MOST_BYTES];
                fastio__write(writer, bytes, fastio__group_write(&self->strip[column], bytes));
            }
            if (writer->size > writer->capacity) return FASTIO_DECLINED;
        }
    }
    return FASTIO_OK;
}

/* Returns how many bytes a value takes. */
static uint8_t write_quantisers(recoder *self) {
    uint8_t size = 1;
    for (int i = 0; i < 64 * self->frame.components; i++)
        if (self->coefficients.quantisers[i / 64][i % 64] > 255) size = 2;
    for (int i = 0; i < 64 * self->frame.components; i++) {
        const uint16_t value = self->coefficients.quantisers[i / 64][fastio__slot_place(i % 64)];
        const uint8_t bytes[2] = {(uint8_t)value, (uint8_t)(value >> 8)};
        fastio__write(&self->writer, bytes, size);
    }
    return size;
}

static int32_t write_image(recoder *self) {
    static const uint8_t padding[FASTIO_RECODED_PADDING] = {0};
    const fastio__frame *frame = &self->frame;
    fastio__writer *writer = &self->writer;
    writer->size = FASTIO_RECODED_HEADER_BYTES;
    const uint8_t quantiser_bytes = write_quantisers(self);
    const uint64_t offsets = writer->size;
    for (int i = 0; i < frame->components; i++)
        writer->size += 4 * (uint64_t)fastio__extent_of(frame, i).rows;
    const uint64_t metadata = writer->size;
    uint64_t before;
    if (!write_metadata(frame->header, writer, &before) || writer->size > writer->capacity)
        return FASTIO_DECLINED;

    uint8_t *out = writer->out;
    fastio__store_u32(out, (uint32_t)frame->header->height | (uint32_t)frame->header->width << 16);
    out[4] = (uint8_t)frame->components;
    out[5] = (uint8_t)frame->blocks_x;
    out[6] = (uint8_t)frame->blocks_y;
    out[7] = quantiser_bytes;
    fastio__store_u32(out + 8, (uint32_t)before);
    fastio__store_u32(out + 12, (uint32_t)(writer->size - metadata - before));
    const int32_t status = write_groups(self, out + offsets);
    fastio__write(writer, padding, sizeof padding);
    return status || writer->size <= writer->capacity ? status : FASTIO_DECLINED;
}

int32_t fastio_recode(const uint8_t *jpeg, size_t size, int32_t max_scans, uint8_t *out,
                      size_t capacity, size_t *used, fastio_error *error) {
    if (!jpeg || !used || (capacity && !out)) return fastio__fail_null(error);
    *used = 0;
    fastio__jpeg_header header;
    int32_t status = fastio__jpeg_parse(jpeg, size, &header, error);
    if (!status) status = fastio__jpeg_check_scans(&header, max_scans, error);
    recoder self = {.writer = {out, FASTIO_MIN(capacity, UINT32_MAX), 0}};
    if (status || !fastio__frame_shape(&self.frame, &header)) return status;
    /* A small file that claims a vast image is declined before its coefficients take any memory. */
    if (fastio__least_group_bytes(&self.frame) > capacity) return FASTIO_OK;

    fastio__arena arena = {0};
    self.strip = fastio__allocate(&arena, (size_t)fastio__extent_of(&self.frame, 0).columns,
                                  sizeof *self.strip);
    status = self.strip ? fastio__library_read(&header, &self.coefficients, &arena, error)
                        : fastio__out_of_memory(error);
    if (!status) status = write_image(&self);
    if (!status) *used = (size_t)self.writer.size;
    fastio__library_release(&self.coefficients);
    fastio__arena_free(&arena);
    /* libjpeg reads on past the last block here, where it may dislike what decoding never meets. */
    return status == FASTIO_DECLINED || status == FASTIO_ERROR_CORRUPT ? FASTIO_OK : status;
}
