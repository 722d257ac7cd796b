/* Shared memory as each system offers it. */
#ifndef FASTIO_SHARED_H
#define FASTIO_SHARED_H

#include "fastio.h"

struct fastio_shared {
    void *data;
    size_t size;
    char name[64];
    /* What keeps the name valid. A handle that only attaches has none of these. */
    int descriptor; /* Linux's anonymous file, or -1 */
    int notice;     /* what tells other processes of that file, or -1 */
    long creator;   /* the process that must remove a POSIX name, or 0 */
    void *section;  /* Windows' handle, or NULL */
};

/* Fills in a handle that has its size, and for attaching or joining its name. After a failure,
 * fastio__shared_release is called on what it left. */
typedef int32_t fastio__shared_opener(fastio_shared *shared, fastio_error *error);

fastio__shared_opener fastio__shared_create, fastio__shared_attach, fastio__shared_join;
void fastio__shared_release(fastio_shared *shared);

int32_t fastio__shared_open(fastio__shared_opener *opener, const char *name, size_t size,
                            fastio_shared **shared, fastio_error *error);

/* The part of a name that no other memory has had: from the process, the time and the handle. */
unsigned long long fastio__shared_token(const fastio_shared *shared, uint64_t process,
                                        uint64_t date, uint64_t ticks);

int32_t fastio__fail_gone(fastio_error *error);
int32_t fastio__fail_name(fastio_error *error);

#ifdef __linux__
/* An anonymous file that others can reach through /proc, and its name; or -1. */
int fastio__anonymous_create(fastio_shared *shared, unsigned long long token);
int32_t fastio__anonymous_open(const char *name, int *descriptor, fastio_error *error);
/* An address that starts a huge page and has `size` bytes free for now; or NULL. */
void *fastio__huge_page_address(size_t size);
#endif

#endif
