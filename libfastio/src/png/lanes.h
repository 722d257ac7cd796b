/* Operations on 16 unsigned bytes, so that one wavefront serves x86 and ARM. */
#ifndef FASTIO_PNG_LANES_H
#define FASTIO_PNG_LANES_H

#include "image/simd.h"

#if defined(FASTIO_HAS_AVX2)
#include <immintrin.h>

#define FASTIO_VECTORS FASTIO_AVX2
typedef __m128i lanes;
#define lanes_load(from) _mm_loadu_si128((const __m128i *)(from))
#define lanes_store(to, a) _mm_storeu_si128((__m128i *)(to), a)
#define lanes_all(value) _mm_set1_epi8((char)(value))
#define lanes_add _mm_add_epi8
#define lanes_excess _mm_subs_epu8 /* a - b, or 0 if that is negative */
#define lanes_min _mm_min_epu8
#define lanes_max _mm_max_epu8
#define lanes_and _mm_and_si128
#define lanes_equal _mm_cmpeq_epi8
#define lanes_choose(mask, yes, no) _mm_blendv_epi8(no, yes, mask)
#define lanes_zip_low _mm_unpacklo_epi8
#define lanes_zip_high _mm_unpackhi_epi8
/* Moves every byte to the next lane, and puts `first` in lane 0. */
#define lanes_push(a, first) _mm_alignr_epi8(a, lanes_all(first), 15)
/* Rounds down. */
#define lanes_mean(a, b)                                                                           \
    _mm_sub_epi8(_mm_avg_epu8(a, b), _mm_and_si128(_mm_xor_si128(a, b), lanes_all(1)))

#elif defined(FASTIO_HAS_NEON)
#include <arm_neon.h>

#define FASTIO_VECTORS
typedef uint8x16_t lanes;
#define lanes_load vld1q_u8
#define lanes_store vst1q_u8
#define lanes_all vdupq_n_u8
#define lanes_add vaddq_u8
#define lanes_excess vqsubq_u8
#define lanes_min vminq_u8
#define lanes_max vmaxq_u8
#define lanes_and vandq_u8
#define lanes_equal vceqq_u8
#define lanes_choose vbslq_u8
#define lanes_zip_low vzip1q_u8
#define lanes_zip_high vzip2q_u8
#define lanes_push(a, first) vextq_u8(lanes_all(first), a, 15)
#define lanes_mean vhaddq_u8
#endif

#endif
