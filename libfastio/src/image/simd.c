#include "simd.h"

#include "fastio_image.h"

#ifdef FASTIO_HAS_AVX2
#ifdef _MSC_VER
#include <intrin.h>
#else
#include <cpuid.h>
#endif
#include <immintrin.h>

enum { EAX, EBX, ECX, EDX };

static uint32_t cpu_register(int leaf, int which) {
    int registers[4];
#ifdef _MSC_VER
    __cpuidex(registers, leaf, 0);
#else
    __cpuid_count(leaf, 0, registers[EAX], registers[EBX], registers[ECX], registers[EDX]);
#endif
    return (uint32_t)registers[which];
}

#if defined(__GNUC__) || defined(__clang__)
__attribute__((target("xsave")))
#endif
static uint32_t saved_by_system(void) {
    return (uint32_t)_xgetbv(0);
}

static int has_all(uint32_t bits, uint32_t wanted) { return (bits & wanted) == wanted; }

static int has_avx2(void) {
    const uint32_t movbe_osxsave_avx_f16c = 1u << 22 | 1u << 27 | 1u << 28 | 1u << 29;
    const uint32_t bmi_avx2_bmi2 = 1u << 3 | 1u << 5 | 1u << 8, xmm_ymm = 1u << 1 | 1u << 2;
    return cpu_register(0, EAX) >= 7 && has_all(cpu_register(1, ECX), movbe_osxsave_avx_f16c) &&
           has_all(cpu_register(7, EBX), bmi_avx2_bmi2) && has_all(saved_by_system(), xmm_ymm);
}

/* The set of Ice Lake and Zen 4. Asking for VBMI also leaves out Skylake and Cascade Lake, which
 * lower their clocks for 512-bit code. */
static int has_avx512(void) {
#ifdef __APPLE__
    /* macOS saves the wide registers only once a thread has used them, so the answer would change
     * from thread to thread. */
    return 0;
#else
    const uint32_t f_dq_bw_vl = 1u << 16 | 1u << 17 | 1u << 30 | 1u << 31;
    const uint32_t vbmi_vnni = 1u << 1 | 1u << 11, masks_zmm = 1u << 5 | 1u << 6 | 1u << 7;
    return has_all(cpu_register(7, EBX), f_dq_bw_vl) && has_all(cpu_register(7, ECX), vbmi_vnni) &&
           has_all(saved_by_system(), masks_zmm);
#endif
}

int32_t fastio_simd_detect(void) {
    if (!has_avx2()) return FASTIO_SIMD_SCALAR;
    return has_avx512() ? FASTIO_SIMD_AVX512 : FASTIO_SIMD_AVX2;
}
#elif defined(FASTIO_HAS_NEON)
int32_t fastio_simd_detect(void) { return FASTIO_SIMD_NEON; }
#else
int32_t fastio_simd_detect(void) { return FASTIO_SIMD_SCALAR; }
#endif
