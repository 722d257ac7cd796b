/* Makes a local folder as slow as a cluster's file system, when it is loaded by LD_PRELOAD.
 * Each open and read of a file under FOLDER sleeps for MICROSECONDS. The compiler is given both. */
#undef _FORTIFY_SOURCE /* It would define some of these functions inline. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

static atomic_long waits;

long waits_so_far(void) { return waits; }

/* The kernel is asked for the path, so that relative paths and duplicated descriptors count too. */
static void wait_if_in_folder(int file) {
    static const char folder[] = FOLDER "/";
    char link[32], path[sizeof folder - 1];
    int saved = errno;
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (readlink(link, path, sizeof path) == sizeof path && !memcmp(path, folder, sizeof path)) {
        struct timespec left = {MICROSECONDS / 1000000, MICROSECONDS % 1000000 * 1000};
        while (nanosleep(&left, &left) != 0 && errno == EINTR) continue;
        waits++;
    }
    errno = saved;
}

#define FIND_REAL(type, name, parameters)                                                          \
    static type(*_Atomic real) parameters;                                                         \
    if (!real) real = dlsym(RTLD_NEXT, #name)

#define READ(name, parameters, ...)                                                                \
    ssize_t name parameters {                                                                      \
        FIND_REAL(ssize_t, name, parameters);                                                      \
        wait_if_in_folder(file);                                                                   \
        return real(__VA_ARGS__);                                                                  \
    }

#define OPEN(name, parameters, ...)                                                                \
    int name parameters {                                                                          \
        FIND_REAL(int, name, parameters);                                                          \
        va_list rest;                                                                              \
        va_start(rest, flags);                                                                     \
        int creates = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;                         \
        int file = real(__VA_ARGS__, creates ? va_arg(rest, mode_t) : 0);                          \
        va_end(rest);                                                                              \
        wait_if_in_folder(file);                                                                   \
        return file;                                                                               \
    }

OPEN(open, (const char *path, int flags, ...), path, flags)
OPEN(open64, (const char *path, int flags, ...), path, flags)
OPEN(openat, (int at, const char *path, int flags, ...), at, path, flags)
OPEN(openat64, (int at, const char *path, int flags, ...), at, path, flags)
READ(read, (int file, void *to, size_t size), file, to, size)
READ(pread, (int file, void *to, size_t size, off_t from), file, to, size, from)
READ(pread64, (int file, void *to, size_t size, off64_t from), file, to, size, from)
READ(readv, (int file, const struct iovec *to, int count), file, to, count)
READ(preadv, (int file, const struct iovec *to, int count, off_t from), file, to, count, from)
READ(preadv64, (int file, const struct iovec *to, int count, off64_t from), file, to, count, from)
READ(preadv64v2, (int file, const struct iovec *to, int count, off64_t from, int flags), file, to,
     count, from, flags)

/* A program that was built with _FORTIFY_SOURCE may call these instead. */
int __open_2(const char *path, int flags) { return open(path, flags); }
int __open64_2(const char *path, int flags) { return open64(path, flags); }
READ(__read_chk, (int file, void *to, size_t size, size_t room), file, to, size, room)
READ(__pread64_chk, (int file, void *to, size_t size, off64_t from, size_t room), file, to, size,
     from, room)
