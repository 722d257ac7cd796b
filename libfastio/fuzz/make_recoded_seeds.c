/* Writes recoded images for the fuzzer into the folder that its argument names. */
#include "recoded_support.h"

#include "input.h"

int main(int count, char **arguments) {
    EXPECT(count == 2);
    uint64_t seed = 1;
    for (int number = 0; number < 150; number++) {
        const fastio_image image = make_recoded(number % 10 ? 40 : 80, &seed);
        uint8_t *input = allocated(INPUT_JPEG + image.size);
        for (size_t i = 0; i < INPUT_JPEG; i++) input[i] = (uint8_t)next_random(&seed);
        memcpy(input + INPUT_JPEG, image.data, image.size);
        char path[4096];
        snprintf(path, sizeof path, "%s/recoded-%03d", arguments[1], number);
        write_file(path, input, INPUT_JPEG + image.size);
        free(input);
        free_image(image);
    }
    return 0;
}
