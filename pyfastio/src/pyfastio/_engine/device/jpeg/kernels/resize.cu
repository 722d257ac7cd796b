// Orients, resizes, flips and scales RGB pixels, with a thread for each pixel of the result.
// libfastio's image/kernels_scalar.c defines the arithmetic.
#include "common.cuh"

// The source pixels under one output pixel, and their weights.
struct Footprint {
    const uint8_t *corner;
    int64_t step_y, step_x;
    const int *rows, *columns;

    __device__ const uint8_t *pixel(int row, int column) const {
        return corner + row * step_y + column * step_x;
    }
};

// Rows first, keeping a fraction for the columns.
__device__ inline void resize_quickly(const Footprint &under, int (&levels)[3]) {
    const int shift = QUICK_COLUMN_BITS + FRACTION_BITS, rows = under.rows[TAP_COUNT];
    int sums[3] = {};
    for (int column = 0; column < under.columns[TAP_COUNT]; column++) {
        int line[3] = {rows / 2, rows / 2, rows / 2}; // as each product is rounded down
        for (int row = 0; row < rows; row++) {
            const uint8_t *pixel = under.pixel(row, column);
            const int weight = under.rows[TAP_WEIGHTS + row];
            for (int c = 0; c < 3; c++)
                line[c] += pixel[c] * weight >> (QUICK_ROW_BITS - FRACTION_BITS);
        }
        for (int c = 0; c < 3; c++) sums[c] += line[c] * under.columns[TAP_WEIGHTS + column];
    }
    for (int c = 0; c < 3; c++) levels[c] = (sums[c] + (1 << (shift - 1))) >> shift;
}

__device__ inline int exact_level(int sum) {
    return clamped((sum + (1 << (EXACT_BITS - 1))) >> EXACT_BITS, 0, 255);
}

// Pillow's way: columns first, rounded to whole levels.
__device__ inline void resize_exactly(const Footprint &under, int (&levels)[3]) {
    int sums[3] = {};
    for (int row = 0; row < under.rows[TAP_COUNT]; row++) {
        int line[3] = {};
        for (int column = 0; column < under.columns[TAP_COUNT]; column++) {
            const uint8_t *pixel = under.pixel(row, column);
            for (int c = 0; c < 3; c++) line[c] += pixel[c] * under.columns[TAP_WEIGHTS + column];
        }
        for (int c = 0; c < 3; c++) sums[c] += exact_level(line[c]) * under.rows[TAP_WEIGHTS + row];
    }
    for (int c = 0; c < 3; c++) levels[c] = exact_level(sums[c]);
}

// NVRTC comes without the header that has this conversion.
__device__ inline uint16_t half_of(float value) {
    uint16_t half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
    return half;
}

__device__ inline void store(const fastio_image_options &options, void *dest, int64_t at, int c,
                             int level) {
    const float value = level * options.scale[c] + options.bias[c];
    if (options.dtype == FASTIO_DTYPE_UINT8) ((uint8_t *)dest)[at] = level;
    else if (options.dtype == FASTIO_DTYPE_FLOAT32) ((float *)dest)[at] = value;
    else ((uint16_t *)dest)[at] = half_of(value);
}

extern "C" __global__ void resize(const fastio_gpu_task *__restrict__ tasks,
                                  const fastio_image_options options) {
    const fastio_gpu_task &task = tasks[blockIdx.y];
    const uint8_t *source = (task.jpeg.components ? task.workspace : task.payload) + task.origin;
    const int height = task.y.window_length, width = task.x.window_length;
    const int64_t area = (int64_t)height * width;
    for (int64_t pixel = first_item(); pixel < area; pixel += item_stride()) {
        const int y = pixel / width, x = pixel % width;
        const int *rows = taps_of(task, task.y, task.y.flipped ? height - 1 - y : y);
        const int *columns = taps_of(task, task.x, task.x.flipped ? width - 1 - x : x);
        const uint8_t *corner =
            source + rows[TAP_START] * task.y.step + columns[TAP_START] * task.x.step;
        const Footprint under = {corner, task.y.step, task.x.step, rows, columns};
        int levels[3];
        if (task.quick) resize_quickly(under, levels);
        else resize_exactly(under, levels);
#pragma unroll
        for (int c = 0; c < 3; c++)
            store(options, task.dest, options.planar ? c * area + pixel : 3 * pixel + c, c,
                  levels[c]);
    }
}
