/* Writes the fuzzer's first inputs into the folder that its argument names. */
#include "image_support.h"
#include "input.h"

/* An APP1 segment that gives orientation 6. */
static const uint8_t exif[] = {0xFF, 0xE1, 0, 30, 'E', 'x', 'i', 'f', 0, 0, 'M', 'M', 0, 42, 0, 0,
                               0,    8,    0, 1,  1,   18,  0,   3,   0, 0, 0,   1,   0, 6,  0, 0};

int main(int count, char **arguments) {
    EXPECT(count == 2);
    uint64_t seed = 1;
    for (int number = 0; number < 150; number++) {
        size_t size;
        uint8_t *file = make_jpeg(random_recipe(&seed, number % 10 ? 48 : 160), 0, &seed, &size);
        if (number % 7 == 0) size -= 2; /* the end marker */
        const size_t extra = number % 4 ? 0 : sizeof exif;
        uint8_t *input = allocated(INPUT_JPEG + size + extra);
        for (size_t i = 0; i < INPUT_JPEG; i++) input[i] = (uint8_t)next_random(&seed);
        input[INPUT_DAMAGE_SIZE] = 2;
        memcpy(input + INPUT_JPEG, file, 2);
        memcpy(input + INPUT_JPEG + 2, exif, extra);
        memcpy(input + INPUT_JPEG + 2 + extra, file + 2, size - 2);
        char path[4096];
        snprintf(path, sizeof path, "%s/seed-%03d", arguments[1], number);
        write_file(path, input, INPUT_JPEG + size + extra);
        free(input);
        free(file);
    }
    return 0;
}
