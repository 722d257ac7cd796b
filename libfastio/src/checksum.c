#define XXH_INLINE_ALL
#include <xxhash.h>

#include "error.h"
#include "fastio_io.h"

#if defined(XXH_VERSION_NUMBER) && XXH_VERSION_NUMBER < 800
#error "xxHash 0.8 or later is needed: earlier versions give other checksums"
#endif

#ifdef FASTIO_CHECKSUM_AVX2
#include "checksum_avx2.h"

/* Both answers are a read of what the system has already found out; CPUID itself is slow. */
#ifdef _WIN32
#include "win/win32.h"
#define HAS_AVX2() IsProcessorFeaturePresent(40 /* PF_AVX2_INSTRUCTIONS_AVAILABLE */)
#else
#define HAS_AVX2() __builtin_cpu_supports("avx2")
#endif

/* XXH3 uses no vectors up to this size. */
enum { SHORT_INPUT = 240 };
#endif

uint64_t fastio_checksum(const void *data, size_t size, uint64_t seed) {
#ifdef FASTIO_CHECKSUM_AVX2
    if (size > SHORT_INPUT && HAS_AVX2()) return fastio__checksum_avx2(data, size, seed);
#endif
    return XXH3_64bits_withSeed(data, size, seed);
}

void fastio_checksum_blocks(const void *data, size_t size, size_t block_size, size_t stride,
                            uint64_t first_seed, uint64_t *checksums) {
    if (stride == 0) return;
    size_t count = size / stride + (size % stride != 0);
    for (size_t i = 0; i < count; i++) {
        size_t left = size - i * stride;
        checksums[i] = fastio_checksum((const char *)data + i * stride,
                                       left < block_size ? left : block_size, first_seed + i);
    }
}

int32_t fastio_check_ranges(const fastio_range *ranges, const uint64_t *checksums, size_t count,
                            fastio_error *error) {
    return fastio_check_seeded(ranges, checksums, NULL, count, error);
}

int32_t fastio_check_seeded(const fastio_range *ranges, const uint64_t *checksums,
                            const uint64_t *seeds, size_t count, fastio_error *error) {
    if (count && (!ranges || !checksums)) return fastio__fail_null(error);
    for (size_t i = 0; i < count; i++) {
        uint64_t seed = seeds ? seeds[i] : 0;
        if (fastio_checksum(ranges[i].dest, (size_t)ranges[i].size, seed) != checksums[i]) {
            int32_t status = fastio__fail(error, FASTIO_ERROR_CORRUPT,
                                          "its data is damaged (the checksum does not match)");
            return fastio__fail_at(error, status, i);
        }
    }
    return FASTIO_OK;
}
