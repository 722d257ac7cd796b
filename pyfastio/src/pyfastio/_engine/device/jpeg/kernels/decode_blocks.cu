// From entropy-coded bytes to planes of Y, Cb and Cr. Each thread decodes a segment, which is the
// MCUs between two checkpoints, and checks that it arrives at the second.
#include "bits.cuh"
#include "idct.cuh"

// A thread's coefficients lie DECODING_THREADS apart, so that a warp spreads over the banks.
typedef int16_t Coefficients[64][DECODING_THREADS];

// Fills in this thread's zeroed coefficients, in zigzag order. Returns false if the data is bad.
__device__ inline bool read_block(Bits &bits, const fastio_gpu_tables &tables, int16_t &dc,
                                  Coefficients &block) {
    const int size = bits.symbol(tables.dc);
    if (size < 0) return false;
    dc += bits.value(size);
    block[0][threadIdx.x] = dc * tables.quantiser[0];
    for (int slot = 0; slot < 63;) {
        const int symbol = bits.symbol(tables.ac);
        if (symbol < 0) return false;
        if (symbol % 16 == 0 && symbol != 0xF0) break; // the end of the block
        slot += symbol / 16 + 1;
        if (slot > 63) return false;
        block[slot][threadIdx.x] = bits.value(symbol % 16) * tables.quantiser[slot];
    }
    return true;
}

// Moves this thread's coefficients into rows and columns, and leaves zeros for the next block.
__device__ inline void take_block(Coefficients &block, int (&values)[64]) {
    constexpr int zigzag[64] = {0,  1,  8,  16, 9,  2,  3,  10, 17, 24, 32, 25, 18, 11, 4,  5,
                                12, 19, 26, 33, 40, 48, 41, 34, 27, 20, 13, 6,  7,  14, 21, 28,
                                35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15, 23, 30, 37, 44, 51,
                                58, 59, 52, 45, 38, 31, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63};
#pragma unroll
    for (int slot = 0; slot < 64; slot++) {
        values[zigzag[slot]] = block[slot][threadIdx.x];
        block[slot][threadIdx.x] = 0;
    }
}

struct Predictors {
    int16_t luma, blue, red;
};

// `row` and `column` count from the top left of the planes. An MCU before them is only read.
__device__ inline bool decode_mcu(const fastio_gpu_task &task, const fastio_gpu_tables *tables,
                                  Coefficients &block, Bits &bits, Predictors &dc, int row,
                                  int column) {
    const fastio_gpu_jpeg &jpeg = task.jpeg;
    const int luma_blocks = jpeg.blocks_x * jpeg.blocks_y;
    for (int number = 0; number < luma_blocks + jpeg.components - 1; number++) {
        const int component = max(number - luma_blocks + 1, 0);
        int16_t predictor = component == 0 ? dc.luma : component == 1 ? dc.blue : dc.red;
        if (!read_block(bits, tables[component], predictor, block)) return false;
        if (component == 0) dc.luma = predictor;
        else if (component == 1) dc.blue = predictor;
        else dc.red = predictor;
        int values[64];
        take_block(block, values);
        if (column < 0) continue;

        int x = column, y = row;
        if (component == 0) {
            x = x * jpeg.blocks_x + (number & (jpeg.blocks_x - 1));
            y = y * jpeg.blocks_y + (number >= jpeg.blocks_x);
        }
        if (!write_block(values, Plane(task, component), y, x)) return false;
    }
    return true;
}

__device__ inline bool decode_segment(const fastio_gpu_task &task, const fastio_gpu_tables *tables,
                                      Coefficients &block, int row, int segment) {
    const fastio_gpu_jpeg &jpeg = task.jpeg;
    const auto *points =
        (const fastio_gpu_checkpoint *)(task.payload + jpeg.components * sizeof *tables);
    const fastio_gpu_checkpoint from = points[row * (jpeg.segments + 1) + segment];
    const fastio_gpu_checkpoint goal = points[row * (jpeg.segments + 1) + segment + 1];
    const int first = jpeg.first_column + segment * jpeg.step;
    const int goal_column = min(first + jpeg.step, jpeg.last_column);

    Bits bits = {task.payload, 0, goal.bit / 8 + 1};
    bits.seek(from.bit);
    Predictors dc = {from.dc[0], from.dc[1], from.dc[2]};
    for (int column = first; column < min(goal_column, jpeg.right); column++) {
        if (!decode_mcu(task, tables, block, bits, dc, row, column - jpeg.left)) return false;
        const int done = (jpeg.top + row) * jpeg.file_columns + column + 1;
        if (jpeg.restart_interval && done % jpeg.restart_interval == 0 &&
            done < jpeg.file_rows * jpeg.file_columns) {
            if (!bits.restart(done / jpeg.restart_interval - 1)) return false;
            dc = {0, 0, 0};
        }
    }
    if (bits.overran()) return false;
    if (goal_column > jpeg.right) return true; // the rest of the segment is outside the crop
    return bits.tell() == goal.bit && dc.luma == goal.dc[0] && dc.blue == goal.dc[1] &&
           dc.red == goal.dc[2];
}

// Sets an image's entry of `declined` if the host must decode it, or say what is wrong with it.
extern "C" __global__ void __launch_bounds__(DECODING_THREADS)
    decode_blocks(const fastio_gpu_task *__restrict__ tasks, int *declined) {
    __shared__ __align__(4) fastio_gpu_tables tables[3];
    __shared__ Coefficients block;
    const fastio_gpu_task &task = tasks[blockIdx.y];
    const int segments = task.jpeg.rows * task.jpeg.segments;
    if (blockIdx.x * blockDim.x >= segments) return;

    const int words = task.jpeg.components * sizeof *tables / sizeof(uint32_t);
    for (int word = threadIdx.x; word < words; word += blockDim.x)
        ((uint32_t *)tables)[word] = ((const uint32_t *)task.payload)[word];
    for (int slot = 0; slot < 64; slot++) block[slot][threadIdx.x] = 0;
    __syncthreads();

    for (int item = first_item(); item < segments; item += item_stride()) {
        const int row = item / task.jpeg.segments, segment = item % task.jpeg.segments;
        if (!decode_segment(task, tables, block, row, segment)) {
            declined[blockIdx.y] = 1;
            return;
        }
    }
}
