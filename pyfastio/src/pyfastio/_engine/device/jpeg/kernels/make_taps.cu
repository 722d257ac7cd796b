// The resize's weights. Every step rounds as in libfastio's image/taps.c, so they are the host's.
#include "common.cuh"

__device__ inline double filter_at(int filter, double x) {
    x = x < 0 ? -x : x;
    if (filter != FASTIO_FILTER_BICUBIC) return x < 1 ? 1 - x : 0;
    if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
    return x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

__device__ inline void pick_nearest(const fastio_gpu_axis &axis, int place, int bits, int *taps) {
    const int64_t centre = 2 * (int64_t)(axis.window_start + place) + 1;
    taps[TAP_START] = (int)(centre * axis.crop_length / axis.resized_length / 2) - axis.first;
    taps[TAP_COUNT] = 1;
    taps[TAP_WEIGHTS] = 1 << bits;
}

__device__ inline void weigh(const fastio_gpu_axis &axis, int filter, int place, int bits,
                             int *taps) {
    const double step = (double)axis.crop_length / axis.resized_length;
    const double widening = step > 1 ? step : 1, pitch = 1 / widening;
    const double radius = (filter == FASTIO_FILTER_BICUBIC ? 2 : 1) * widening;
    const double centre = (axis.window_start + place + 0.5) * step;
    const int start = max((int)(centre - radius + 0.5), 0);
    const int count = min((int)(centre + radius + 0.5), axis.crop_length) - start;
    const auto value_of = [&](int tap) {
        return filter_at(filter, (start + tap - centre + 0.5) * pitch);
    };
    double total = 0, sum = 0;
    for (int tap = 0; tap < count; tap++) total += value_of(tap);

    taps[TAP_START] = start - axis.first;
    taps[TAP_COUNT] = count;
    const double one = 1 << bits, unit = one / total;
    for (int tap = 0, before = 0; tap < count; tap++) {
        const double value = value_of(tap);
        sum += value;
        const int weight = bits == EXACT_BITS
                               ? (int)(value / total * one + (value < 0 ? -0.5 : 0.5))
                               : (int)(sum * unit + 0.5) - before;
        taps[TAP_WEIGHTS + tap] = weight;
        before += weight;
    }
}

extern "C" __global__ void make_taps(const fastio_gpu_task *__restrict__ tasks) {
    const fastio_gpu_task &task = tasks[blockIdx.y];
    const int height = task.y.window_length;
    for (int item = first_item(); item < height + task.x.window_length; item += item_stride()) {
        const bool is_row = item < height;
        const fastio_gpu_axis &axis = is_row ? task.y : task.x;
        const int place = is_row ? item : item - height;
        const int bits = !task.quick ? EXACT_BITS : is_row ? QUICK_ROW_BITS : QUICK_COLUMN_BITS;
        if (task.filter == FASTIO_FILTER_NEAREST || axis.crop_length == axis.resized_length)
            pick_nearest(axis, place, bits, taps_of(task, axis, place));
        else weigh(axis, task.filter, place, bits, taps_of(task, axis, place));
    }
}
