#include "decoder.h"

#include "colour.h"
#include "library.h"

/* Long enough to pay for starting a lane, and short enough that the lanes share a row. */
#define SEGMENT_BLOCKS 96

const fastio__jpeg_kernels *fastio__jpeg_kernels_for(int32_t simd) {
    (void)simd;
#if defined(FASTIO_HAS_AVX2)
    if (simd == FASTIO_SIMD_AVX2) return &fastio__jpeg_kernels_avx2;
    if (simd == FASTIO_SIMD_AVX512) return &fastio__jpeg_kernels_avx512;
#elif defined(FASTIO_HAS_NEON)
    if (simd == FASTIO_SIMD_NEON) return &fastio__jpeg_kernels_neon;
#endif
    return &fastio__jpeg_kernels_scalar;
}

static int32_t find_checkpoints(fastio__planes *planes, const fastio__jpeg_request *request,
                                fastio__arena *arena, fastio_error *error) {
    int32_t status =
        fastio__checkpoints_fill(&request->checkpoints, &planes->frame, &planes->grid, arena,
                                 error);
    if (status != FASTIO_DECLINED) return status;
    /* Something is amiss, perhaps beyond the crop, where libjpeg would not otherwise look. */
    status = fastio__library_check(request->header, arena, error);
    return status ? status : FASTIO_DECLINED;
}

static int32_t fill(void *planes, int32_t row, fastio_error *error) {
    return fastio__planes_decode(planes, row, error);
}

int32_t fastio__decoder_open(const fastio__jpeg_request *request, fastio__rows *rows,
                             fastio__arena *arena, fastio_error *error) {
    fastio__planes *planes = fastio__allocate(arena, 1, sizeof *planes);
    if (!planes) return fastio__out_of_memory(error);
    int32_t status = fastio__frame_make(&planes->frame, request->header, arena, error);
    if (status) return status;
    planes->kernels = fastio__jpeg_kernels_for(request->simd);
    planes->last_stage = request->last_stage;
    const fastio__cover cover =
        fastio__size_planes(planes->plane, &planes->frame, request->rect, request->reduction);
    planes->left = cover.left;
    planes->right = cover.right;
    planes->grid = (fastio__grid){cover.top, cover.rows, cover.left, cover.right,
                                  .step = SEGMENT_BLOCKS / planes->frame.blocks};
    status = find_checkpoints(planes, request, arena, error);
    if (status) return status;
    fastio__planes_start(planes, arena);
    const fastio__samples samples = {
        fill,  planes,          planes->plane,      planes->frame.components, planes->ring_rows,
        cover, planes->kernels, request->last_stage};
    return fastio__colour_open(&samples, request->rect.width, rows, arena, error);
}
