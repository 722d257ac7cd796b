/* Each 16-bit lane is a block, so nothing is transposed until the samples are stored. */
#include "strips.h"

#ifdef FASTIO_HAS_NEON
#include <string.h>

#include "jpeg/idct_neon.h"
#include "pairs.h"

/* Sets each pair's byte of codes, and returns the sum of the widths. */
FASTIO_INLINE uint32_t read_codes(const uint8_t *list, fastio__group_header header,
                                  uint8_t codes[32]) {
    static const uint8_t fours[16] = {0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7};
    const uint8x16_t nibble = vdupq_n_u8(15), packed = vld1q_u8(list + header.full);
    const uint8x16_t widened = vld1q_u8(fastio__brief_codes);
    const uint8x16_t even = vqtbl1q_u8(widened, vandq_u8(packed, nibble));
    const uint8x16_t odd = vqtbl1q_u8(widened, vshrq_n_u8(packed, 4));
    uint8x16x2_t listed = vzipq_u8(even, odd);
    for (int i = 0; i < 2; i++) {
        const uint8x16_t four = vaddq_u8(vld1q_u8(fours), vdupq_n_u8((uint8_t)(8 * i)));
        const uint8x16_t is_full = vcltq_u8(four, vdupq_n_u8((uint8_t)header.full));
        const uint8x16_t is_listed =
            vcltq_u8(four, vdupq_n_u8((uint8_t)(header.full + header.brief)));
        listed.val[i] = vbslq_u8(is_full, vld1q_u8(list + 16 * i), listed.val[i]);
        listed.val[i] = vandq_u8(listed.val[i], is_listed);
    }
    const uint8x16_t widths = vld1q_u8(fastio__code_widths);
    uint8x16_t sizes = vdupq_n_u8(0);
    for (int i = 0; i < 2; i++) {
        const uint8x16_t pairs = vqtbl2q_u8(listed, vld1q_u8(fastio__pair_ranks + 16 * i));
        vst1q_u8(codes + 16 * i, pairs);
        sizes = vaddq_u8(sizes, vaddq_u8(vqtbl1q_u8(widths, vandq_u8(pairs, nibble)),
                                         vqtbl1q_u8(widths, vshrq_n_u8(pairs, 4))));
    }
    return vaddlvq_u8(sizes);
}

FASTIO_INLINE int16x8_t repeat_pair(const int16_t pair[2]) {
    int32_t both;
    memcpy(&both, pair, sizeof both);
    return vreinterpretq_s16_s32(vdupq_n_s32(both));
}

/* Unpacks the pair at `*values` into a vector for each of its slots, and moves past it. */
FASTIO_INLINE int16x8x2_t unpack(const uint8_t **values, size_t codes) {
    const fastio__pair_lanes *lanes = &fastio__pair_lanes_of[codes];
    const fastio__pair_slots *slots = &fastio__pair_slots_of[codes];
    const uint8_t *const from[2] = {*values, *values + slots->size - 16};
    *values += slots->size;
    /* The product below is doubled. */
    const int16x8_t scale = vshrq_n_s16(repeat_pair(slots->scale), 1);
    int16x8_t rows[2];
    for (int i = 0; i < 2; i++) {
        const uint8x16_t bytes = vqtbl1q_u8(vld1q_u8(from[i]), vld1q_u8(lanes->bytes + 16 * i));
        const uint16x8_t raised =
            vmulq_u16(vreinterpretq_u16_u8(bytes), vld1q_u16(lanes->raise + 8 * i));
        rows[i] = vmulq_s16(vqdmulhq_s16(vreinterpretq_s16_u16(raised), scale),
                            repeat_pair(slots->sign));
    }
    return vuzpq_s16(rows[0], rows[1]);
}

FASTIO_INLINE int16x8_t wrapping_product(int16x8_t values, uint16x8_t offset, int16_t factor) {
    const uint16x8_t sums = vaddq_u16(vreinterpretq_u16_s16(values), offset);
    return vreinterpretq_s16_u16(vmulq_n_u16(sums, (uint16_t)factor));
}

FASTIO_INLINE void first_pass(const uint8_t *values, const uint8_t *codes, int16_t dc,
                              const int16_t *quantiser, int16x8_t rows[8][8]) {
    uint16x8_t offset = vdupq_n_u16((uint16_t)dc);
    for (int u = 0; u < 8; u++, codes += 4, quantiser += 8) {
        if (u > 0 && !fastio__load_u32(codes)) {
            for (int y = 0; y < 8; y++) rows[y][u] = vdupq_n_s16(0);
            continue;
        }
        int16x8_t column[8];
        for (int slot = 0; slot < 8; slot += 2) {
            const int16x8x2_t pair = unpack(&values, codes[slot / 2]);
            for (int i = 0; i < 2; i++, offset = vdupq_n_u16(0))
                column[fastio__slot_place(slot + i) / 8] =
                    wrapping_product(pair.val[i], offset, quantiser[slot + i]);
        }
        int32x4_t low[8], high[8];
        transform(column, low, high);
        for (int y = 0; y < 8; y++)
            rows[y][u] = vrshrn_high_n_s32(vrshrn_n_s32(low[y], FASTIO_IDCT_FIRST_SHIFT), high[y],
                                           FASTIO_IDCT_FIRST_SHIFT);
    }
}

/* Transforms and stores one row of each block. */
FASTIO_INLINE void second_pass(const int16x8_t row[8], uint8_t *out, size_t stride) {
    int32x4_t low[8], high[8];
    int16x8_t samples[8];
    transform(row, low, high);
    for (int x = 0; x < 8; x++) samples[x] = vshrn_high_n_s32(vshrn_n_s32(low[x], 16), high[x], 16);
    transpose(samples);
    for (size_t block = 0; block < FASTIO_GROUP_BLOCKS; block += 2) {
        const int8x16_t centred =
            vqrshrn_high_n_s16(vqrshrn_n_s16(samples[block], FASTIO_IDCT_SECOND_SHIFT - 16),
                               samples[block + 1], FASTIO_IDCT_SECOND_SHIFT - 16);
        vst1q_u8(out + 8 * (block / FASTIO_GROUP_WIDTH * stride + block % FASTIO_GROUP_WIDTH),
                 veorq_u8(vreinterpretq_u8_s8(centred), vdupq_n_u8(128)));
    }
}

int fastio__strip_neon(fastio__strip strip) {
    for (; strip.count > 0; strip.count--, strip.out += 8 * FASTIO_GROUP_WIDTH) {
        const fastio__group_header header = fastio__group_header_at(strip.groups);
        uint8_t codes[32];
        const uint32_t widths = read_codes(strip.groups + FASTIO_GROUP_HEADER_BYTES, header, codes);
        if (!fastio__group_fits(header, widths, (size_t)(strip.end - strip.groups))) return 0;
        int16x8_t rows[8][8];
        first_pass(strip.groups + fastio__group_values(header), codes, header.dc, strip.quantiser,
                   rows);
        for (size_t y = 0; y < 8; y++)
            second_pass(rows[y], strip.out + y * strip.stride, strip.stride);
        strip.groups += header.size;
    }
    return 1;
}
#endif
