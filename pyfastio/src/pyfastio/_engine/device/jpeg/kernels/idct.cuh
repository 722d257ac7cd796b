// libjpeg's accurate inverse transform, in the form that libfastio's jpeg/blocks.h explains.
#pragma once

#include "common.cuh"

enum { IDCT_FIRST_SHIFT = 11, IDCT_SECOND_SHIFT = 18, IDCT_LIMIT = 16384 };

// Transforms, in place, the 8 values at `v` that lie `Step` apart.
template <int Step, int Shift> __device__ inline void transform(int *v) {
    const int half = 1 << (Shift - 1);
    const int sum = (v[0] + v[4 * Step]) * 8192 + half;
    const int difference = (v[0] - v[4 * Step]) * 8192 + half;
    const int outer = v[2 * Step] * 10703 + v[6 * Step] * 4433;
    const int inner = v[2 * Step] * 4433 - v[6 * Step] * 10704;
    const int even[4] = {sum + outer, difference + inner, difference - inner, sum - outer};
    const int a = v[Step], b = v[3 * Step], c = v[5 * Step], d = v[7 * Step];
    const int odd[4] = {
        a * 11363 + b * 9633 + c * 6437 + d * 2260, a * 9633 - b * 2259 - c * 11362 - d * 6436,
        a * 6437 - b * 11362 + c * 2261 + d * 9633, a * 2260 - b * 6436 + c * 9633 - d * 11363};
#pragma unroll
    for (int i = 0; i < 4; i++) {
        v[i * Step] = (even[i] + odd[i]) >> Shift;
        v[(7 - i) * Step] = (even[i] - odd[i]) >> Shift;
    }
}

// Where a component's samples go in the workspace. Its size is in blocks.
struct Plane {
    uint8_t *samples;
    int rows, columns;

    __device__ Plane(const fastio_gpu_task &task, int component) {
        const fastio_gpu_jpeg &jpeg = task.jpeg;
        samples =
            task.workspace + (component == 0 ? jpeg.luma : component == 1 ? jpeg.blue : jpeg.red);
        rows = jpeg.rows * (component ? 1 : jpeg.blocks_y);
        columns = (jpeg.right - jpeg.left) * (component ? 1 : jpeg.blocks_x);
    }
};

// Writes a block's samples. Returns false for values so large that libjpeg's sums overflow, which
// only libjpeg can imitate.
__device__ inline bool write_block(int (&values)[64], const Plane &plane, int row, int column) {
    const int stride = 8 * plane.columns;
    uint8_t *out = plane.samples + 8 * (row * stride + column);
    int largest = 0;
#pragma unroll
    for (int u = 0; u < 8; u++) transform<8, IDCT_FIRST_SHIFT>(values + u);
#pragma unroll
    for (int i = 0; i < 64; i++) largest = max(largest, abs(values[i]));
    if (largest >= IDCT_LIMIT) return false;
#pragma unroll
    for (int y = 0; y < 8; y++) {
        transform<1, IDCT_SECOND_SHIFT>(values + 8 * y);
        uint64_t samples = 0;
#pragma unroll
        for (int x = 0; x < 8; x++)
            samples |= (uint64_t)clamped(values[8 * y + x] + 128, 0, 255) << 8 * x;
        *(uint64_t *)(out + y * stride) = samples;
    }
    return true;
}
