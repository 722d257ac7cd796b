/* The orientation in EXIF data, read as Pillow reads it. */
#ifndef FASTIO_EXIF_H
#define FASTIO_EXIF_H

#include <stddef.h>
#include <stdint.h>

/* A megabyte, if they are full. */
#define FASTIO_MAX_EXIF_PIECES 16

/* A JPEG's EXIF data may go on over several segments. Start with all zeros. */
typedef struct fastio__exif {
    int count;
    struct {
        const uint8_t *data;
        size_t size;
    } pieces[FASTIO_MAX_EXIF_PIECES];
    size_t size; /* of them all */
    int big_endian;
} fastio__exif;

/* Takes the body of an APP1 segment, if it is EXIF data. */
void fastio__exif_add(fastio__exif *exif, const uint8_t *body, size_t size);

/* From 1 to 8. Metadata that makes no sense gives 1, which leaves the image as it is stored. */
int32_t fastio__exif_orientation(const fastio__exif *exif);

/* The same for data in one piece, from its TIFF header on. The result is 0 if the data is unusual
 * in a way for which Pillow might give another answer, or a warning. */
int32_t fastio__exif_plain_orientation(const uint8_t *data, size_t size);

#endif
