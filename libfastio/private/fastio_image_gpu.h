/* The host's part of decoding on a GPU. Private: free to change in any release.
 * pyfastio's CUDA kernels are compiled against these same structs. */
#ifndef FASTIO_IMAGE_GPU_H
#define FASTIO_IMAGE_GPU_H

#include "fastio_image.h"

/* A Huffman code in canonical form. `limit` and `base` go by a code's length less one. */
typedef struct fastio_gpu_code {
    uint16_t limit[16]; /* the first 16 bits that begin a longer code */
    uint8_t base[16];   /* added to a code modulo 256, gives its symbol's place */
    uint8_t symbols[256];
} fastio_gpu_code;

typedef struct fastio_gpu_tables {
    fastio_gpu_code dc, ac;
    int16_t quantiser[64]; /* in zigzag order */
} fastio_gpu_tables;

typedef struct fastio_gpu_checkpoint {
    uint32_t bit; /* from the start of the payload */
    int16_t dc[3];
    int16_t unused;
} fastio_gpu_checkpoint;

/* The groups that are sent of a recoded JPEG's component. */
typedef struct fastio_gpu_groups {
    int32_t top, left;     /* of the first one, in blocks from the plane's; they may be negative */
    int32_t rows, columns; /* of groups */
} fastio_gpu_groups;

/* A JPEG's payload holds the tables of each component, the checkpoints as [rows][segments + 1],
 * and for each row of MCUs the file's bytes from its first checkpoint to its last.
 *
 * A recoded JPEG has groups and no segments. Its payload holds each component's 64 int16
 * quantisers, by slot; a uint32 offset for each group, by component, row and column; the groups,
 * each as long as its header says; and two spare bytes. */
typedef struct fastio_gpu_jpeg {
    int32_t components;             /* 1 or 3; 0 if the payload is RGB pixels instead */
    int32_t blocks_x, blocks_y;     /* of luma in an MCU */
    int32_t top, rows, left, right; /* the MCUs that the planes hold */
    int32_t restart_interval;
    int32_t file_rows, file_columns;   /* of MCUs */
    int32_t first_column, last_column; /* of the checkpoints at the ends of a row */
    int32_t step, segments;            /* MCUs in a segment, and segments in a row */
    fastio_gpu_groups luma_groups, chroma_groups;
    /* The pixels that become RGB, counted from the top left of the planes. */
    int32_t x, y, width, height;
    int32_t last_chroma_x, last_chroma_y;
    int64_t luma, blue, red; /* where the planes start in the workspace */
} fastio_gpu_jpeg;

/* One axis of the resize, in the oriented image. */
typedef struct fastio_gpu_axis {
    int32_t crop_length, resized_length, window_start, window_length;
    int32_t first; /* the first pixel of the crop that the source holds */
    int32_t most_taps;
    int32_t flipped;
    int64_t step; /* bytes from one source pixel to the next; negative in some orientations */
    int64_t taps; /* where they start in the workspace, as [window_length][2 + most_taps] int32 */
} fastio_gpu_axis;

/* One image's work. The caller sets the three pointers to places on the device. */
typedef struct fastio_gpu_task {
    const uint8_t *payload; /* as staged: the offset of this image's bytes among all */
    uint8_t *workspace;     /* aligned to 16 bytes; a JPEG's RGB pixels come first in it */
    void *dest;
    int64_t workspace_size; /* a multiple of 16 */
    int64_t origin;         /* the offset of the source's first pixel, once it is oriented */
    int32_t filter;
    int32_t quick; /* the arithmetic is that of FASTIO_QUICK, and not Pillow's own */
    fastio_gpu_axis y, x;
    fastio_gpu_jpeg jpeg;
} fastio_gpu_task;

/* A capacity with which fastio_gpu_stage cannot run out of room for these jobs. */
FASTIO_API uint64_t fastio_gpu_room(const fastio_image_job *jobs, size_t count);

/* Writes a task for each job, and into `payload` the `*used` bytes that the tasks need. A job that
 * the kernels do not cover, that needs over `workspace_limit` bytes, or that shows damage is run
 * here as by fastio_image_run, and its task only copies the result. The jobs' `dest` is not used,
 * and the options are for exact, interleaved uint8 RGB. `payload` is aligned to 16 bytes. */
FASTIO_API int32_t fastio_gpu_stage(const fastio_image_job *jobs, size_t count,
                                    const fastio_image_options *options, uint64_t workspace_limit,
                                    fastio_gpu_task *tasks, uint8_t *payload, uint64_t capacity,
                                    uint64_t *used, fastio_error *error);

#endif
