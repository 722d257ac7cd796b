#include "index.h"

#include <string.h>

#include "scan.h"

/* The bytes of the header. */
enum { VERSION = 0, STEP = 1, POSITION_BITS = 3, DC_BITS = 4, DC_LEAST = 7, HEADER_SIZE = 13 };

enum { MAX_POSITION_BITS = 48, MAX_DC_BITS = 16 };

/* More checkpoints in a row than this would cost more to read than they save. */
#define MAX_ROW_POINTS 64

typedef struct layout {
    int32_t step, row_points;
    int position_bits, dc_bits[3];
    int dc_least[3];
} layout;

int32_t fastio__index_mismatch(fastio_error *error) {
    return fastio__jpeg_corrupt(error, "its index does not match its data");
}

/* A pack may grow by 4%, and spends about 130 bytes on each sample anyway. */
size_t fastio__index_budget(size_t file_size) {
    const size_t share = file_size / 28, other_costs = 110;
    return share > other_costs ? share - other_costs : 0;
}

static int bits_for(uint64_t largest) {
    int bits = 0;
    while (largest >> bits) bits++;
    return bits;
}

static uint64_t record_bits(const layout *form) {
    return (uint64_t)(form->position_bits + form->dc_bits[0] + form->dc_bits[1] + form->dc_bits[2]);
}

static void set_step(layout *form, const fastio__frame *frame, int32_t step) {
    form->step = step;
    form->row_points = (frame->columns + step - 1) / step;
}

/* One more record marks the end of the data. */
static uint64_t size_of(const layout *form, const fastio__frame *frame) {
    const uint64_t records = (uint64_t)frame->rows * (uint64_t)form->row_points + 1;
    return HEADER_SIZE + (records * record_bits(form) + 7) / 8;
}

/* The densest layout that fits, if the DC values span all that 8-bit samples can give. */
static layout plan(const fastio__frame *frame, size_t budget) {
    const fastio__jpeg_header *header = frame->header;
    layout form = {.position_bits = bits_for(8 * (uint64_t)(header->size - header->scan))};
    for (int i = 0; i < frame->components; i++) {
        const int quantiser = fastio__jpeg_quantiser(header, i, 0);
        form.dc_bits[i] = bits_for((uint64_t)(2047 / FASTIO_MAX(quantiser, 1) + 1));
    }
    set_step(&form, frame, (frame->columns + MAX_ROW_POINTS - 1) / MAX_ROW_POINTS);
    while (form.step < frame->columns && size_of(&form, frame) > budget)
        set_step(&form, frame, form.step + 1);
    return form;
}

static void fit_dc(layout *form, const fastio__grid *grid) {
    const fastio__checkpoint *end = fastio__grid_row(grid, grid->rows);
    for (int i = 0; i < 3; i++) {
        int least = 0, most = 0;
        for (const fastio__checkpoint *point = grid->points; point < end; point++) {
            least = FASTIO_MIN(least, point->dc[i]);
            most = FASTIO_MAX(most, point->dc[i]);
        }
        form->dc_least[i] = least;
        form->dc_bits[i] = bits_for((uint64_t)(most - least));
    }
}

/* Fields are packed from the lowest bit of each byte up. */
typedef struct bit_writer {
    uint8_t *next; /* 8 bytes from here on may be overwritten. */
    uint64_t bits;
    int count; /* under 8 */
} bit_writer;

FASTIO_INLINE void put(bit_writer *writer, int bits, uint64_t value) {
    const uint64_t word = writer->bits | value << writer->count;
    uint8_t bytes[8];
    for (int i = 0; i < 8; i++) bytes[i] = (uint8_t)(word >> 8 * i);
    memcpy(writer->next, bytes, 8);
    const int filled = (writer->count + bits) / 8;
    *writer = (bit_writer){writer->next + filled, word >> 8 * filled, (writer->count + bits) % 8};
}

static uint64_t get(const uint8_t *index, size_t size, uint64_t *at, int bits) {
    const size_t first = (size_t)(*at / 8);
    uint8_t bytes[8] = {0};
    if (size - first >= 8) memcpy(bytes, index + first, 8);
    else memcpy(bytes, index + first, size - first);
    uint64_t value = 0;
    for (int i = 0; i < 8; i++) value |= (uint64_t)bytes[i] << 8 * i;
    value = value >> *at % 8 & (((uint64_t)1 << bits) - 1);
    *at += (uint64_t)bits;
    return value;
}

