#include "file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "error.h"

struct fastio_file {
    int descriptor;
    uint64_t size_at_open;
};

static int open_for_reading(const char *path) {
    /* Without O_NONBLOCK, opening a FIFO waits for a writer. */
    int flags = O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    for (;;) {
        int descriptor = open(path, flags);
        if (descriptor >= 0) return descriptor;
        if (errno == EWOULDBLOCK && (flags & O_NONBLOCK)) {
            flags &= ~O_NONBLOCK; /* a file server's lease, which the kernel breaks in time */
        } else if (errno != EINTR) {
            return -1;
        }
    }
}

static int32_t adopt(int descriptor, fastio_file **file, fastio_error *error) {
    struct stat about;
    if (fstat(descriptor, &about) != 0) return fastio__fail_system(error, errno, "cannot open");
    if (!S_ISREG(about.st_mode)) {
        return fastio__fail(error, FASTIO_ERROR_UNSUPPORTED, "cannot open: it is %s",
                            S_ISDIR(about.st_mode) ? "a directory" : "not a regular file");
    }
    /* A FUSE file system may honour O_NONBLOCK even for a regular file. */
    if (fcntl(descriptor, F_SETFL, 0) != 0) return fastio__fail_system(error, errno, "cannot open");
    *file = malloc(sizeof **file);
    if (!*file) return fastio__fail(error, FASTIO_ERROR_MEMORY, "out of memory");
    (*file)->descriptor = descriptor;
    (*file)->size_at_open = (uint64_t)about.st_size;
    return FASTIO_OK;
}

int32_t fastio_file_open(const char *path, fastio_file **file, fastio_error *error) {
    if (!path || !file) return fastio__fail_null(error);
    *file = NULL;
    int descriptor = open_for_reading(path);
    if (descriptor < 0) return fastio__fail_system(error, errno, "cannot open");
    int32_t status = adopt(descriptor, file, error);
    if (status) close(descriptor);
    return status;
}

void fastio_file_close(fastio_file *file) {
    if (!file) return;
    close(file->descriptor);
    free(file);
}

int32_t fastio_file_size(const fastio_file *file, uint64_t *size, fastio_error *error) {
    if (!file || !size) return fastio__fail_null(error);
    struct stat about;
    if (fstat(file->descriptor, &about) != 0) {
        return fastio__fail_system(error, errno, "cannot get the size");
    }
    *size = (uint64_t)about.st_size;
    return FASTIO_OK;
}

uint64_t fastio__size_at_open(const fastio_file *file) { return file->size_at_open; }

int32_t fastio__read_once(const fastio_file *file, void *dest, size_t size, uint64_t offset,
                          size_t *count, fastio_error *error) {
    ssize_t result;
    do {
        result = pread(file->descriptor, dest, size, (off_t)offset);
    } while (result < 0 && errno == EINTR);
    if (result < 0) return fastio__fail_system(error, errno, "cannot read");
    *count = (size_t)result;
    return FASTIO_OK;
}

uint64_t fastio__nanoseconds(void) {
    struct timespec now = {0, 0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}
