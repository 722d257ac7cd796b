/* A draw is a hash of its stream, its row's position and its number. */
#include <math.h>

#include "fastio_draws.h"
#include "splitmix.h"

static double uniform(uint64_t key, uint64_t draw) {
    return (double)(int64_t)(hashed(key, draw + 1) >> 11) / 9007199254740992.0; /* 2^53 */
}

void fastio_draw_uniforms(uint64_t stream, const uint64_t *positions, size_t rows, uint64_t first,
                          size_t count, double *out) {
    for (size_t row = 0; row < rows; row++) {
        const uint64_t key = hashed(stream, positions[row]);
        for (size_t i = 0; i < count; i++) out[i * rows + row] = uniform(key, first + i);
    }
}

static double between(double share, double low, double high) { return share * (high - low) + low; }

typedef struct sides {
    int64_t height, width;
} sides;

static sides first_fit(uint64_t key, const fastio_rectangle_rule *rule, sides picture) {
    const double least = !rule->erasing, spare = rule->erasing != 0;
    for (int32_t attempt = 0; attempt < rule->attempts; attempt++) {
        const uint64_t draw = (uint64_t)(rule->first_draw + 2 * attempt);
        const double share = between(uniform(key, draw), rule->least_area, rule->most_area);
        const double area = share * (double)(picture.height * picture.width);
        const double low = rule->least_log_ratio, high = rule->most_log_ratio;
        const double ratio =
            low == high ? rule->fixed_ratio : exp(between(uniform(key, draw + 1), low, high));
        const double stretched = rint(sqrt(area * ratio)), shrunk = rint(sqrt(area / ratio));
        const double height = rule->erasing ? stretched : shrunk;
        const double width = rule->erasing ? shrunk : stretched;
        if (height >= least && height + spare <= (double)picture.height && width >= least &&
            width + spare <= (double)picture.width) {
            return (sides){(int64_t)height, (int64_t)width};
        }
    }
    return (sides){0, 0};
}

void fastio_draw_rectangles(uint64_t stream, const uint64_t *positions, size_t rows,
                            const fastio_rectangle_rule *rule, int64_t *boxes) {
    int64_t *tops = boxes, *lefts = tops + rows, *heights = lefts + rows, *widths = heights + rows;
    for (size_t row = 0; row < rows; row++) {
        const uint64_t key = hashed(stream, positions[row]);
        const sides found = first_fit(key, rule, (sides){heights[row], widths[row]});
        tops[row] = (int64_t)(uniform(key, 0) * (double)(heights[row] - found.height + 1));
        lefts[row] = (int64_t)(uniform(key, 1) * (double)(widths[row] - found.width + 1));
        heights[row] = found.height;
        widths[row] = found.width;
    }
}
