/* Random strided copies, by each way of reading, against a loop over the elements. */
#include "expect.h"

#include "fastio_region.h"

#define PATH "test_region.tmp"
enum { HEADER = 80, RANK = 3, BLOCK = 16384, MAX_SIZE = 1 << 20, CASES = 300 };

static uint8_t contents[HEADER + MAX_SIZE];
static fastio_error error;

/* A window of an array whose axes lie in a random order, each perhaps reversed. Returns the size
 * of the result, and sets that of the source. */
static int64_t draw(uint64_t *state, int64_t item_size, fastio_axis *axes, int64_t *offset,
                    int64_t *source_size) {
    int64_t step = item_size, size = item_size;
    uint32_t turn = next_random(state) % 2 ? next_random(state) % RANK : 0;
    *offset = HEADER;
    for (uint32_t i = 0; i < RANK; i++) {
        fastio_axis *axis = &axes[(RANK - 1 - i + turn) % RANK];
        int64_t room = MAX_SIZE / step, longest = next_random(state) % 2 ? 9 : 9000;
        int64_t extent = 1 + next_random(state) % (room < longest ? room : longest);
        int64_t first = next_random(state) % 2 ? next_random(state) % extent : 0;
        axis->length = first ? next_random(state) % (extent - first + 1) : extent;
        axis->source_step = next_random(state) % 4 ? step : -step;
        *offset += (axis->source_step < 0 ? first + axis->length - 1 : first) * step;
        step *= extent;
    }
    for (int i = RANK - 1; i >= 0; i--) {
        axes[i].dest_step = size;
        size *= axes[i].length;
    }
    *source_size = HEADER + step;
    return size;
}

static void check_and_clear(uint8_t *out, int64_t size, const fastio_regions *regions) {
    for (int64_t place = 0; place < size; place += regions->item_size) {
        int64_t from = regions->offsets[0];
        for (const fastio_axis *axis = regions->axes; axis < regions->axes + RANK; axis++)
            from += place / axis->dest_step % axis->length * axis->source_step;
        EXPECT(memcmp(out + place, contents + from, (size_t)regions->item_size) == 0);
        memset(out + place, 0, (size_t)regions->item_size);
    }
}

static void copy_from_marked_blocks(const fastio_regions *regions) {
    enum { BLOCKS = (HEADER + MAX_SIZE) / BLOCK + 1 };
    uint8_t needed[BLOCKS] = {0};
    int64_t addresses[BLOCKS] = {0};
    size_t count = 0, used = 0;
    fastio_mark_blocks(regions, BLOCK, needed);
    for (size_t b = 0; b < BLOCKS; b++) count += needed[b];
    uint8_t *arena = malloc(count * BLOCK + 1);
    EXPECT(arena != NULL);
    for (size_t b = 0; b < BLOCKS; b++) {
        if (!needed[b]) continue;
        memcpy(arena + used, contents + b * BLOCK, b + 1 < BLOCKS ? BLOCK : HEADER);
        addresses[b] = (int64_t)(uintptr_t)(arena + used);
        used += BLOCK;
    }
    fastio_copy_from_blocks(regions, BLOCK, addresses);
    free(arena);
}

int main(void) {
    fill_randomly(contents, sizeof contents);
    write_file(PATH, contents, sizeof contents);
    uint64_t state = 0;
    for (int number = 0; number < CASES; number++) {
        fastio_axis axes[RANK];
        int32_t item_size = 1 << number % 5;
        int64_t offset, source_size, size = draw(&state, item_size, axes, &offset, &source_size);
        uint8_t *out = malloc(size > 0 ? (size_t)size : 1);
        EXPECT(out != NULL);
        int64_t dest = (int64_t)(uintptr_t)out, address = (int64_t)(uintptr_t)contents + offset;
        fastio_regions regions = {1, RANK, item_size, &offset, &dest, axes}, in_memory = regions;
        in_memory.offsets = &address;
        fastio_copy_regions(&in_memory);
        check_and_clear(out, size, &regions);
        copy_from_marked_blocks(&regions);
        check_and_clear(out, size, &regions);
        fastio_array_file file = {PATH, HEADER, fastio_checksum(contents, HEADER, 0),
                                  (uint64_t)source_size};
        EXPECT(fastio_read_regions(&regions, &file, NULL, &error) == FASTIO_OK);
        check_and_clear(out, size, &regions);
        file.header_checksum++;
        EXPECT(fastio_read_regions(&regions, &file, NULL, &error) == FASTIO_ERROR_CORRUPT);
        file.size = sizeof contents + 1;
        EXPECT(fastio_read_regions(&regions, &file, NULL, &error) == FASTIO_ERROR_END_OF_FILE);
        free(out);
    }
    EXPECT(remove(PATH) == 0);
    return 0;
}
