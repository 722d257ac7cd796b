/* Image kernels for pyfastio. Private: free to change in any release. */
#ifndef FASTIO_IMAGE_H
#define FASTIO_IMAGE_H

#include "fastio.h"

/* Every level gives the same bytes. A CPU with AVX-512 also runs AVX2, and any runs scalar. */
enum fastio_simd {
    FASTIO_SIMD_SCALAR = 0,
    FASTIO_SIMD_AVX2 = 1,
    FASTIO_SIMD_NEON = 2,
    FASTIO_SIMD_AVX512 = 3
};

/* The best level that this CPU runs. Slow in a virtual machine: ask once. */
FASTIO_API int32_t fastio_simd_detect(void);

/* The libjpeg-turbo release that the library was built against. */
FASTIO_API const char *fastio_jpeg_library_version(void);

/* The same for libdeflate, or NULL if the build lacks it, and so leaves PNG to the caller. */
FASTIO_API const char *fastio_png_library_version(void);

/* The libwebp release in use, as 0xMMmmpp, or 0 if the build leaves WebP to the caller. */
FASTIO_API int32_t fastio_webp_library_version(void);

enum fastio_encoding {
    FASTIO_ENCODING_RAW = 0, /* uint8 rows of interleaved channels, without padding */
    FASTIO_ENCODING_JPEG = 1,
    FASTIO_ENCODING_OTHER = 2,   /* a file that the caller must decode */
    FASTIO_ENCODING_RECODED = 3, /* a JPEG after fastio_recode */
    /* A pack records these two as OTHER. Only the usual forms of each are decoded here, so if a job
     * fails with FASTIO_ERROR_UNSUPPORTED, the caller must decode its file or judge it. */
    FASTIO_ENCODING_PNG = 4,
    FASTIO_ENCODING_WEBP = 5
};

typedef struct fastio_image {
    const uint8_t *data;
    uint64_t size;
    const uint8_t *index; /* from fastio_jpeg_index; untrusted; unused if index_size is 0 */
    uint64_t index_size;
    int32_t encoding;
    int32_t height; /* as stored, before orientation; checked against a JPEG's own header */
    int32_t width;
    int32_t orientation; /* EXIF, 1 to 8 */
    int32_t found_whole; /* These bytes have decoded to their end before, so a WebP need not. */
} fastio_image;

/* Fills in encoding, by content, from data and size, and unless that is OTHER also the height,
 * width and orientation. A JPEG whose header is bad, or that cannot be decoded here, fails. */
FASTIO_API int32_t fastio_image_probe(fastio_image *images, size_t count, fastio_error *error);

/* Decodes all of a JPEG's entropy-coded data, so that any damage fails here, and writes its index.
 * `*index_size` is 0 for a file that the indexed decoder does not cover or that is too small to
 * gain. A `capacity` of size / 8 + 64 always suffices. The same on every platform.
 * `max_scans` is as in fastio_image_options. */
FASTIO_API int32_t fastio_jpeg_index(const uint8_t *data, size_t size, int32_t max_scans,
                                     uint8_t *index, size_t capacity, size_t *index_size,
                                     fastio_error *error);

enum fastio_filter {
    FASTIO_FILTER_BILINEAR = 0,
    FASTIO_FILTER_BICUBIC = 1,
    FASTIO_FILTER_NEAREST = 2, /* source index (2 * i + 1) * in / (2 * out), in integers */
    FASTIO_FILTER_AREA = 3,    /* OpenCV's INTER_AREA */
    FASTIO_FILTER_LANCZOS = 4  /* with three lobes */
};

/* One image's way to its place in a batch: orient, crop, resize, cut a window, flip.
 * Each rectangle is non-empty and lies inside what it is cut from. */
typedef struct fastio_image_job {
    fastio_image image;
    void *dest;
    uint64_t dest_size;
    int32_t crop_top; /* in the oriented image; the resize sees nothing outside the crop */
    int32_t crop_left;
    int32_t crop_height;
    int32_t crop_width;
    int32_t resized_height; /* an axis that keeps its length keeps its values */
    int32_t resized_width;
    int32_t window_top; /* in the resized image; only the window is computed */
    int32_t window_left;
    int32_t window_height;
    int32_t window_width;
    int32_t flip_x; /* mirror the window left to right */
    int32_t flip_y;
    int32_t filter;
} fastio_image_job;

enum fastio_dtype { FASTIO_DTYPE_UINT8 = 0, FASTIO_DTYPE_FLOAT32 = 1, FASTIO_DTYPE_FLOAT16 = 2 };

/* What the channels of a PNG's pixels are to hold. Other files have only colours. */
enum fastio_samples {
    FASTIO_SAMPLES_COLOURS = 0, /* as Pillow converts them, but the high byte of 16-bit grey */
    FASTIO_SAMPLES_LABELS = 1,  /* in 1 channel: a palette's index, or a grey level of few bits */
    FASTIO_SAMPLES_DEEP = 2     /* in 4 channels: 16-bit grey and its alpha, as two uint16_t */
};

typedef struct fastio_image_options {
    int32_t simd;     /* what fastio_simd_detect gave, or a level below it */
    int32_t channels; /* 1, 3 or 4, in and out; a JPEG source needs 3 */
    int32_t samples;
    int32_t dtype;
    int32_t planar;      /* CHW rather than HWC */
    int32_t approximate; /* allow slightly different pixels */
    int32_t max_scans;   /* a JPEG with more fails before it is decoded; 0 allows any number */
    /* Floats are pixel * scale + bias in float32, rounded after each step (never fused). */
    float scale[4];
    float bias[4];
    void *memo; /* remembers the checkpoints of JPEGs without an index (fastio_memo.h), or NULL */
    uint64_t memo_size;
} fastio_image_options;

/* Runs the jobs in order and stops at the first that fails. */
FASTIO_API int32_t fastio_image_run(const fastio_image_job *jobs, size_t count,
                                    const fastio_image_options *options, fastio_error *error);

enum fastio_stage {
    FASTIO_STAGE_ENTROPY = 0, /* with the headers, the tables and the index */
    FASTIO_STAGE_IDCT = 1,
    FASTIO_STAGE_COLOUR = 2, /* with upsampling */
    FASTIO_STAGE_RESIZE = 3  /* with orientation and the store */
};

/* For profiling: fastio_image_run without the stages after `last_stage`, and so without output.
 * A file that goes to libjpeg-turbo runs all of its decoding stages regardless. */
FASTIO_API int32_t fastio_image_run_until(const fastio_image_job *jobs, size_t count,
                                          const fastio_image_options *options, int32_t last_stage,
                                          fastio_error *error);

#endif
