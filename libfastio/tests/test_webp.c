/* Every crop of a WebP is that part of libwebp's whole picture, also for the loop filters and the
 * partitions that Pillow cannot be asked to write. */
#include "image_support.h"

#include <webp/decode.h>
#include <webp/encode.h>

enum { MOST_SIDE = 100 };

static WebPMemoryWriter random_webp(int lossless, uint64_t *seed) {
    static uint8_t pixels[4 * MOST_SIDE * MOST_SIDE];
    WebPConfig config;
    WebPPicture picture;
    WebPMemoryWriter file;
    EXPECT(WebPConfigInit(&config) && WebPPictureInit(&picture));
    config.lossless = picture.use_argb = lossless;
    config.method = 1;
    config.quality = (float)random_between(seed, 0, 80);
    config.filter_type = random_between(seed, 0, 1);
    config.filter_strength = random_between(seed, 0, 4) * 25;
    config.partitions = random_between(seed, 0, 3);
    picture.height = random_between(seed, 1, MOST_SIDE);
    picture.width = random_between(seed, 1, MOST_SIDE);
    const int stride = 4 * picture.width, opaque = random_between(seed, 0, 1);
    for (int i = 0; i < stride * picture.height; i++) {
        const int slope = i % stride / 4 * (i % 4 + 1) + i / stride * (3 - i % 4);
        pixels[i] = (uint8_t)(opaque && i % 4 == 3 ? 255 : slope + random_between(seed, 0, 20));
    }
    WebPMemoryWriterInit(&file);
    picture.writer = WebPMemoryWrite;
    picture.custom_ptr = &file;
    EXPECT(WebPPictureImportRGBA(&picture, pixels, stride) && WebPEncode(&config, &picture));
    WebPPictureFree(&picture);
    return file;
}

int main(void) {
    uint64_t seed = 1;
    for (int round = 0; round < 60; round++) {
        WebPMemoryWriter file = random_webp(round % 5 == 0, &seed);
        fastio_image image = {.data = file.mem, .size = file.size};
        EXPECT(fastio_image_probe(&image, 1, NULL) == FASTIO_OK);
        EXPECT(image.encoding == FASTIO_ENCODING_WEBP);
        const fastio_image_options options = {.channels = 3 + round % 2};
        int height, width;
        uint8_t *whole = (options.channels == 3 ? WebPDecodeRGB : WebPDecodeRGBA)(
            file.mem, file.size, &width, &height);
        EXPECT(whole && height == image.height && width == image.width);
        for (int crop = 0; crop < 30; crop++) {
            image.found_whole = crop % 2;
            expect_crop_of(image, whole, options, some_vector_level((uint32_t)crop / 2), &seed);
        }
        WebPFree(whole);
        WebPMemoryWriterClear(&file);
    }
    return 0;
}
