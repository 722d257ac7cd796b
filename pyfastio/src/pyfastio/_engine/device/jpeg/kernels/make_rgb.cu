// From planes to RGB, with libjpeg's "fancy" upsampling, as in libfastio's jpeg/decoder.c.
#include "common.cuh"

// JFIF's colour matrix, in units of 2^-15. Red and blue also gain their whole chroma.
enum { RED_FROM_CR = 13173, GREEN_FROM_CB = -11277, GREEN_FROM_CR = -23401, BLUE_FROM_CB = 25297 };

// The chroma sample that is second nearest to a luma sample, along an axis with half as many.
__device__ inline int neighbour(int place, int last) {
    return clamped(place / 2 + (place % 2 ? 1 : -1), 0, last);
}

// The rounding alternates, so as not to favour a direction.
__device__ inline int chroma_at(const fastio_gpu_jpeg &jpeg, const uint8_t *plane, int x, int y) {
    const bool wide = jpeg.blocks_x == 2, tall = jpeg.blocks_y == 2;
    const int stride = 8 * (jpeg.right - jpeg.left);
    const uint8_t *near = plane + (tall ? y / 2 : y) * stride;
    const uint8_t *far = tall ? plane + neighbour(y, jpeg.last_chroma_y) * stride : near;
    if (!wide) return tall ? (3 * near[x] + far[x] + 1 + y % 2) >> 2 : near[x];
    const int side = neighbour(x, jpeg.last_chroma_x);
    const int bias = tall ? 8 - x % 2 : 4 + 4 * (x % 2);
    return (3 * (3 * near[x / 2] + far[x / 2]) + 3 * near[side] + far[side] + bias) >> 4;
}

extern "C" __global__ void make_rgb(const fastio_gpu_task *__restrict__ tasks) {
    const fastio_gpu_jpeg jpeg = tasks[blockIdx.y].jpeg;
    uint8_t *workspace = tasks[blockIdx.y].workspace;
    const int stride = 8 * jpeg.blocks_x * (jpeg.right - jpeg.left), half = 1 << 14;
    for (int pixel = first_item(); pixel < jpeg.height * jpeg.width; pixel += item_stride()) {
        const int y = jpeg.y + pixel / jpeg.width, x = jpeg.x + pixel % jpeg.width;
        const int luma = workspace[jpeg.luma + y * stride + x];
        int blue = 0, red = 0;
        if (jpeg.components == 3) {
            blue = chroma_at(jpeg, workspace + jpeg.blue, x, y) - 128;
            red = chroma_at(jpeg, workspace + jpeg.red, x, y) - 128;
        }
        const int green = blue * GREEN_FROM_CB + red * GREEN_FROM_CR;
        uint8_t *out = workspace + 3 * pixel;
        out[0] = clamped(luma + red + ((red * RED_FROM_CR + half) >> 15), 0, 255);
        out[1] = clamped(luma + ((green + half) >> 15), 0, 255);
        out[2] = clamped(luma + blue + ((blue * BLUE_FROM_CB + half) >> 15), 0, 255);
    }
}
