/* Finding the memory that other processes hold for a key, with no file that could be left behind.
 *
 * Each holder posts a notice: a read lock on one byte of /proc, whose offset says the key, the
 * process and its descriptor. The system removes it with its holder, and those who see the same
 * /proc are just those who can open each other's descriptors. Asked about a range, Linux names the
 * oldest lock. So all who post and then ask are led to the same memory, without waiting. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "error.h"
#include "fastio_io.h"
#include "shared.h"

/* Older headers lack F_OFD_GETLK and F_OFD_SETLK. Those locks outlast a listing of /proc. */
enum { GET_LOCK = 36, SET_LOCK = 37 };

enum { DESCRIPTOR_BITS = 20, PROCESS_BITS = 22, KEY_BITS = 20 };
#define NOTICES ((off_t)1 << (PROCESS_BITS + DESCRIPTOR_BITS))

/* A notice leads nowhere if it is another key's, or if a forked child has outlived its poster. */
#define MOST_TRIES 64

typedef struct seeker {
    unsigned long long token;
    size_t size;
    int board; /* /proc, opened once more, so that it sees our own notice too. */
    int tries;
} seeker;

static off_t first_notice(unsigned long long token) {
    return (off_t)(token >> (64 - KEY_BITS)) * NOTICES;
}

static int open_board(void) { return open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC); }

static void post(fastio_shared *shared, unsigned long long token) {
    unsigned process;
    if (sscanf(shared->name, "fastio-%*16x-%9u", &process) != 1 || process >> PROCESS_BITS ||
        shared->descriptor >> DESCRIPTOR_BITS)
        return;
    const off_t place = (off_t)process << DESCRIPTOR_BITS | shared->descriptor;
    struct flock notice = {.l_type = F_RDLCK, .l_start = first_notice(token) + place, .l_len = 1};
    shared->notice = open_board();
    if (shared->notice >= 0) fcntl(shared->notice, SET_LOCK, &notice);
}

/* The memory that a notice names, if it is this user's and the key's; or -1. */
static int follow(const seeker *self, off_t notice) {
    char name[64];
    snprintf(name, sizeof name, "fastio-%016llx-%u-%u", self->token,
             (unsigned)(notice % NOTICES >> DESCRIPTOR_BITS),
             (unsigned)(notice % (1 << DESCRIPTOR_BITS)));
    int descriptor;
    if (fastio__anonymous_open(name, &descriptor, NULL)) return -1;
    struct stat about;
    if (!fstat(descriptor, &about) && about.st_uid == geteuid() &&
        (uint64_t)about.st_size == self->size)
        return descriptor;
    close(descriptor);
    return -1;
}

static int seek(seeker *self, off_t start, off_t end) {
    struct flock found = {.l_type = F_WRLCK, .l_start = start, .l_len = end - start};
    if (start >= end || self->tries++ >= MOST_TRIES || fcntl(self->board, GET_LOCK, &found) ||
        found.l_type == F_UNLCK || found.l_start < start)
        return -1;
    int descriptor = follow(self, found.l_start);
    if (descriptor < 0) descriptor = seek(self, start, found.l_start);
    return descriptor < 0 ? seek(self, found.l_start + 1, end) : descriptor;
}

/* Makes our descriptor lead to the memory of a notice, if there is one. */
static int adopt(const fastio_shared *shared, unsigned long long token) {
    seeker self = {token, shared->size, open_board(), 0};
    if (self.board < 0) return 0;
    const int found = seek(&self, first_notice(token), first_notice(token) + NOTICES);
    close(self.board);
    if (found < 0) return 0;
    dup3(found, shared->descriptor, O_CLOEXEC);
    close(found);
    return 1;
}

int32_t fastio__shared_join(fastio_shared *shared, fastio_error *error) {
    const uint64_t parts[] = {geteuid(), shared->size};
    const unsigned long long token =
        fastio_checksum(parts, sizeof parts, fastio_checksum(shared->name, sizeof shared->name, 0));
    shared->descriptor = fastio__anonymous_create(shared, token);
    if (shared->descriptor >= 0) {
        if (ftruncate(shared->descriptor, (off_t)shared->size))
            return fastio__fail(error, FASTIO_ERROR_MEMORY, "cannot make shared memory so large");
        /* Looking first keeps our own notice from being found in place of a holder's. */
        const int is_held = adopt(shared, token);
        post(shared, token);
        if (!is_held) adopt(shared, token);
    }
    /* Where processes are hidden from each other, each has its own. */
    const int kind = shared->descriptor >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;
    void *data = mmap(NULL, shared->size, PROT_READ | PROT_WRITE, kind | MAP_NORESERVE,
                      shared->descriptor, 0);
    if (data == MAP_FAILED) return fastio__fail(error, FASTIO_ERROR_MEMORY, "cannot map memory");
    madvise(data, shared->size, MADV_DONTDUMP); /* A core dump would touch every page. */
    shared->data = data;
    return FASTIO_OK;
}
