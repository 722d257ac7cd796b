/* From a recoded image back to a JPEG. libjpeg writes the frame, the tables and the scan. */
#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

#include <jerror.h>

#include "error.h"
#include "fastio_recoded.h"
#include "jpeg/blocks.h"
#include "layout.h"
#include "writer.h"

typedef struct restorer {
    struct jpeg_compress_struct jpeg; /* first, so that callbacks can find the rest */
    struct jpeg_error_mgr errors;
    struct jpeg_destination_mgr destination;
    jmp_buf escape;
    fastio__recoded recoded;
    fastio__writer writer;
    uint8_t buffer[4096];
} restorer;

static void on_error(j_common_ptr jpeg) { longjmp(((restorer *)jpeg)->escape, 1); }

static void on_message(j_common_ptr jpeg, int level) {
    (void)jpeg;
    (void)level;
}

static void rewind_buffer(j_compress_ptr jpeg) {
    restorer *self = (restorer *)jpeg;
    self->destination.next_output_byte = self->buffer;
    self->destination.free_in_buffer = sizeof self->buffer;
}

static boolean on_full_buffer(j_compress_ptr jpeg) {
    restorer *self = (restorer *)jpeg;
    fastio__write(&self->writer, self->buffer, sizeof self->buffer);
    rewind_buffer(jpeg);
    return TRUE;
}

static void flush_buffer(j_compress_ptr jpeg) {
    restorer *self = (restorer *)jpeg;
    fastio__write(&self->writer, self->buffer,
                  sizeof self->buffer - self->destination.free_in_buffer);
    rewind_buffer(jpeg);
}

static void describe(restorer *self) {
    struct jpeg_compress_struct *jpeg = &self->jpeg;
    const fastio__frame *frame = &self->recoded.frame;
    jpeg->image_height = (JDIMENSION)frame->header->height;
    jpeg->image_width = (JDIMENSION)frame->header->width;
    jpeg->input_components = frame->components;
    jpeg->in_color_space = frame->components == 1 ? JCS_GRAYSCALE : JCS_YCbCr;
    jpeg_set_defaults(jpeg);
#if JPEG_LIB_VERSION >= 70
    jpeg_calc_jpeg_dimensions(jpeg);
#endif
    jpeg->write_JFIF_header = FALSE;
    jpeg->optimize_coding = TRUE;
    jpeg->comp_info[0].h_samp_factor = frame->blocks_x;
    jpeg->comp_info[0].v_samp_factor = frame->blocks_y;
    JQUANT_TBL **tables = jpeg->quant_tbl_ptrs;
    tables[2] = jpeg_alloc_quant_table((j_common_ptr)jpeg);
    for (int i = 0; i < frame->components; i++)
        for (int slot = 0; slot < 64; slot++)
            tables[i]->quantval[fastio__slot_place(slot)] =
                fastio__recoded_quantiser(&self->recoded, i, slot);
    if (frame->components == 3 &&
        memcmp(tables[1]->quantval, tables[2]->quantval, sizeof tables[1]->quantval))
        jpeg->comp_info[2].quant_tbl_no = 2;
}

static int32_t copy_row(restorer *self, int component, int32_t row, jvirt_barray_ptr array,
                        fastio_error *error) {
    const fastio__recoded *recoded = &self->recoded;
    JBLOCKARRAY blocks = self->jpeg.mem->access_virt_barray(
        (j_common_ptr)&self->jpeg, array, (JDIMENSION)row * FASTIO_GROUP_HEIGHT,
        FASTIO_GROUP_HEIGHT, TRUE);
    const uint8_t *at = fastio__recoded_seek(recoded, component, row, 0);
    const int32_t columns = fastio__extent_of(&recoded->frame, component).columns;
    for (int32_t column = 0; column < columns; column++) {
        fastio__group group;
        if (at) at = fastio__group_read(at, recoded->groups.data + recoded->groups.size, 8, &group);
        if (!at) return fastio__recoded_bad_group(error);
        for (int i = 0; i < FASTIO_GROUP_BLOCKS; i++) {
            if (!fastio__block_is_codable(group.blocks[i]))
                return fastio__recoded_corrupt(error, "a coefficient is out of range");
            const int32_t x = column * FASTIO_GROUP_WIDTH + i % FASTIO_GROUP_WIDTH;
            JCOEF *block = blocks[i / FASTIO_GROUP_WIDTH][x];
            for (int place = 0; place < 64; place++)
                block[place] = group.blocks[i][fastio__slot_of[place]];
        }
    }
    return FASTIO_OK;
}

static int32_t restore(restorer *self, fastio_error *error) {
    struct jpeg_compress_struct *jpeg = &self->jpeg;
    const fastio__recoded *recoded = &self->recoded;
    jpeg_create_compress(jpeg);
    jpeg->dest = &self->destination;
    describe(self);
    jvirt_barray_ptr arrays[3] = {NULL};
    for (int i = 0; i < recoded->frame.components; i++) {
        const fastio__extent extent = fastio__extent_of(&recoded->frame, i);
        arrays[i] = jpeg->mem->request_virt_barray(
            (j_common_ptr)jpeg, JPOOL_IMAGE, FALSE, (JDIMENSION)extent.columns * FASTIO_GROUP_WIDTH,
            (JDIMENSION)extent.rows * FASTIO_GROUP_HEIGHT, FASTIO_GROUP_HEIGHT);
    }
    /* This makes the arrays and writes the start marker. The rest waits until they are filled. */
    jpeg_write_coefficients(jpeg, arrays);
    flush_buffer(jpeg);
    fastio__write(&self->writer, recoded->before.data, recoded->before.size);
    for (int i = 0; i < recoded->frame.components; i++) {
        for (int32_t row = 0; row < fastio__extent_of(&recoded->frame, i).rows; row++) {
            const int32_t status = copy_row(self, i, row, arrays[i], error);
            if (status) return status;
        }
    }
    jpeg_finish_compress(jpeg);
    /* The original's end marker replaces libjpeg's. */
    self->writer.size -= 2;
    fastio__write(&self->writer, recoded->after.data, recoded->after.size);
    return FASTIO_OK;
}

static int32_t restore_guarded(restorer *self, fastio_error *error) {
    if (!setjmp(self->escape)) return restore(self, error);
    if (self->errors.msg_code == JERR_OUT_OF_MEMORY) return fastio__out_of_memory(error);
    char text[JMSG_LENGTH_MAX];
    self->errors.format_message((j_common_ptr)&self->jpeg, text);
    return fastio__recoded_corrupt(error, text);
}

int32_t fastio_recoded_restore(const fastio_image *image, uint8_t *out, size_t capacity,
                               size_t *needed, fastio_error *error) {
    if (!image || !image->data || !needed || (capacity && !out)) return fastio__fail_null(error);
    restorer self = {.destination = {NULL, 0, rewind_buffer, on_full_buffer, flush_buffer},
                     .writer = {out, capacity, 0}};
    int32_t status = fastio__recoded_parse(image, &self.recoded, error);
    if (status) return status;
    self.jpeg.err = jpeg_std_error(&self.errors);
    self.errors.error_exit = on_error;
    self.errors.emit_message = on_message;
    status = restore_guarded(&self, error);
    jpeg_destroy_compress(&self.jpeg);
    *needed = (size_t)self.writer.size;
    return status;
}
