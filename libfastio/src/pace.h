/* Finding out whether storage makes reads wait.
 *
 * One read in PROBE_EVERY is preceded by a timed read of one byte at the same place. Timing the
 * read itself would mislead: page faults and other threads can make a copy as slow as a network. */
#ifndef FASTIO_PACE_H
#define FASTIO_PACE_H

#include "atomic.h"
#include "fastio_io.h"
#include "file.h"

/* The page cache answers a hundred times faster than this. */
enum { PROBE_EVERY = 16, PROMPT_NANOSECONDS = 300 * 1000 };

typedef struct fastio__prober {
    fastio_pace *pace;
    uint64_t next; /* the item that is to be probed */
    uint64_t began;
    int due;
} fastio__prober;

/* For a call that reads `count` items in order. */
static inline fastio__prober fastio__prober_for(fastio_pace *pace, size_t count) {
    fastio__prober prober = {pace, UINT64_MAX, 0, 0};
    if (pace) prober.next = PROBE_EVERY - 1 - fastio__add(&pace->reads, count) % PROBE_EVERY;
    return prober;
}

/* Call this before opening the file that holds the next items, which end before `end`. */
static inline void fastio__before_opening(fastio__prober *prober, size_t end) {
    prober->due = prober->next < end;
    if (!prober->due) return;
    prober->next += (end - prober->next + PROBE_EVERY - 1) / PROBE_EVERY * PROBE_EVERY;
    prober->began = fastio__nanoseconds();
}

/* Call this once that file is open. A failure is left for the real read to report. */
static inline void fastio__probe(fastio__prober *prober, const fastio_file *file, uint64_t offset) {
    char byte;
    uint64_t count;
    if (!prober->due || fastio_pread(file, &byte, 1, offset, &count, NULL)) return;
    int slow = fastio__nanoseconds() - prober->began > PROMPT_NANOSECONDS;
    fastio__add(slow ? &prober->pace->slow : &prober->pace->prompt, 1);
}

#endif