static void write_index(layout form, const fastio__grid *grid, uint64_t first_bit, uint8_t *index) {
    bit_writer writer = {index, 0, 0};
    put(&writer, 8, FASTIO_INDEX_VERSION);
    put(&writer, 16, (uint64_t)form.step);
    put(&writer, 8, (uint64_t)form.position_bits);
    for (int i = 0; i < 3; i++) put(&writer, 8, (uint64_t)form.dc_bits[i]);
    for (int i = 0; i < 3; i++) put(&writer, 16, (uint16_t)form.dc_least[i]);
    for (int32_t row = 0; row < grid->rows; row++) {
        const fastio__checkpoint *point = fastio__grid_row(grid, row);
        for (int32_t left = grid->segments + (row == grid->rows - 1); left > 0; left--, point++) {
            uint64_t dc = 0;
            for (int i = 2; i >= 0; i--)
                dc = dc << form.dc_bits[i] | (uint64_t)(point->dc[i] - form.dc_least[i]);
            put(&writer, form.position_bits, point->bit - first_bit);
            put(&writer, form.dc_bits[0] + form.dc_bits[1] + form.dc_bits[2], dc);
        }
    }
}

int32_t fastio__index_make(const fastio__frame *frame, size_t budget, const uint8_t **index,
                           size_t *index_size, fastio__arena *arena, fastio_error *error) {
    layout form = plan(frame, budget);
    fastio__grid grid = {.rows = frame->rows, .right = frame->columns, .step = form.step};
    int32_t status = fastio__scan(frame, &grid, arena, error);
    if (status) return status;
    fit_dc(&form, &grid);
    *index_size = (size_t)size_of(&form, frame);
    uint8_t *bytes = fastio__allocate(arena, *index_size + 8, 1);
    if (!bytes) return fastio__out_of_memory(error);
    write_index(form, &grid, 8 * (uint64_t)frame->header->scan, bytes);
    *index = bytes;
    return FASTIO_OK;
}

int32_t fastio__index_write(const fastio__frame *frame, size_t budget, uint8_t *index,
                            size_t *index_size, fastio__arena *arena, fastio_error *error) {
    const uint8_t *made = NULL;
    size_t size = 0;
    const int32_t status = fastio__index_make(frame, budget, &made, &size, arena, error);
    if (status || size > budget) return status;
    memcpy(index, made, size);
    *index_size = size;
    return FASTIO_OK;
}

static int read_layout(layout *form, const fastio__frame *frame, const uint8_t *index,
                       size_t size) {
    if (size < HEADER_SIZE) return 0;
    const int32_t step = index[STEP] | index[STEP + 1] << 8;
    form->position_bits = index[POSITION_BITS];
    if (step < 1 || step > frame->columns || form->position_bits > MAX_POSITION_BITS) return 0;
    set_step(form, frame, step);
    for (int i = 0; i < 3; i++) {
        form->dc_bits[i] = index[DC_BITS + i];
        form->dc_least[i] = index[DC_LEAST + 2 * i] | index[DC_LEAST + 2 * i + 1] << 8;
        if (form->dc_bits[i] > MAX_DC_BITS) return 0;
    }
    return size_of(form, frame) == size;
}

static fastio__checkpoint read_record(const layout *form, const uint8_t *index, size_t size,
                                      int32_t record) {
    uint64_t at = 8 * HEADER_SIZE + (uint64_t)record * record_bits(form);
    fastio__checkpoint point = {.bit = get(index, size, &at, form->position_bits)};
    for (int i = 0; i < 3; i++)
        point.dc[i] = (int16_t)(form->dc_least[i] + (int)get(index, size, &at, form->dc_bits[i]));
    return point;
}

int32_t fastio__index_read(const fastio__frame *frame, const uint8_t *index, size_t index_size,
                           fastio__grid *grid, fastio__arena *arena, fastio_error *error) {
    layout form;
    if (!read_layout(&form, frame, index, index_size)) return fastio__index_mismatch(error);
    /* Decoding checks one record against the next, which cannot show an error that all share. */
    const fastio__checkpoint first = read_record(&form, index, index_size, 0);
    if (first.bit || first.dc[0] || first.dc[1] || first.dc[2])
        return fastio__index_mismatch(error);

    grid->left -= grid->left % form.step;
    grid->right = FASTIO_MIN((grid->right + form.step - 1) / form.step * form.step, frame->columns);
    grid->step = (grid->step + form.step - 1) / form.step * form.step;
    int32_t status = fastio__grid_allocate(grid, arena, error);
    if (status) return status;
    uint64_t previous = 0;
    for (int32_t row = 0; row < grid->rows; row++) {
        fastio__checkpoint *point = fastio__grid_row(grid, row);
        for (int32_t i = 0; i <= grid->segments; i++, point++) {
            const int32_t record = (grid->top + row) * form.row_points +
                                   (fastio__grid_column(grid, i) + form.step - 1) / form.step;
            *point = read_record(&form, index, index_size, record);
            point->bit += 8 * (uint64_t)frame->header->scan;
            if (point->bit < previous || point->bit > 8 * (uint64_t)frame->header->size)
                return fastio__index_mismatch(error);
            previous = point->bit;
        }
    }
    return FASTIO_OK;
}
