// From a recoded JPEG's groups to planes of Y, Cb and Cr. Each thread decodes one of a group's
// blocks. docs/recoded.md specifies a group, and libfastio's recoded/group.c is the reference.
#include "idct.cuh"

enum { GROUP_HEIGHT = 2, GROUP_WIDTH = 4, GROUP_BLOCKS = 8, GROUP_HEADER_BYTES = 4 };

// Each code's width is a digit of this number, counted from the right.
__device__ inline int width_of(int code) { return 0xCA98765443322110ull >> 4 * code & 15; }

// Codes 2, 4, 6 and 8 are those that change the sign.
__device__ inline int sign_of(int code) { return 0x154 >> code & 1 ? -1 : 1; }

struct Group {
    const uint8_t *bytes;
    int dc, full, brief, size;

    __device__ explicit Group(const uint8_t *at) : bytes(at) {
        const uint32_t header = at[0] | at[1] << 8 | at[2] << 16 | (uint32_t)at[3] << 24;
        dc = (int)((header & 0xFFF) ^ 0x800) - 0x800;
        full = header >> 12 & 31;
        brief = header >> 17 & 31;
        size = header >> 22;
    }

    // The codes of the pair that has this place in the list, in four bits each.
    __device__ int codes(int rank) const {
        const uint8_t *list = bytes + GROUP_HEADER_BYTES;
        if (rank < 2 * full) return list[rank];
        if (rank >= 2 * (full + brief)) return 0;
        const int both = list[full + rank / 2] >> rank % 2 * 4;
        return (both & 3) | (both & 12) << 2;
    }

    // No value reaches into a third byte.
    __device__ int value(int bit, int code) const {
        const int width = width_of(code), top = 1 << width >> 1;
        const int bits = (bytes[bit / 8] | bytes[bit / 8 + 1] << 8) >> bit % 8;
        return sign_of(code) * (((bits & ((1 << width) - 1)) ^ top) - top);
    }
};

// Gives a block's dequantised coefficients, in rows and columns. Returns false if the group is bad.
__device__ inline bool unpack_block(const Group &group, int row, int column,
                                    const int16_t *quantiser, int (&values)[64]) {
    // These are the tables of fastio__pair_ranks and fastio__slot_place.
    constexpr int ranks[32] = {0, 1,  8,  11, 2,  3,  10, 15, 4,  5,  13, 18, 6,  7,  16, 22,
                               9, 12, 23, 25, 14, 19, 26, 27, 17, 20, 29, 30, 21, 24, 28, 31};
    constexpr int rows_of_slots[8] = {0, 2, 1, 3, 6, 4, 7, 5};
    int at = GROUP_HEADER_BYTES + 2 * group.full + group.brief;
    if (group.full + group.brief > 16 || at > group.size) return false;
#pragma unroll
    for (int slot = 0; slot < 64; slot += 2) {
        const int codes = group.codes(ranks[slot / 2]);
        int first = 0, second = 0;
        if (codes) {
            const int first_width = width_of(codes % 16), second_width = width_of(codes / 16);
            const int start = 8 * at + GROUP_WIDTH * row * (first_width + second_width);
            at += first_width + second_width;
            if (at > group.size) return false;
            first = group.value(start + column * first_width, codes % 16);
            second =
                group.value(start + GROUP_WIDTH * first_width + column * second_width, codes / 16);
        }
        if (slot == 0) first += group.dc;
        values[8 * rows_of_slots[slot % 8] + slot / 8] = (int16_t)(first * quantiser[slot]);
        values[8 * rows_of_slots[slot % 8 + 1] + slot / 8] =
            (int16_t)(second * quantiser[slot + 1]);
    }
    return at == group.size;
}

__device__ inline int count_of(const fastio_gpu_groups &groups) {
    return groups.rows * groups.columns;
}

// `number` counts the groups of all components, and `block` those of the group.
__device__ inline bool decode_block(const fastio_gpu_task &task, int number, int block) {
    const fastio_gpu_jpeg &jpeg = task.jpeg;
    const int luma = count_of(jpeg.luma_groups), chroma = count_of(jpeg.chroma_groups);
    const int component = (number >= luma) + (number >= luma + chroma);
    const fastio_gpu_groups &groups = component ? jpeg.chroma_groups : jpeg.luma_groups;
    const int place = component ? number - luma - (component - 1) * chroma : number;
    const int row = block / GROUP_WIDTH, column = block % GROUP_WIDTH;
    const int y = groups.top + GROUP_HEIGHT * (place / groups.columns) + row;
    const int x = groups.left + GROUP_WIDTH * (place % groups.columns) + column;
    const Plane plane(task, component);
    // Every group has some block in the plane, whose thread finds any damage.
    if (y < 0 || y >= plane.rows || x < 0 || x >= plane.columns) return true;

    const auto *quantisers = (const int16_t *)task.payload;
    const auto *offsets = (const uint32_t *)(quantisers + 64 * jpeg.components);
    const Group group(task.payload + offsets[number]);
    int values[64];
    return unpack_block(group, row, column, quantisers + 64 * component, values) &&
           write_block(values, plane, y, x);
}

// Sets an image's entry of `declined` if the host must decode it, or say what is wrong with it.
extern "C" __global__ void __launch_bounds__(DECODING_THREADS)
    decode_groups(const fastio_gpu_task *__restrict__ tasks, int *declined) {
    const fastio_gpu_task &task = tasks[blockIdx.y];
    const int groups = count_of(task.jpeg.luma_groups) + 2 * count_of(task.jpeg.chroma_groups);
    for (int item = first_item(); item < GROUP_BLOCKS * groups; item += item_stride()) {
        if (!decode_block(task, item / GROUP_BLOCKS, item % GROUP_BLOCKS)) {
            declined[blockIdx.y] = 1;
            return;
        }
    }
}
