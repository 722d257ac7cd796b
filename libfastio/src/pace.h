/* Counting the reads that storage makes wait. */
#ifndef FASTIO_PACE_H
#define FASTIO_PACE_H

#include "atomic.h"
#include "fastio_io.h"
#include "file.h"

/* The page cache is at least ten times faster than either of these. */
enum { PROMPT_NANOSECONDS_PER_READ = 300 * 1000, PROMPT_NANOSECONDS_PER_BYTE = 2 };

/* Records a visit to a file, which started at the time `began` and made `reads` reads. */
static inline void fastio__record_visit(fastio_pace *pace, uint64_t began, uint64_t reads,
                                        uint64_t bytes) {
    if (!pace || !reads) return;
    uint64_t allowed = reads * PROMPT_NANOSECONDS_PER_READ + bytes * PROMPT_NANOSECONDS_PER_BYTE;
    fastio__count(fastio__nanoseconds() - began > allowed ? &pace->slow : &pace->prompt);
}

#endif
