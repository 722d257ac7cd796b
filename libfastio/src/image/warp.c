/* Finds the stretch of each output line that comes from inside the source, and fills the rest. */
#include "warp.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "error.h"
#include "lengths.h"

enum { RIM = 2, LONGEST_SIDE = 1 << 29 };

/* A centre that lies on the source's edge must not change sides by an error of rounding. */
#define NUDGE 1e-9

/* One coordinate of the source along an output line. The source spans 0 to `length`. */
typedef struct course {
    double start, step, length;
} course;

typedef struct stretch {
    size_t first, end;
} stretch;

typedef struct loops {
    void (*walk)(warp_source, warp_walk, uint8_t *, size_t);
    void (*slide)(const uint8_t *, size_t, const int16_t *, uint8_t *, size_t);
} loops;

static loops loops_for(int32_t simd) {
#ifdef FASTIO_HAS_AVX2
    if (fastio__runs_avx2(simd)) return (loops){fastio__warp_walk_avx2, fastio__warp_slide_avx2};
#endif
    (void)simd;
    return (loops){fastio__warp_walk_scalar, fastio__warp_slide_scalar};
}

static course course_of(const double *coefficients, size_t y, size_t length) {
    const double start = coefficients[1] * (double)y + coefficients[2] + (0.5 + NUDGE);
    return (course){start, coefficients[0], (double)length};
}

static double place_at(course c, size_t x) { return c.start + c.step * (double)x; }

static bool is_inside(course c, size_t x) {
    return place_at(c, x) >= 0 && place_at(c, x) < c.length;
}

/* The index in `within` that is nearest to `place`, which may be a NaN. */
static size_t index_near(double place, stretch within) {
    if (place >= (double)within.end) return within.end;
    return place > (double)within.first ? (size_t)place : within.first;
}

/* Places only rise or only fall, so those between two that are inside are inside too. */
static stretch inside_part(course c, stretch s) {
    if (c.step != 0) {
        const double a = -c.start / c.step, b = (c.length - c.start) / c.step;
        s.first = index_near(FASTIO_MIN(a, b) - 1, s);
        s.end = index_near(FASTIO_MAX(a, b) + 2, s);
    } else if (!is_inside(c, 0)) {
        s.end = s.first;
    }
    while (s.first < s.end && !is_inside(c, s.first)) s.first++;
    while (s.first < s.end && !is_inside(c, s.end - 1)) s.end--;
    return s;
}

/* Half a phase is added, so that the nearest is taken. */
static int64_t fixed_place(course c, size_t x) {
    const double first_tap = place_at(c, x) - 1.5 + RIM + 0.5 / (1 << FASTIO_WARP_PHASE_BITS);
    return (int64_t)(first_tap * (double)((int64_t)1 << WARP_PLACE_BITS));
}

/* The steps come from the two ends, so that no matrix can lead the walk outside. */
static warp_walk walk_along(course x, course y, stretch s) {
    const int64_t steps = (int64_t)FASTIO_MAX(s.end - 1 - s.first, 1);
    warp_walk walk = {fixed_place(x, s.first), fixed_place(y, s.first), 0, 0};
    walk.step_x = (fixed_place(x, s.end - 1) - walk.x) / steps;
    walk.step_y = (fixed_place(y, s.end - 1) - walk.y) / steps;
    return walk;
}

/* A line that is only moved has the same weights throughout, and most move along one axis. */
static void sample(loops run, warp_source source, course x, course y, stretch s, uint8_t *out) {
    const warp_walk walk = walk_along(x, y, s);
    const int16_t *across = warp_weights(source, walk.x), *down = warp_weights(source, walk.y);
    const uint8_t *corner = warp_corner(source, walk);
    const size_t count = s.end - s.first, size = count * source.channels;
    const bool slides = x.step == 1 && y.step == 0;
    if (slides && down == source.weights) {
        run.slide(corner + source.stride, source.channels, across, out, size);
    } else if (slides && across == source.weights) {
        run.slide(corner + source.channels, source.stride, down, out, size);
    } else {
        run.walk(source, walk, out, count);
    }
}

