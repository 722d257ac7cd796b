/* JPEGs whose coefficients are stored for vector code: docs/recoded.md. Private: free to change in
 * any release. */
#ifndef FASTIO_RECODED_H
#define FASTIO_RECODED_H

#include "fastio_image.h"

/* Recodes a JPEG that fastio_jpeg_index has passed. `*used` is 0 for one that cannot be recoded
 * with the same pixels, or not within `capacity`. The same on every platform. */
FASTIO_API int32_t fastio_recode(const uint8_t *jpeg, size_t size, int32_t max_scans, uint8_t *out,
                                 size_t capacity, size_t *used, fastio_error *error);

/* Checks the header of a recoded image against the size stated for it. */
FASTIO_API int32_t fastio_recoded_check(const fastio_image *image, fastio_error *error);

/* Makes a sequential JPEG with the same coefficients and metadata, and sets `*needed` to its size.
 * If that is over `capacity`, `out` means nothing. */
FASTIO_API int32_t fastio_recoded_restore(const fastio_image *image, uint8_t *out, size_t capacity,
                                          size_t *needed, fastio_error *error);

#endif
