#include "library.h"

#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

#include "error.h"
#include "fastio_image.h"
#include "image/simd.h"

#define QUOTE(text) #text
#define QUOTE_VALUE(macro) QUOTE(macro)

const char *fastio_jpeg_library_version(void) { return QUOTE_VALUE(LIBJPEG_TURBO_VERSION); }

typedef struct library_decoder {
    struct jpeg_decompress_struct jpeg; /* first, so that callbacks can find the rest */
    struct jpeg_error_mgr errors;
    jmp_buf escape;
    fastio_error *error;
    int32_t status;
    int has_end_marker;
    int stray_bytes; /* have been met after a scan */
    jvirt_barray_ptr *coefficients;
} library_decoder;

static void escape(library_decoder *decoder, int32_t status) {
    decoder->status = status;
    longjmp(decoder->escape, 1);
}

static void on_error(j_common_ptr jpeg) {
    static const char prefix[] = "Corrupt JPEG data: ";
    library_decoder *decoder = (library_decoder *)jpeg;
    const int code = jpeg->err->msg_code;
    if (code == JERR_OUT_OF_MEMORY) escape(decoder, fastio__out_of_memory(decoder->error));
    if (code == JWRN_JPEG_EOF) escape(decoder, fastio__jpeg_truncated(decoder->error));
    char text[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, text);
    size_t skipped = strncmp(text, prefix, sizeof prefix - 1) ? 0 : sizeof prefix - 1;
    escape(decoder, fastio__jpeg_corrupt(decoder->error, text + skipped));
}

/* After most warnings libjpeg would carry on with made-up pixels. These few lose nothing. */
static void on_message(j_common_ptr jpeg, int level) {
    library_decoder *decoder = (library_decoder *)jpeg;
    const int code = jpeg->err->msg_code;
    /* libjpeg supplies an end marker, and warns again if a block was still to come. */
    if (code == JWRN_JPEG_EOF && !decoder->has_end_marker) return;
    if (code == JWRN_EXTRANEOUS_DATA && decoder->jpeg.input_scan_number > 0) {
        const int next = jpeg->err->msg_parm.i[1];
        decoder->stray_bytes |= next < JPEG_MARKER_RST0 || next > JPEG_MARKER_RST7;
    }
    if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR &&
        code != JWRN_ADOBE_XFORM && code != JWRN_NOT_SEQUENTIAL)
        on_error(jpeg);
}

/* As Pillow does it, taking the inks to be inverted as Adobe stores them. */
static void cmyk_to_rgb(uint8_t *row, size_t count) {
    for (size_t x = 0; x < count; x++) {
        const int white = row[4 * x + 3];
        for (size_t channel = 0; channel < 3; channel++) {
            int ink = (255 - row[4 * x + channel]) * white + 128;
            row[3 * x + channel] = (uint8_t)(white - ((ink + (ink >> 8)) >> 8));
        }
    }
}

static int32_t decode_row(void *opaque, uint8_t *row) {
    library_decoder *decoder = opaque;
    if (setjmp(decoder->escape)) return decoder->status;
    if (jpeg_read_scanlines(&decoder->jpeg, &row, 1) != 1)
        return fastio__jpeg_truncated(decoder->error);
    if (decoder->jpeg.out_color_space == JCS_CMYK) cmyk_to_rgb(row, decoder->jpeg.output_width);
    return FASTIO_OK;
}

static void close_decoder(void *opaque) {
    jpeg_destroy_decompress(&((library_decoder *)opaque)->jpeg);
}

/* Narrows the output to the rectangle's columns and returns how many come before them. */
static JDIMENSION narrow(struct jpeg_decompress_struct *jpeg, fastio__rect rect) {
    /* libjpeg treats the edges of a crop as the image's. That shows in upsampled chroma one sample
     * in, and two blocks in where it smooths an unfinished progressive file. It also upsamples
     * differently if there are under three samples. */
    const int sampling = jpeg->max_h_samp_factor;
    const int margin = jpeg->progressive_mode ? 24 * sampling : sampling > 1 ? 3 * sampling : 0;
    JDIMENSION left = (JDIMENSION)FASTIO_MAX(rect.left - margin, 0);
    JDIMENSION right = (JDIMENSION)(rect.left + rect.width + margin);
    JDIMENSION width = FASTIO_MIN(right, jpeg->output_width) - left;
    jpeg_crop_scanline(jpeg, &left, &width);
    return (JDIMENSION)rect.left - left;
}

static int32_t read_header(library_decoder *decoder, const fastio__jpeg_header *header) {
    struct jpeg_decompress_struct *jpeg = &decoder->jpeg;
    jpeg_create_decompress(jpeg);
    jpeg_mem_src(jpeg, header->data, (unsigned long)FASTIO_MIN(header->size, 0xFFFFFFFFu));
    jpeg_read_header(jpeg, TRUE);
    if (jpeg->image_height != (JDIMENSION)header->height ||
        jpeg->image_width != (JDIMENSION)header->width)
        return fastio__jpeg_corrupt(decoder->error, "ambiguous frame header");
    return FASTIO_OK;
}

