/* libFuzzer's target for PNG and WebP. An input is a seed for the job, and a file. Beyond memory
 * safety, it checks that neither the verdict nor the pixels depend on the crop, the SIMD level or
 * the memo. */
#include "image_support.h"

#include <libdeflate.h>

/* Larger images cost time and reach no new code. */
#define MAX_PIXELS (1 << 14)

enum { SEED_SIZE = 8, SIGNATURE_SIZE = 8, WRAPPING = 12 };

static void put_number(uint8_t *at, uint32_t number) {
    for (int i = 0; i < 4; i++) at[i] = (uint8_t)(number >> (24 - 8 * i));
}

/* Hardly any mutation would get past the checksums, so they are made right. That of the pixels is
 * mended only where one chunk holds one stored block, as in most of the first inputs. */
static void mend_checksums(uint8_t *file, size_t size) {
    enum { BEFORE_ROWS = 7, AROUND_ROWS = BEFORE_ROWS + 4 };
    for (size_t at = SIGNATURE_SIZE; at + WRAPPING <= size;) {
        uint8_t *name = file + at + 4, *body = name + 4;
        size_t length = 0;
        for (int i = 0; i < 4; i++) length = length << 8 | file[at + i];
        if (length > size - at - WRAPPING) return;
        if (!memcmp(name, "IDAT", 4) && length >= AROUND_ROWS && body[2] == 1)
            put_number(body + length - 4,
                       libdeflate_adler32(1, body + BEFORE_ROWS, length - AROUND_ROWS));
        put_number(body + length, libdeflate_crc32(0, name, length + 4));
        at += length + WRAPPING;
    }
}

static void exercise(fastio_image image, uint64_t seed) {
    const int32_t simd = some_vector_level(next_random(&seed));
    static const fastio_image_options choices[] = {
        {.channels = 1}, {.channels = 3}, {.channels = 4},
        {.channels = 1, .samples = FASTIO_SAMPLES_LABELS},
        {.channels = 4, .samples = FASTIO_SAMPLES_DEEP}};
    fastio_image_options options = choices[random_between(&seed, 0, 4)];
    fastio_image stored = image;
    stored.orientation = 1;
    const job_result whole = run_job(plain_job(stored), options, FASTIO_SIMD_SCALAR);
    uint64_t memo[128] = {0};
    options.memo = memo;
    options.memo_size = sizeof memo;
    for (int round = 0; round < 2; round++) {
        if (whole.status == FASTIO_OK) {
            expect_crop_of(image, whole.bytes, options, simd, &seed);
        } else {
            const job_result crop = run_job(random_job(image, 0, &seed), options, simd);
            EXPECT(crop.status == whole.status);
            free(crop.bytes);
        }
    }
    /* A pack may say this of a file that is not whole. */
    image.found_whole = 1;
    free(run_job(random_job(image, 20, &seed), options, simd).bytes);
    free(whole.bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size <= SEED_SIZE) return 0;
    uint64_t seed;
    memcpy(&seed, data, SEED_SIZE);
    size -= SEED_SIZE;
    uint8_t *file = memcpy(allocated(size), data + SEED_SIZE, size);
    if (file[0] == 0x89 && random_between(&seed, 0, 15)) mend_checksums(file, size);
    fastio_image image = {.data = file, .size = size};
    const int probed = fastio_image_probe(&image, 1, NULL) == FASTIO_OK;
    const int ours =
        image.encoding == FASTIO_ENCODING_PNG || image.encoding == FASTIO_ENCODING_WEBP;
    if (probed && ours && (int64_t)image.height * image.width <= MAX_PIXELS) exercise(image, seed);
    free(file);
    return 0;
}
