#include "container.h"

#include <string.h>
#include <webp/decode.h>

#include "image/exif.h"

enum { RIFF_HEADER = 12, CHUNK_HEADER = 8, EXTENSION_SIZE = 10, EXIF_PREFIX = 6 };

/* The flags of the VP8X chunk that a still picture may have. */
enum { HAS_XMP = 0x04, HAS_EXIF = 0x08, HAS_ALPHA = 0x10, HAS_PROFILE = 0x20 };

typedef struct riff_chunk {
    const uint8_t *start, *body, *end; /* The end is after any padding. */
    size_t size;
} riff_chunk;

static size_t little_endian(const uint8_t *at) {
    return (size_t)at[0] | (size_t)at[1] << 8 | (size_t)at[2] << 16 | (size_t)at[3] << 24;
}

static int read_chunk(const uint8_t *at, const uint8_t *end, riff_chunk *chunk) {
    if (end - at < CHUNK_HEADER) return 0;
    const size_t size = little_endian(at + 4), room = (size_t)(end - at) - CHUNK_HEADER;
    if (size > room || size + size % 2 > room) return 0;
    *chunk = (riff_chunk){at, at + CHUNK_HEADER, at + CHUNK_HEADER + size + size % 2, size};
    return 1;
}

static int is_named(const riff_chunk *chunk, const char *name) {
    return !memcmp(chunk->start, name, 4);
}

static int is_picture(const riff_chunk *chunk) {
    return is_named(chunk, "VP8 ") || is_named(chunk, "VP8L");
}

static int take_frame(const riff_chunk *first, const riff_chunk *picture, fastio__webp *webp) {
    WebPBitstreamFeatures features;
    const size_t size = (size_t)(picture->end - picture->start);
    if (webp->frame || WebPGetFeatures(picture->start, size, &features) != VP8_STATUS_OK) return 0;
    webp->height = features.height;
    webp->width = features.width;
    webp->lossy = is_named(picture, "VP8 ");
    webp->frame = first->start;
    webp->frame_size = (size_t)(picture->end - first->start);
    return 1;
}

static int take_exif(const riff_chunk *chunk, fastio__webp *webp) {
    if (webp->orientation) return 0;
    const int prefixed = chunk->size >= EXIF_PREFIX && !memcmp(chunk->body, "Exif\0", EXIF_PREFIX);
    const size_t skip = prefixed ? EXIF_PREFIX : 0;
    webp->orientation = fastio__exif_plain_orientation(chunk->body + skip, chunk->size - skip);
    return webp->orientation;
}

/* Moves `chunk` on if the next one belongs with it. */
static int take(riff_chunk *chunk, const uint8_t *end, int flags, fastio__webp *webp) {
    const riff_chunk first = *chunk;
    if (is_named(chunk, "ALPH"))
        return flags & HAS_ALPHA && read_chunk(first.end, end, chunk) && is_named(chunk, "VP8 ") &&
               take_frame(&first, chunk, webp);
    if (is_picture(chunk)) return take_frame(chunk, chunk, webp);
    if (is_named(chunk, "EXIF")) return flags & HAS_EXIF && take_exif(chunk, webp);
    return !is_named(chunk, "VP8X") && !is_named(chunk, "ANIM") && !is_named(chunk, "ANMF");
}

/* A file starts with its picture, and then has no flags, or else with a VP8X chunk. */
static int take_all(riff_chunk chunk, const uint8_t *end, fastio__webp *webp) {
    const int extended = is_named(&chunk, "VP8X") && chunk.size == EXTENSION_SIZE;
    const int flags = extended ? chunk.body[0] : 0;
    if (flags & ~(HAS_XMP | HAS_EXIF | HAS_ALPHA | HAS_PROFILE)) return 0;
    if (!extended && !(is_picture(&chunk) && take_frame(&chunk, &chunk, webp))) return 0;
    while (chunk.end < end)
        if (!read_chunk(chunk.end, end, &chunk) || !take(&chunk, end, flags, webp)) return 0;
    return webp->frame != NULL;
}

int fastio__webp_parse(const uint8_t *data, size_t size, fastio__webp *webp) {
    if (size < RIFF_HEADER || memcmp(data, "RIFF", 4) || memcmp(data + 8, "WEBP", 4)) return 0;
    riff_chunk riff, first;
    if (!read_chunk(data, data + size, &riff) || riff.size % 2) return 0;
    if (!read_chunk(data + RIFF_HEADER, riff.end, &first)) return 0;
    *webp = (fastio__webp){0};
    if (!take_all(first, riff.end, webp)) return 0;
    /* This compares the picture's size with the canvas's, and is how Pillow asks about alpha. */
    WebPBitstreamFeatures features;
    if (WebPGetFeatures(data, size, &features) != VP8_STATUS_OK) return 0;
    webp->has_alpha = features.has_alpha;
    if (!webp->orientation) webp->orientation = 1;
    return features.height == webp->height && features.width == webp->width;
}
