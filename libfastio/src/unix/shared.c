#include "shared.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "error.h"
#include "fastio_platform.h"

/* With a token, this stays within macOS's 31 characters. */
#define POSIX_PREFIX "/fastio-"

static uint64_t nanoseconds(clockid_t clock) {
    struct timespec now = {0, 0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

static unsigned long long new_token(const fastio_shared *shared) {
    return fastio__shared_token(shared, (uint64_t)getpid(), nanoseconds(CLOCK_REALTIME),
                                nanoseconds(CLOCK_MONOTONIC));
}

static int32_t map(fastio_shared *shared, int descriptor, fastio_error *error) {
    void *hint = NULL;
#ifdef __linux__
    hint = fastio__huge_page_address(shared->size);
#endif
    void *data = mmap(hint, shared->size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (data == MAP_FAILED) return fastio__fail_system(error, errno, "cannot map shared memory");
    shared->data = data;
    return FASTIO_OK;
}

/* Returns 0 or an errno. */
static int reserve(int descriptor, off_t size) {
#ifdef __linux__
    /* A file that is only given a length raises SIGBUS at the first page that does not fit. It
     * grows in steps because a signal undoes the whole of a call. */
    const off_t step = (off_t)4 << 20;
    for (off_t done = 0; done < size;) {
        off_t length = size - done < step ? size - done : step;
        int code = posix_fallocate(descriptor, done, length);
        if (code == 0) done += length;
        if (code != 0 && code != EINTR) return code;
    }
    return 0;
#else
    return ftruncate(descriptor, size) == 0 ? 0 : errno;
#endif
}

static uint64_t physical_memory(void) {
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

uint64_t fastio_memory_size(void) {
    struct rlimit limit;
    const uint64_t memory = physical_memory();
    return !getrlimit(RLIMIT_AS, &limit) && limit.rlim_cur < memory ? limit.rlim_cur : memory;
}

static int32_t reserve_and_map(fastio_shared *shared, int descriptor, fastio_error *error) {
    /* The system would try, and kill processes to find the room. */
    uint64_t memory = physical_memory();
    if (shared->size > memory) {
        return fastio__fail(error, FASTIO_ERROR_MEMORY, "the machine has only %llu bytes of memory",
                            (unsigned long long)memory);
    }
    int code = reserve(descriptor, (off_t)shared->size);
    if (code == 0) return map(shared, descriptor, error);
    int32_t status = fastio__fail_system(error, code, "cannot reserve shared memory");
    return code == ENOSPC || code == EFBIG ? FASTIO_ERROR_MEMORY : status;
}

static int32_t create_posix(fastio_shared *shared, fastio_error *error) {
    int descriptor;
    do {
        snprintf(shared->name, sizeof shared->name, POSIX_PREFIX "%016llx", new_token(shared));
        descriptor = shm_open(shared->name, O_RDWR | O_CREAT | O_EXCL, 0600);
    } while (descriptor < 0 && (errno == EEXIST || errno == EINTR));
    if (descriptor < 0) return fastio__fail_system(error, errno, "cannot create shared memory");
    shared->creator = (long)getpid();
    int32_t status = reserve_and_map(shared, descriptor, error);
    close(descriptor);
    return status;
}

int32_t fastio_shared_create_posix(size_t size, fastio_shared **shared, fastio_error *error) {
    return fastio__shared_open(create_posix, "", size, shared, error);
}

int32_t fastio__shared_create(fastio_shared *shared, fastio_error *error) {
#ifdef __linux__
    shared->descriptor = fastio__anonymous_create(shared, new_token(shared));
    if (shared->descriptor >= 0) return reserve_and_map(shared, shared->descriptor, error);
#endif
    return create_posix(shared, error);
}

static int32_t open_by_name(const char *name, int *descriptor, fastio_error *error) {
    if (strncmp(name, POSIX_PREFIX, strlen(POSIX_PREFIX)) != 0) {
#ifdef __linux__
        return fastio__anonymous_open(name, descriptor, error);
#else
        return fastio__fail_name(error);
#endif
    }
    *descriptor = shm_open(name, O_RDWR, 0);
    if (*descriptor >= 0) return FASTIO_OK;
    if (errno == ENOENT) return fastio__fail_gone(error);
    return fastio__fail_system(error, errno, "cannot open shared memory");
}

int32_t fastio__shared_attach(fastio_shared *shared, fastio_error *error) {
    int descriptor = -1;
    int32_t status = open_by_name(shared->name, &descriptor, error);
    if (status) return status;
    struct stat about;
    if (fstat(descriptor, &about) != 0) {
        status = fastio__fail_system(error, errno, "cannot open shared memory");
    } else if ((uint64_t)about.st_size < shared->size) {
        status = fastio__fail(error, FASTIO_ERROR_ARGUMENT, "the shared memory has only %llu bytes",
                              (unsigned long long)about.st_size);
    } else {
        status = map(shared, descriptor, error);
    }
    close(descriptor);
    return status;
}

#ifndef __linux__
/* A POSIX name would outlive a process that is killed. */
int32_t fastio__shared_join(fastio_shared *shared, fastio_error *error) {
    (void)shared;
    return fastio__fail(error, FASTIO_ERROR_UNSUPPORTED, "memory cannot be found by a key here");
}
#endif

void fastio_shared_unlink(const char *name) { shm_unlink(name); }

void fastio__shared_release(fastio_shared *shared) {
    if (shared->data) munmap(shared->data, shared->size);
    if (shared->notice >= 0) close(shared->notice);
    if (shared->descriptor >= 0) close(shared->descriptor);
    /* A forked child has the handle, but does not own the name. */
    if (shared->creator == (long)getpid()) shm_unlink(shared->name);
}
