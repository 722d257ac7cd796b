// What all the kernels share. A grid has a row of blocks for each image, and they share its work.
#pragma once

#include "libfastio.h" // compiler.py writes it from the binding of libfastio's own structs

__device__ inline int first_item() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ inline int item_stride() { return gridDim.x * blockDim.x; }

__device__ inline int clamped(int value, int least, int most) {
    return min(max(value, least), most);
}

// An output pixel's taps along one axis: its first source pixel, their number, then their weights.
enum { TAP_START, TAP_COUNT, TAP_WEIGHTS };

__device__ inline int *taps_of(const fastio_gpu_task &task, const fastio_gpu_axis &axis, int place) {
    return (int *)(task.workspace + axis.taps) + (int64_t)place * (TAP_WEIGHTS + axis.most_taps);
}

// The weights of one output pixel add up to 1 << bits, as in libfastio's image/kernels.h.
enum { QUICK_ROW_BITS = 15, QUICK_COLUMN_BITS = 14, EXACT_BITS = 22, FRACTION_BITS = 7 };
