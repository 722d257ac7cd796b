/* What unix/ and win/ add to the public file functions. */
#ifndef FASTIO_FILE_H
#define FASTIO_FILE_H

#include "fastio.h"

/* macOS refuses a read above INT_MAX, Linux cuts one short, and Windows counts in 32 bits. */
#define FASTIO_MAX_READ ((uint64_t)1 << 30)

/* The size seen when the file was opened, which costs no system call. */
uint64_t fastio__size_at_open(const fastio_file *file);

/* One read of 1 to FASTIO_MAX_READ bytes. `*count` is 0 only at the end of the file. */
int32_t fastio__read_once(const fastio_file *file, void *dest, size_t size, uint64_t offset,
                          size_t *count, fastio_error *error);

/* The time on a clock that never goes back. */
uint64_t fastio__nanoseconds(void);

#endif