static int32_t start(library_decoder *decoder, const fastio__jpeg_header *header,
                     const fastio__rect *rect, int32_t reduction, fastio__rows *rows) {
    struct jpeg_decompress_struct *jpeg = &decoder->jpeg;
    const int32_t status = read_header(decoder, header);
    if (status) return status;
    jpeg->out_color_space = jpeg->num_components == 4 ? JCS_CMYK : JCS_RGB;
    jpeg->dct_method = JDCT_ISLOW;
    jpeg->scale_num = 1;
    jpeg->scale_denom = (unsigned)reduction;
    jpeg_start_decompress(jpeg);
    for (int i = 0; i < jpeg->num_components; i++)
        if (!jpeg->comp_info[i].quant_table)
            return fastio__jpeg_corrupt(decoder->error, "a component has no scan");
    rows->margin = 3 * (size_t)narrow(jpeg, *rect);
    rows->stride = (size_t)jpeg->output_width * (size_t)jpeg->output_components;
    if (rect->top > 0) jpeg_skip_scanlines(jpeg, (JDIMENSION)rect->top);
    return FASTIO_OK;
}

static int32_t start_guarded(library_decoder *decoder, const fastio__jpeg_header *header,
                             const fastio__rect *rect, int32_t reduction, fastio__rows *rows) {
    if (setjmp(decoder->escape)) return decoder->status;
    return start(decoder, header, rect, reduction, rows);
}

static library_decoder *new_decoder(const fastio__jpeg_header *header, fastio__arena *arena,
                                    fastio_error *error) {
    library_decoder *decoder = fastio__allocate(arena, 1, sizeof *decoder);
    if (!decoder) return NULL;
    memset(decoder, 0, sizeof *decoder);
    decoder->error = error;
    decoder->has_end_marker = header->has_end_marker;
    decoder->jpeg.err = jpeg_std_error(&decoder->errors);
    decoder->errors.error_exit = on_error;
    decoder->errors.emit_message = on_message;
    return decoder;
}

int32_t fastio__library_open(const fastio__jpeg_header *header, fastio__rect rect,
                             int32_t reduction, fastio__rows *rows, fastio__arena *arena,
                             fastio_error *error) {
    library_decoder *decoder = new_decoder(header, arena, error);
    if (!decoder) return fastio__out_of_memory(error);
    *rows = (fastio__rows){decode_row, close_decoder, .decoder = decoder};
    return start_guarded(decoder, header, &rect, reduction, rows);
}

/* Whether the scans gave every bit of every coefficient. A sequential one does by itself. */
static int is_fully_refined(const struct jpeg_decompress_struct *jpeg) {
    for (int i = 0; jpeg->coef_bits && i < jpeg->num_components; i++)
        for (int slot = 0; slot < DCTSIZE2; slot++)
            if (jpeg->coef_bits[i][slot]) return 0;
    return 1;
}

/* libjpeg does not tell where the last block ended, so bytes after it may as well follow a cut. */
static int32_t check_ending(library_decoder *decoder) {
    if (setjmp(decoder->escape)) return decoder->status;
    const int refined = is_fully_refined(&decoder->jpeg);
    jpeg_finish_decompress(&decoder->jpeg);
    return refined && !decoder->stray_bytes ? FASTIO_OK : fastio__jpeg_truncated(decoder->error);
}

static int32_t check(const fastio__jpeg_header *header, int with_ending, fastio__arena *arena,
                     fastio_error *error) {
    /* The smallest output there is: one column at an eighth of the size. */
    const fastio__rect column = {0, 0, (header->height + 7) / 8, 1};
    fastio__rows rows = {0};
    int32_t status = fastio__library_open(header, column, 8, &rows, arena, error);
    if (!status) status = fastio__rows_drain(&rows, column.height, arena, error);
    if (!status && with_ending) status = check_ending(rows.decoder);
    if (rows.close) rows.close(rows.decoder);
    return status;
}

int32_t fastio__library_check(const fastio__jpeg_header *header, fastio__arena *arena,
                              fastio_error *error) {
    return check(header, 0, arena, error);
}

int32_t fastio__library_check_ending(const fastio__jpeg_header *header, fastio__arena *arena,
                                     fastio_error *error) {
    return check(header, 1, arena, error);
}

static int32_t read_coefficients(library_decoder *decoder, const fastio__jpeg_header *header,
                                 uint16_t quantisers[4][64]) {
    struct jpeg_decompress_struct *jpeg = &decoder->jpeg;
    const int32_t status = read_header(decoder, header);
    if (status) return status;
    decoder->coefficients = jpeg_read_coefficients(jpeg);
    for (int i = 0; i < jpeg->num_components; i++) {
        const JQUANT_TBL *table = jpeg->comp_info[i].quant_table;
        if (!table) return FASTIO_DECLINED;
        for (int place = 0; place < DCTSIZE2; place++)
            quantisers[i][place] = table->quantval[place];
    }
    return is_fully_refined(jpeg) ? FASTIO_OK : FASTIO_DECLINED;
}

int32_t fastio__library_read(const fastio__jpeg_header *header, fastio__coefficients *coefficients,
                             fastio__arena *arena, fastio_error *error) {
    library_decoder *decoder = coefficients->decoder = new_decoder(header, arena, error);
    if (!decoder) return fastio__out_of_memory(error);
    if (setjmp(decoder->escape)) return decoder->status;
    return read_coefficients(decoder, header, coefficients->quantisers);
}

int32_t fastio__library_blocks(const fastio__coefficients *coefficients, int component, int32_t row,
                               const int16_t **blocks) {
    library_decoder *decoder = coefficients->decoder;
    if (setjmp(decoder->escape)) return decoder->status;
    JBLOCKARRAY rows = decoder->jpeg.mem->access_virt_barray(
        (j_common_ptr)&decoder->jpeg, decoder->coefficients[component], (JDIMENSION)row, 1, FALSE);
    *blocks = rows[0][0];
    return FASTIO_OK;
}

void fastio__library_release(fastio__coefficients *coefficients) {
    if (coefficients->decoder) close_decoder(coefficients->decoder);
}
