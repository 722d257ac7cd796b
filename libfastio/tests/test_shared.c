#include "expect.h"

#include "fastio.h"
#include "fastio_io.h"
#include "fastio_memo.h"

enum { SIZE = 70001 };

static char first_byte_for(uint64_t key, size_t size) {
    fastio_shared *shared = NULL;
    EXPECT(fastio_shared_join(key, size, &shared, NULL) == FASTIO_OK);
    const char byte = *(volatile char *)fastio_shared_data(shared);
    fastio_shared_close(shared);
    return byte;
}

/* Memory is found by its key and size, through any of its holders, until the last has gone. */
static void join(uint64_t key) {
    fastio_shared *first = NULL, *second = NULL;
    const int32_t status = fastio_shared_join(key, SIZE, &first, NULL);
#ifdef __APPLE__
    EXPECT(status == FASTIO_ERROR_UNSUPPORTED);
    if (status) return;
#endif
    EXPECT(status == FASTIO_OK && fastio_shared_join(key, SIZE, &second, NULL) == FASTIO_OK);
    *(volatile char *)fastio_shared_data(first) = 42;
    fastio_shared_close(first);
    EXPECT(first_byte_for(key, SIZE) == 42);
    EXPECT(first_byte_for(key + 1, SIZE) == 0 && first_byte_for(key, SIZE + 1) == 0);
    fastio_shared_close(second);
    EXPECT(first_byte_for(key, SIZE) == 0);
    EXPECT(fastio_shared_join(key, SIZE_MAX / 4, &first, NULL) != FASTIO_OK && !first);
}

int main(void) {
    fastio_error error;
    fastio_shared *owner = NULL, *user = NULL, *other = NULL, *failed = NULL;
    EXPECT(fastio_shared_create(SIZE, &owner, &error) == FASTIO_OK);
    char name[128];
    snprintf(name, sizeof name, "%s", fastio_shared_name(owner));
    EXPECT(fastio_shared_attach(name, SIZE, &user, &error) == FASTIO_OK);
    EXPECT(fastio_shared_attach(name, 100 * SIZE, &failed, &error) != FASTIO_OK && !failed);

    volatile char *written = fastio_shared_data(owner), *seen = fastio_shared_data(user);
    EXPECT(written != seen && seen[SIZE - 1] == 0);
    written[SIZE - 1] = 42;
    fastio_shared_close(owner);
    EXPECT(seen[SIZE - 1] == 42);
    fastio_shared_close(user);

    /* This one takes the descriptor and the address that the first had. */
    EXPECT(fastio_shared_create(SIZE, &other, &error) == FASTIO_OK);
    EXPECT(fastio_shared_attach(name, SIZE, &failed, &error) == FASTIO_ERROR_NOT_FOUND);
    fastio_shared_close(other);

    EXPECT(fastio_shared_attach("/other", SIZE, &failed, &error) == FASTIO_ERROR_ARGUMENT);
    EXPECT(fastio_shared_create(0, &failed, &error) == FASTIO_ERROR_ARGUMENT);
    EXPECT(fastio_shared_create(SIZE_MAX / 2, &failed, &error) == FASTIO_ERROR_MEMORY && !failed);
    join(fastio_checksum(name, strlen(name), 0)); /* No other run of this test has that key. */
    return 0;
}
