#include "shared.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "error.h"
#include "fastio_io.h"
#include "fastio_memo.h"

int32_t fastio__fail_gone(fastio_error *error) {
    return fastio__fail(error, FASTIO_ERROR_NOT_FOUND,
                        "the shared memory is gone: its owner has released it or has ended");
}

int32_t fastio__fail_name(fastio_error *error) {
    return fastio__fail(error, FASTIO_ERROR_ARGUMENT,
                        "this is not the name of shared memory made on this system");
}

unsigned long long fastio__shared_token(const fastio_shared *shared, uint64_t process,
                                        uint64_t date, uint64_t ticks) {
    uint64_t parts[] = {(uintptr_t)shared, process, date, ticks};
    return fastio_checksum(parts, sizeof parts, 0);
}

int32_t fastio__shared_open(fastio__shared_opener *opener, const char *name, size_t size,
                            fastio_shared **shared, fastio_error *error) {
    if (!name || !shared) return fastio__fail_null(error);
    *shared = NULL;
    if (size == 0) return fastio__fail(error, FASTIO_ERROR_ARGUMENT, "cannot share 0 bytes");
    if (strlen(name) >= sizeof(*shared)->name) return fastio__fail_name(error);
    fastio_shared *handle = calloc(1, sizeof *handle);
    if (!handle) return fastio__fail(error, FASTIO_ERROR_MEMORY, "out of memory");
    handle->size = size;
    handle->descriptor = handle->notice = -1;
    memcpy(handle->name, name, strlen(name));
    int32_t status = opener(handle, error);
    if (status) {
        fastio_shared_close(handle);
    } else {
        *shared = handle;
    }
    return status;
}

int32_t fastio_shared_create(size_t size, fastio_shared **shared, fastio_error *error) {
    return fastio__shared_open(fastio__shared_create, "", size, shared, error);
}

int32_t fastio_shared_attach(const char *name, size_t size, fastio_shared **shared,
                             fastio_error *error) {
    return fastio__shared_open(fastio__shared_attach, name, size, shared, error);
}

int32_t fastio_shared_join(uint64_t key, size_t size, fastio_shared **shared, fastio_error *error) {
    char name[17];
    snprintf(name, sizeof name, "%016llx", (unsigned long long)key);
    return fastio__shared_open(fastio__shared_join, name, size, shared, error);
}

const char *fastio_shared_name(const fastio_shared *shared) { return shared->name; }

void *fastio_shared_data(const fastio_shared *shared) { return shared->data; }

void fastio_shared_close(fastio_shared *shared) {
    if (!shared) return;
    fastio__shared_release(shared);
    free(shared);
}
