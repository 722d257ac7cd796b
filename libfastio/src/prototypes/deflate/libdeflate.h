/* What libfastio and its tests call in libdeflate.so.0. */
#ifndef FASTIO_PROTOTYPES_LIBDEFLATE_H
#define FASTIO_PROTOTYPES_LIBDEFLATE_H

#include <stddef.h>
#include <stdint.h>

/* Only the real header knows the version. */
#define LIBDEFLATE_VERSION_STRING "the system's libdeflate.so.0"

enum { LIBDEFLATE_SUCCESS = 0 };

uint32_t libdeflate_crc32(uint32_t so_far, const void *data, size_t size);

struct libdeflate_decompressor *libdeflate_alloc_decompressor(void);
int libdeflate_zlib_decompress(struct libdeflate_decompressor *inflater, const void *stream,
                               size_t size, void *dest, size_t room, size_t *written);
void libdeflate_free_decompressor(struct libdeflate_decompressor *inflater);

struct libdeflate_compressor *libdeflate_alloc_compressor(int level);
size_t libdeflate_zlib_compress(struct libdeflate_compressor *deflater, const void *data,
                                size_t size, void *dest, size_t room);
void libdeflate_free_compressor(struct libdeflate_compressor *deflater);

#endif
