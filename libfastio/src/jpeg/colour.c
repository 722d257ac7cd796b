#include "colour.h"

typedef struct converter {
    fastio__samples samples;
    fastio_error *error;
    int wide, tall; /* chroma has half as many samples as luma along this axis */
    int32_t x, y;   /* of the next row, from the top left of the planes */
    size_t width;
    int32_t ready; /* rows of MCUs */
    uint8_t *upsampled[2];
} converter;

static uint8_t *plane_row(const converter *self, int component, int32_t y) {
    const fastio__plane *plane = &self->samples.plane[component];
    const uint32_t height = (uint32_t)(self->samples.ring_rows * plane->mcu_height);
    return plane->samples + (uint32_t)y % height * plane->stride;
}

/* Upsampling reads a sample beyond each end of a row. At the image's edges that repeats the last
 * real one; elsewhere the planes reach far enough that it does not show. */
static void extend_chroma(const converter *self, int32_t mcu_row) {
    const fastio__cover *cover = &self->samples.cover;
    for (int component = 1; component < 3; component++) {
        const fastio__plane *chroma = &self->samples.plane[component];
        const int32_t last =
            FASTIO_MIN(cover->last_chroma_x, (cover->right - cover->left) * chroma->mcu_width - 1);
        uint8_t *row = plane_row(self, component, mcu_row * chroma->mcu_height);
        for (int y = 0; y < chroma->mcu_height; y++, row += chroma->stride) {
            row[-1] = row[0];
            row[last + 1] = row[last];
        }
    }
}

/* libjpeg's "fancy" upsampling, whose rounding alternates so as not to favour a direction. */
static const uint8_t *chroma_row(const converter *self, int component, int32_t far_y) {
    const uint8_t *near_row = plane_row(self, component, self->y >> self->tall);
    near_row += self->x >> self->wide;
    if (!self->wide && !self->tall) return near_row;
    const uint8_t *far_row = plane_row(self, component, far_y) + (self->x >> self->wide);
    uint8_t *out = self->upsampled[component - 1];
    if (self->wide) {
        const size_t odd = (size_t)self->x % 2;
        self->samples.kernels->widen(near_row, far_row, (odd + self->width + 1) / 2,
                                     self->tall ? 8 : 4, self->tall ? 7 : 8, out);
        return out + odd;
    }
    const int bias = 1 + self->y % 2;
    for (size_t x = 0, width = self->width; x < width; x++)
        out[x] = (uint8_t)((3 * near_row[x] + far_row[x] + bias) >> 2);
    return out;
}

static int32_t decode_row(void *opaque, uint8_t *row) {
    converter *self = opaque;
    const fastio__samples *samples = &self->samples;
    int32_t far_y = self->y, lowest = self->y;
    if (self->tall) {
        far_y = FASTIO_MIN(FASTIO_MAX(self->y / 2 + (self->y % 2 ? 1 : -1), 0),
                           samples->cover.last_chroma_y);
        lowest = FASTIO_MAX(lowest, 2 * far_y);
    }
    for (; self->ready * samples->plane[0].mcu_height <= lowest; self->ready++) {
        int32_t status = samples->fill(samples->filler, self->ready, self->error);
        if (status) return status;
        if (self->wide) extend_chroma(self, self->ready);
    }
    if (samples->last_stage >= FASTIO_STAGE_COLOUR) {
        const uint8_t *luma = plane_row(self, 0, self->y) + self->x;
        if (samples->components == 1) samples->kernels->grey_to_rgb(luma, self->width, row);
        else samples->kernels->to_rgb(luma, chroma_row(self, 1, far_y), chroma_row(self, 2, far_y),
                                      self->width, row);
    }
    self->y++;
    return FASTIO_OK;
}

fastio__cover fastio__size_planes(fastio__plane planes[3], const fastio__frame *frame,
                                  fastio__rect rect, int32_t reduction) {
    const int size = 8 / reduction;
    /* When reducing, 4:2:0 chroma is reduced half as much, instead of being upsampled. */
    const int chroma = reduction > 1 && frame->blocks_x + frame->blocks_y == 4 ? 2 * size : size;
    planes[0] = (fastio__plane){size, size * frame->blocks_x, size * frame->blocks_y, .stride = 0};
    planes[1] = planes[2] = (fastio__plane){chroma, chroma, chroma, .stride = 0};
    return fastio__cover_of(rect, (frame->header->height - 1) / reduction + 1,
                            (frame->header->width - 1) / reduction + 1, planes[0].mcu_height,
                            planes[0].mcu_width, planes[0].mcu_height > chroma,
                            planes[0].mcu_width > chroma);
}

int32_t fastio__colour_open(const fastio__samples *samples, int32_t width, fastio__rows *rows,
                            fastio__arena *arena, fastio_error *error) {
    converter *self = fastio__allocate(arena, 1, sizeof *self);
    if (!self) return fastio__out_of_memory(error);
    const fastio__plane *plane = samples->plane;
    *self = (converter){*samples,
                        error,
                        .wide = plane[0].mcu_width > plane[1].mcu_width,
                        .tall = plane[0].mcu_height > plane[1].mcu_height,
                        .x = samples->cover.x,
                        .y = samples->cover.y,
                        .width = (size_t)width};
    for (int i = 0; i < 2; i++) self->upsampled[i] = fastio__allocate(arena, self->width + 2, 1);
    if (arena->failed) return fastio__out_of_memory(error);
    *rows = (fastio__rows){decode_row, .decoder = self, .stride = 3 * self->width};
    return FASTIO_OK;
}
