/* libFuzzer's target. The file in an input is a JPEG, which must survive recoding and restoring, or
 * else a recoded image. Whatever that holds, every SIMD level must make the same of it. */
#include "recoded_support.h"

#include "input.h"
#include "staging.h"

/* Larger images cost time and reach no new code. */
#define MAX_PIXELS (1 << 16)

static void exercise_recoded(fastio_image image, simd_levels levels, uint64_t *seed) {
    check_levels(image, levels, seed);
    fastio_image turned = image;
    turned.orientation = random_between(seed, 1, 8);
    exercise_staging(random_job(turned, 0, seed));
    fastio_image restored = restore(image, next_random(seed) % 20000);
    if (restored.data) fastio_image_probe(&restored, 1, NULL);
    free_image(restored);
}

/* As in packing, only a file that passes indexing is recoded. */
static void exercise_jpeg(fastio_image jpeg, const uint8_t *input, simd_levels levels,
                          uint64_t *seed) {
    size_t size = (size_t)jpeg.size / 8 + 64;
    uint8_t *index = allocated(size);
    const int32_t status = fastio_jpeg_index(jpeg.data, jpeg.size, 20, index, size, &size, NULL);
    free(index);
    const fastio_image recoded = recode(jpeg);
    if (recoded.data && !status) {
        check_round_trip(jpeg, recoded, levels, seed);
        const uint8_t *damage = input + INPUT_DAMAGE;
        for (int left = input[INPUT_DAMAGE_SIZE] % (MAX_DAMAGE / 3 + 1); left; left--, damage += 3)
            ((uint8_t *)recoded.data)[(damage[0] | damage[1] << 8) % recoded.size] ^= damage[2];
        exercise_recoded(recoded, levels, seed);
    }
    free_image(recoded);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static simd_levels levels;
    if (!levels.count) levels = levels_of_cpu();
    if (size < INPUT_JPEG + 4) return 0;
    uint64_t seed;
    memcpy(&seed, data + INPUT_SEED, sizeof seed);
    fastio_image image = {.data = data + INPUT_JPEG, .size = size - INPUT_JPEG};
    if (fastio_image_probe(&image, 1, NULL) || image.encoding != FASTIO_ENCODING_JPEG) {
        image.encoding = FASTIO_ENCODING_RECODED;
        image.height = image.data[0] | image.data[1] << 8;
        image.width = image.data[2] | image.data[3] << 8;
    }
    const int64_t pixels = (int64_t)image.height * image.width;
    if (pixels == 0 || pixels > MAX_PIXELS) fastio_recoded_check(&image, NULL);
    else if (image.encoding == FASTIO_ENCODING_JPEG) exercise_jpeg(image, data, levels, &seed);
    else exercise_recoded(image, levels, &seed);
    return 0;
}
