/* Recoded JPEGs against libjpeg-turbo, and the SIMD levels against each other. */
#include "recoded_support.h"

static void test_round_trips(simd_levels levels, uint64_t *seed) {
    int count = 0;
    for (int round = 0; round < 200; round++) {
        size_t size, used;
        const jpeg_recipe recipe = random_recipe(seed, round % 10 ? 70 : 200);
        fastio_image jpeg = {.data = make_jpeg(recipe, (size_t)round % 3, seed, &size)};
        jpeg.size = size;
        EXPECT(!fastio_image_probe(&jpeg, 1, NULL));
        const fastio_image recoded = recode(jpeg);
        if (recoded.data) {
            check_round_trip(jpeg, recoded, levels, seed);
            const size_t too_little = next_random(seed) % (size_t)recoded.size;
            uint8_t *out = allocated(too_little);
            EXPECT(!fastio_recode(jpeg.data, size, 0, out, too_little, &used, NULL) && !used);
            free(out);
            count++;
        }
        free_image(recoded);
        free_image(jpeg);
    }
    EXPECT(count > 150);
}

static void test_noise_and_damage(simd_levels levels, uint64_t *seed) {
    int refused = 0;
    for (int round = 0; round < 300; round++) {
        const fastio_image image = make_recoded(120, seed);
        EXPECT(check_levels(image, levels, seed) == FASTIO_OK);
        for (size_t left = 1 + (size_t)image.size / 100; left > 0; left--)
            ((uint8_t *)image.data)[next_random(seed) % image.size] = (uint8_t)next_random(seed);
        refused += check_levels(image, levels, seed) == FASTIO_ERROR_CORRUPT;
        free_image(restore(image, 1000));
        free_image(image);
    }
    EXPECT(refused > 50);
}

int main(void) {
    uint64_t seed = 1;
    test_round_trips(levels_of_cpu(), &seed);
    test_noise_and_damage(levels_of_cpu(), &seed);
    return 0;
}
