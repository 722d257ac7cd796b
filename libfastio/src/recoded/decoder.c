/* Decodes the groups under a rectangle into rings of rows, and leaves colour to JPEG's code. */
#include "recoded.h"

#include "error.h"
#include "jpeg/colour.h"
#include "jpeg/decoder.h"
#include "layout.h"
#include "strips.h"

/* A row of chroma groups is two rows of MCUs, and upsampling may need the two before them. */
#define MOST_RING_ROWS 4

/* The groups of one component that the rectangle needs. */
typedef struct component {
    int32_t row, bottom; /* the rows that remain */
    int32_t left, right;
    int32_t top_sample; /* the component's row with which the ring starts */
    uint8_t *ring;      /* at the group `left` */
    int16_t quantiser[64];
    fastio__strip_decoder *decode;
} component;

typedef struct decoder {
    const fastio__recoded *recoded;
    fastio__plane planes[3];
    component components[3];
    int32_t ring_rows; /* of MCUs */
} decoder;

static fastio__strip_decoder *strip_decoder_for(int32_t simd, int block_size) {
    (void)simd;
    (void)block_size;
#if defined(FASTIO_HAS_AVX2)
    if (simd == FASTIO_SIMD_AVX512 && block_size == 8) return fastio__strip_avx512;
    if (fastio__runs_avx2(simd))
        return block_size == 8 ? fastio__strip_avx2 : fastio__reduced_strip_avx2;
#elif defined(FASTIO_HAS_NEON)
    if (simd == FASTIO_SIMD_NEON && block_size == 8) return fastio__strip_neon;
#endif
    return fastio__strip_scalar;
}

static int32_t fill(void *opaque, int32_t mcu_row, fastio_error *error) {
    decoder *self = opaque;
    const fastio__span groups = self->recoded->groups;
    for (int i = 0; i < self->recoded->frame.components; i++) {
        const fastio__plane *plane = &self->planes[i];
        component *part = &self->components[i];
        const int32_t height = FASTIO_GROUP_HEIGHT * plane->block_size;
        for (; part->row < part->bottom; part->row++) {
            const int32_t y = part->row * height - part->top_sample;
            if (y >= (mcu_row + 1) * plane->mcu_height) break;
            const size_t ring_y = (size_t)(y % (self->ring_rows * plane->mcu_height));
            const fastio__strip strip = {
                fastio__recoded_seek(self->recoded, i, part->row, part->left),
                groups.data + groups.size,
                part->right - part->left,
                plane->block_size,
                part->quantiser,
                part->ring + ring_y * plane->stride,
                plane->stride};
            if (!strip.groups || !part->decode(strip)) return fastio__recoded_bad_group(error);
        }
    }
    return FASTIO_OK;
}

/* Makes the rings start with an even row of MCUs, as a row of chroma groups does. */
static fastio__cover aligned(fastio__cover cover, const fastio__plane planes[3]) {
    const int32_t extra = cover.top % FASTIO_GROUP_HEIGHT;
    cover.top -= extra;
    cover.rows += extra;
    cover.y += extra * planes[0].mcu_height;
    cover.last_chroma_y += extra * planes[1].mcu_height;
    return cover;
}

static void start_component(decoder *self, int number, fastio__rect rect, fastio__cover cover,
                            const fastio__decoding *decoding) {
    fastio__plane *plane = &self->planes[number];
    component *part = &self->components[number];
    const fastio__rect groups =
        fastio__groups_under(&self->recoded->frame, self->planes, number, rect);
    part->row = groups.top;
    part->left = groups.left;
    part->bottom = groups.top + groups.height;
    part->right = groups.left + groups.width;
    part->top_sample = cover.top * plane->mcu_height;
    part->decode = strip_decoder_for(decoding->options->simd, plane->block_size);
    for (int slot = 0; slot < 64; slot++)
        part->quantiser[slot] = (int16_t)fastio__recoded_quantiser(self->recoded, number, slot);

    /* The ring holds all the groups under the cover, with a row before it for the sample at -1. An
     * odd number of cache lines keeps a block's rows in different sets. */
    const int32_t width = FASTIO_GROUP_WIDTH * plane->block_size;
    const int32_t first = cover.left * plane->mcu_width / width;
    const int32_t count = (cover.right * plane->mcu_width - 1) / width + 1 - first;
    plane->stride = (((size_t)(count * width) + 2 + 63) / 64 | 1) * 64;
    uint8_t *ring = fastio__allocate(
        decoding->arena, (size_t)(self->ring_rows * plane->mcu_height) + 1, plane->stride);
    if (!ring) return;
    plane->samples = ring + plane->stride + (cover.left * plane->mcu_width - first * width);
    part->ring = ring + plane->stride + (part->left - first) * width;
}

static int32_t begin(fastio__decoding *decoding) {
    if (decoding->options->channels != 3)
        return fastio__fail(decoding->error, FASTIO_ERROR_ARGUMENT, "a JPEG decodes to 3 channels");
    fastio__recoded *recoded = fastio__allocate(decoding->arena, 1, sizeof *recoded);
    if (!recoded) return fastio__out_of_memory(decoding->error);
    const int32_t status = fastio__recoded_parse(&decoding->job->image, recoded, decoding->error);
    if (status) return status;
    decoding->header = recoded;
    decoding->reduction =
        fastio__jpeg_reduction(decoding->job, &recoded->header, decoding->options);
    return FASTIO_OK;
}

static int32_t open_rows(const fastio__decoding *decoding, fastio__rect rect, fastio__rows *rows) {
    decoder *self = fastio__allocate(decoding->arena, 1, sizeof *self);
    if (!self) return fastio__out_of_memory(decoding->error);
    self->recoded = decoding->header;
    const fastio__frame *frame = &self->recoded->frame;
    fastio__cover cover = fastio__size_planes(self->planes, frame, rect, decoding->reduction);
    cover = aligned(cover, self->planes);
    const int tall = self->planes[0].mcu_height > self->planes[1].mcu_height;
    self->ring_rows = tall ? MOST_RING_ROWS : FASTIO_GROUP_HEIGHT;
    for (int i = 0; i < frame->components; i++) start_component(self, i, rect, cover, decoding);
    if (decoding->arena->failed) return fastio__out_of_memory(decoding->error);
    const fastio__samples samples = {fill,
                                     self,
                                     self->planes,
                                     frame->components,
                                     self->ring_rows,
                                     cover,
                                     fastio__jpeg_kernels_for(decoding->options->simd),
                                     decoding->last_stage};
    return fastio__colour_open(&samples, rect.width, rows, decoding->arena, decoding->error);
}

const fastio__decoder fastio__recoded_decoder = {NULL, begin, open_rows, &fastio__recoded_stager};
