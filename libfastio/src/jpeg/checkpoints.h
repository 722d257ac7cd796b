/* Where a file's checkpoints come from: its own index, the memo, or else a scan. */
#ifndef FASTIO_JPEG_CHECKPOINTS_H
#define FASTIO_JPEG_CHECKPOINTS_H

#include "frame.h"
#include "memo.h"

/* With less entropy-coded data than this, our decoder's larger tables are not worth building. */
#define FASTIO_LEAST_SCAN_BYTES 1024

typedef struct fastio__checkpoints {
    const uint8_t *index; /* Only a whole file has one. Without it, the file is scanned. */
    size_t index_size;
    fastio__memo memo; /* It has words only if the file was looked for there. */
    fastio__memo_key key;
} fastio__checkpoints;

/* Finds the file's index, if it has one. Declines a file that has none and is too small to scan.
 * Unless there is an index, the caller must check the file's ending. */
int32_t fastio__checkpoints_look_up(fastio__checkpoints *known, const fastio_image *image,
                                    const fastio__jpeg_header *header,
                                    const fastio_image_options *options, fastio__arena *arena);

/* Allocates and fills the grid, which may become wider. A file that is scanned and found whole is
 * remembered. Only a scan needs the frame's tables, and only a scan may decline. */
int32_t fastio__checkpoints_fill(const fastio__checkpoints *known, const fastio__frame *frame,
                                 fastio__grid *grid, fastio__arena *arena, fastio_error *error);

#endif