static void repeat(uint8_t *out, const uint8_t *pixel, size_t channels, size_t count) {
    for (size_t x = 0; x < count; x++) {
        for (size_t channel = 0; channel < channels; channel++) *out++ = pixel[channel];
    }
}

static void copy_with_rim(uint8_t *out, const uint8_t *pixels, size_t height, size_t width,
                          size_t channels) {
    const size_t size = width * channels, rim = RIM * channels;
    for (size_t y = 0; y < height + 2 * RIM; y++, out += size + 2 * rim) {
        const uint8_t *line = pixels + FASTIO_MIN(FASTIO_MAX(y, RIM) - RIM, height - 1) * size;
        repeat(out, line, channels, RIM);
        memcpy(out + rim, line, size);
        repeat(out + rim + size, line + size - channels, channels, RIM);
    }
    memset(out, 0, WARP_SLACK);
}

static bool fits(const fastio_warp *warp, const fastio_warp_options *options,
                 const fastio_sheet *sheet) {
    if (sheet->settings_size != (int64_t)sizeof *warp) return false;
    if (sheet->constants_size != (int64_t)sizeof *options) return false;
    if (sheet->dest_height < 1 || sheet->dest_width < 1) return false;
    const int64_t channels = sheet->dest_size / sheet->dest_height / sheet->dest_width;
    return fastio__is_size_of(sheet->dest_size, sheet->dest_height, sheet->dest_width, channels) &&
           fastio__is_size_of(sheet->source_size, sheet->height, sheet->width, channels) &&
           sheet->plane >= 0 && sheet->plane < options->fills_size / channels &&
           warp->filter >= 0 && warp->filter < options->filters;
}

int32_t fastio_warp_kernel(const void *source, void *dest, const void *settings,
                           const void *constants, const fastio_sheet *sheet, fastio_error *error) {
    const fastio_warp *warp = settings;
    const fastio_warp_options *options = constants;
    if (sheet->height > LONGEST_SIDE || sheet->width > LONGEST_SIDE) {
        return fastio__fail(error, FASTIO_ERROR_ARGUMENT, "the picture is too long to warp");
    }
    if (!fits(warp, options, sheet)) {
        return fastio__fail(error, FASTIO_ERROR_ARGUMENT, "the warp does not fit its buffers");
    }
    const size_t height = (size_t)sheet->height, width = (size_t)sheet->width;
    const size_t out_height = (size_t)sheet->dest_height, out_width = (size_t)sheet->dest_width;
    const size_t line_size = (size_t)sheet->dest_size / out_height;
    const size_t channels = line_size / out_width;
    const uint8_t *fill = options->fills + (size_t)sheet->plane * channels;
    if (!height || !width) {
        repeat(dest, fill, channels, out_height * out_width);
        return FASTIO_OK;
    }

    const size_t stride = (width + 2 * RIM) * channels;
    uint8_t *blank = malloc(line_size + (height + 2 * RIM) * stride + WARP_SLACK);
    if (!blank) return FASTIO_ERROR_MEMORY;
    repeat(blank, fill, channels, out_width);
    copy_with_rim(blank + line_size, source, height, width, channels);
    const size_t filter = (size_t)warp->filter * 4 << FASTIO_WARP_PHASE_BITS;
    const warp_source rimmed = {blank + line_size, stride, channels, options->weights + filter};
    const loops run = loops_for(options->simd);

    uint8_t *out = dest;
    for (size_t line = 0; line < out_height; line++, out += line_size) {
        const course x = course_of(warp->matrix, line, width);
        const course y = course_of(warp->matrix + 3, line, height);
        const stretch s = inside_part(y, inside_part(x, (stretch){0, out_width}));
        memcpy(out, blank, s.first * channels);
        if (s.first < s.end) sample(run, rimmed, x, y, s, out + s.first * channels);
        memcpy(out + s.end * channels, blank, line_size - s.end * channels);
    }
    free(blank);
    return FASTIO_OK;
}
