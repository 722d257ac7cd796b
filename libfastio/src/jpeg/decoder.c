#include "decoder.h"

#include "index.h"
#include "library.h"
#include "planes.h"
#include "scan.h"

/* Long enough to pay for starting a lane, and short enough that the lanes share a row. */
#define SEGMENT_BLOCKS 96

typedef struct decoder {
    fastio__planes planes;
    fastio_error *error;
    int wide, tall;    /* chroma has half as many samples as luma along this axis */
    /* From here on, coordinates count from the top left of the planes. */
    int32_t x, y;      /* of the next row */
    size_t width;
    int32_t last_chroma_x, last_chroma_y; /* the image's, even if beyond the planes */
    int32_t ready;                        /* rows of MCUs */
    uint8_t *upsampled[2];
} decoder;

static const fastio__jpeg_kernels *kernels_for(int32_t simd) {
    (void)simd;
#if defined(FASTIO_HAS_AVX2)
    if (simd == FASTIO_SIMD_AVX2) return &fastio__jpeg_kernels_avx2;
#elif defined(FASTIO_HAS_NEON)
    if (simd == FASTIO_SIMD_NEON) return &fastio__jpeg_kernels_neon;
#endif
    return &fastio__jpeg_kernels_scalar;
}

/* Upsampling reads a sample beyond each end of a row. At the image's edges that repeats the last
 * real one; elsewhere the planes reach far enough that it does not show. */
static void extend_chroma(const decoder *self, int32_t mcu_row) {
    const fastio__planes *planes = &self->planes;
    const fastio__plane *chroma = &planes->plane[1];
    const int32_t last =
        FASTIO_MIN(self->last_chroma_x, (planes->right - planes->left) * chroma->mcu_width - 1);
    for (int component = 1; component < 3; component++) {
        uint8_t *row = fastio__plane_row(planes, component, mcu_row * chroma->mcu_height);
        for (int y = 0; y < chroma->mcu_height; y++, row += chroma->stride) {
            row[-1] = row[0];
            row[last + 1] = row[last];
        }
    }
}

/* libjpeg's "fancy" upsampling, whose rounding alternates so as not to favour a direction. */
static const uint8_t *chroma_row(const decoder *self, int component, int32_t far_y) {
    const uint8_t *near_row = fastio__plane_row(&self->planes, component, self->y >> self->tall);
    near_row += self->x >> self->wide;
    if (!self->wide && !self->tall) return near_row;
    const uint8_t *far_row =
        fastio__plane_row(&self->planes, component, far_y) + (self->x >> self->wide);
    uint8_t *out = self->upsampled[component - 1];
    if (self->wide) {
        const size_t odd = (size_t)self->x % 2;
        self->planes.kernels->widen(near_row, far_row, (odd + self->width + 1) / 2,
                                    self->tall ? 8 : 4, self->tall ? 7 : 8, out);
        return out + odd;
    }
    const int bias = 1 + self->y % 2;
    for (size_t x = 0, width = self->width; x < width; x++)
        out[x] = (uint8_t)((3 * near_row[x] + far_row[x] + bias) >> 2);
    return out;
}

static int32_t decode_row(void *opaque, uint8_t *row) {
    decoder *self = opaque;
    fastio__planes *planes = &self->planes;
    int32_t far_y = self->y, lowest = self->y;
    if (self->tall) {
        far_y =
            FASTIO_MIN(FASTIO_MAX(self->y / 2 + (self->y % 2 ? 1 : -1), 0), self->last_chroma_y);
        lowest = FASTIO_MAX(lowest, 2 * far_y);
    }
    for (; self->ready * planes->plane[0].mcu_height <= lowest; self->ready++) {
        int32_t status = fastio__planes_decode(planes, self->ready, self->error);
        if (status) return status;
        if (self->wide) extend_chroma(self, self->ready);
    }
    if (planes->last_stage >= FASTIO_STAGE_COLOUR) {
        const uint8_t *luma = fastio__plane_row(planes, 0, self->y) + self->x;
        if (planes->frame.components == 1) planes->kernels->grey_to_rgb(luma, self->width, row);
        else planes->kernels->to_rgb(luma, chroma_row(self, 1, far_y), chroma_row(self, 2, far_y),
                                     self->width, row);
    }
    self->y++;
    return FASTIO_OK;
}

static void size_planes(decoder *self, int32_t reduction) {
    const fastio__frame *frame = &self->planes.frame;
    const int size = 8 / reduction;
    /* When reducing, 4:2:0 chroma is reduced half as much, instead of being upsampled. */
    const int chroma = reduction > 1 && frame->blocks_x + frame->blocks_y == 4 ? 2 * size : size;
    fastio__plane *planes = self->planes.plane;
    planes[0] = (fastio__plane){size, size * frame->blocks_x, size * frame->blocks_y, .stride = 0};
    planes[1] = planes[2] = (fastio__plane){chroma, chroma, chroma, .stride = 0};
    self->wide = planes[0].mcu_width > chroma;
    self->tall = planes[0].mcu_height > chroma;
}

static void locate(decoder *self, const fastio__jpeg_request *request) {
    fastio__planes *planes = &self->planes;
    const int32_t height = (request->header->height - 1) / request->reduction + 1;
    const int32_t width = (request->header->width - 1) / request->reduction + 1;
    const fastio__cover cover =
        fastio__cover_of(request->rect, height, width, planes->plane[0].mcu_height,
                         planes->plane[0].mcu_width, self->tall, self->wide);
    planes->left = cover.left;
    planes->right = cover.right;
    planes->grid = (fastio__grid){cover.top, cover.rows, cover.left, cover.right,
                                  .step = SEGMENT_BLOCKS / planes->frame.blocks};
    self->x = cover.x;
    self->y = cover.y;
    self->width = (size_t)request->rect.width;
    self->last_chroma_x = cover.last_chroma_x;
    self->last_chroma_y = cover.last_chroma_y;
    self->ready = 0;
}

static int32_t find_checkpoints(fastio__planes *planes, const fastio__jpeg_request *request,
                                fastio__arena *arena, fastio_error *error) {
    if (request->index_size)
        return fastio__index_read(&planes->frame, request->index, request->index_size,
                                  &planes->grid, arena, error);
    int32_t status = fastio__scan(&planes->frame, &planes->grid, arena, error);
    if (status != FASTIO_DECLINED) return status;
    /* Something is amiss, perhaps beyond the crop, where libjpeg would not otherwise look. */
    status = fastio__library_check(request->header, arena, error);
    return status ? status : FASTIO_DECLINED;
}

int32_t fastio__decoder_open(const fastio__jpeg_request *request, fastio__rows *rows,
                             fastio__arena *arena, fastio_error *error) {
    decoder *self = fastio__allocate(arena, 1, sizeof *self);
    if (!self) return fastio__out_of_memory(error);
    fastio__planes *planes = &self->planes;
    int32_t status = fastio__frame_make(&planes->frame, request->header, arena, error);
    if (status) return status;
    self->error = error;
    planes->kernels = kernels_for(request->simd);
    planes->last_stage = request->last_stage;
    size_planes(self, request->reduction);
    locate(self, request);
    status = find_checkpoints(planes, request, arena, error);
    if (status) return status;
    fastio__planes_start(planes, arena);
    for (int i = 0; i < 2; i++) self->upsampled[i] = fastio__allocate(arena, self->width + 2, 1);
    if (arena->failed) return fastio__out_of_memory(error);
    *rows = (fastio__rows){decode_row, .decoder = self, .stride = 3 * self->width};
    return FASTIO_OK;
}
