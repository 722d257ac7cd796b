/* Stands in for the compiler's header, so that the AVX-512 files become plain C by way of SIMDe. */
#ifndef FASTIO_EMULATED_IMMINTRIN_H
#define FASTIO_EMULATED_IMMINTRIN_H

#define SIMDE_NO_NATIVE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <simde/x86/f16c.h>

#include "image/simd.h"

/* With these, the compiler could turn the plain C back into instructions that the CPU lacks. */
#undef FASTIO_AVX2
#undef FASTIO_AVX512
#define FASTIO_AVX2
#define FASTIO_AVX512

/* The rest is what SIMDe 0.7.4 lacks or misnames, element by element. */
#include <stdlib.h>

typedef union lanes {
    __m512i whole;
    __m512 floats;
    __m256i halves[2];
    __m128i quarters[4];
    __m256 float_halves[2];
    uint8_t u8[64];
    int16_t i16[32];
    uint16_t u16[32];
    int32_t i32[16];
    float f32[16];
} lanes;

/* Defines a function whose result has `value` as its element `i` of type `field`. */
#define EMULATE(name, parameters, field, value)                                                    \
    static inline lanes emulated_##name parameters {                                               \
        lanes result = {.u8 = {0}};                                                                \
        for (size_t i = 0; i < sizeof result / sizeof *result.field; i++) result.field[i] = value; \
        return result;                                                                             \
    }
#define LANES(vector) ((lanes){.whole = (vector)})

EMULATE(srai_epi32, (lanes a, int shift), i32, a.i32[i] >> shift)
#undef _mm512_srai_epi32
#define _mm512_srai_epi32(a, shift) emulated_srai_epi32(LANES(a), shift).whole

EMULATE(srai_epi16, (lanes a, int shift), i16, (int16_t)(a.i16[i] >> shift))
#undef _mm512_mask_srai_epi16
#define _mm512_mask_srai_epi16(rest, mask, a, shift)                                               \
    _mm512_mask_mov_epi16(rest, mask, emulated_srai_epi16(LANES(a), shift).whole)

EMULATE(mulhi_epu16, (lanes a, lanes b), u16, (uint16_t)((uint32_t)a.u16[i] * b.u16[i] >> 16))
#undef _mm512_mulhi_epu16
#define _mm512_mulhi_epu16(a, b) emulated_mulhi_epu16(LANES(a), LANES(b)).whole

#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16

EMULATE(shuffle_epi32, (lanes a, int order), i32, a.i32[i / 4 * 4 + (order >> i % 4 * 2 & 3)])
#undef _mm512_shuffle_epi32
#define _mm512_shuffle_epi32(a, order) emulated_shuffle_epi32(LANES(a), order).whole
#define _MM_PERM_BADC 0x4E

EMULATE(cvtepu8_epi32, (lanes a), i32, a.u8[i])
#undef _mm512_cvtepu8_epi32
#define _mm512_cvtepu8_epi32(a) emulated_cvtepu8_epi32((lanes){.quarters = {a}}).whole

EMULATE(cvtepi32_ps, (lanes a), f32, (float)a.i32[i])
#undef _mm512_cvtepi32_ps
#define _mm512_cvtepi32_ps(a) emulated_cvtepi32_ps(LANES(a)).floats

EMULATE(cvtps_ph, (lanes a), quarters,
        _mm256_cvtps_ph(a.float_halves[i % 2], _MM_FROUND_TO_NEAREST_INT))
#undef _mm512_cvtps_ph
#define _mm512_cvtps_ph(a, rounding) emulated_cvtps_ph((lanes){.floats = a}).halves[0]

/* As on the processor, bytes outside the mask are not touched. */
EMULATE(maskz_loadu_epi8, (uint64_t mask, const uint8_t *from), u8, mask >> i & 1 ? from[i] : 0)
#undef _mm512_maskz_loadu_epi8
#define _mm512_maskz_loadu_epi8(mask, from) emulated_maskz_loadu_epi8(mask, from).whole

static inline void emulated_mask_storeu_epi8(uint8_t *to, uint64_t mask, lanes a) {
    for (size_t i = 0; i < 64; i++)
        if (mask >> i & 1) to[i] = a.u8[i];
}
#undef _mm512_mask_storeu_epi8
#define _mm512_mask_storeu_epi8(to, mask, a) emulated_mask_storeu_epi8(to, mask, LANES(a))

#undef _mm512_stream_si512
#define _mm512_stream_si512(to, a) ((uintptr_t)(to) % 64 ? abort() : _mm512_storeu_si512(to, a))

#endif
