/* Finds where blocks start, by reading several parts of the data at once.
 *
 * Passing over one stream is a chain of dependent loads that leaves most of a core idle. But a
 * reader that starts at any bit soon falls into step with the true MCUs. So lanes start at even
 * distances and take turns, and each notes where its blocks start. Only the first is known to be
 * right. Once it reaches an MCU that the next has noted too, that one is right from there on.
 *
 * A trail never judges a file. It ends before anything that is amiss, and the scanner goes on. */
#ifndef FASTIO_JPEG_TRAIL_H
#define FASTIO_JPEG_TRAIL_H

#include "stream.h"

/* The most data that a trail is found in, and the least that repays it. */
#define FASTIO_TRAIL_MOST_BYTES ((size_t)192 << 10)
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION /* A fuzzer's files are small. */
#define FASTIO_TRAIL_LEAST_BYTES ((size_t)64)
#else
#define FASTIO_TRAIL_LEAST_BYTES ((size_t)3 << 10)
#endif

typedef struct fastio__trail_finder fastio__trail_finder;

typedef struct fastio__trail {
    const uint32_t *starts; /* As bits of the stream's buffer. One more follows the last block. */
    int32_t mcus;
} fastio__trail;

/* `skips` has each block's skip table. NULL if out of memory. */
fastio__trail_finder *fastio__trail_finder_make(const fastio__frame *frame,
                                                const uint16_t *const *skips, fastio__arena *arena);

/* Whole, sound MCUs from the stream's place on, which must be the start of one. There may be none.
 * The trail lasts until the next is found or the stream is filled. */
fastio__trail fastio__trail_find(fastio__trail_finder *finder, const fastio__stream *stream);

#endif
