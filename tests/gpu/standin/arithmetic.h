/* PTX's types, and the operations on them that C lacks. */
#pragma once

#include <stdint.h>
#include <string.h>
#include <tgmath.h>

typedef uint8_t u8, b8;
typedef uint16_t u16, b16;
typedef uint32_t u32, b32;
typedef uint64_t u64, b64;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;
typedef unsigned __int128 u128;
typedef __int128 s128;
typedef _Float16 f16;
typedef float f32;
typedef double f64;
typedef _Bool pred;

/* read_T takes a value from a register's bits, and bits_of_T gives the bits for a value. Signed
 * values are extended, because a load or a conversion may fill a register wider than its type. */
#define INTEGER(T)                                     \
    static inline T read_##T(u64 bits) { return bits; } \
    static inline u64 bits_of_##T(T value) { return value; }
#define REAL(T, B)                                                                         \
    static inline T read_##T(u64 bits) { return (union { B bits; T value; }){bits}.value; } \
    static inline u64 bits_of_##T(T value) { return (union { T value; B bits; }){value}.bits; }

INTEGER(b8) INTEGER(b16) INTEGER(b32) INTEGER(b64)
INTEGER(u8) INTEGER(u16) INTEGER(u32) INTEGER(u64)
INTEGER(s8) INTEGER(s16) INTEGER(s32) INTEGER(s64)
REAL(f16, u16) REAL(f32, u32) REAL(f64, u64)

static inline pred read_pred(u64 bits) { return bits != 0; }
static inline u64 bits_of_pred(u64 value) { return value != 0; }

static inline u64 bits_of_bf16(f32 value) {
    u64 bits = bits_of_f32(value);
    return isnan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/* In C, converting NaN or a value out of range is undefined. */
static inline s128 whole(f64 value) {
    if (fabs(value) < 0x1p63) return (s64)value;
    return isnan(value) ? 0 : (s128)fmax(-0x1p65, fmin(value, 0x1p65));
}

static inline s128 clamped(s128 value, s128 low, s128 high) {
    return value < low ? low : value > high ? high : value;
}

static inline u64 joined(u32 low, u32 high) { return (u64)high << 32 | low; }

static inline int leading_zeros(u64 value) { return value ? __builtin_clzll(value) : 64; }

static inline u64 low_bits(u8 count) { return count < 64 ? (1ull << count) - 1 : ~0ull; }

static inline u64 unsigned_field(u64 value, u8 start, u8 length) {
    return start < 64 ? value >> start & low_bits(length) : 0;
}

static inline s64 signed_field(s64 value, u8 start, u8 length) {
    int unused = length < 64 ? 64 - length : 0;
    return length ? (s64)((u64)(value >> (start < 64 ? start : 63)) << unused) >> unused : 0;
}

static inline u64 with_field(u64 field, u64 value, u8 start, u8 length) {
    if (start >= 64) return value;
    u64 mask = low_bits(length) << start;
    return (value & ~mask) | (field << start & mask);
}

/* Each digit of `selectors` picks a byte, or with its top bit set, eight copies of its sign. */
static inline u32 permuted(u64 bytes, u32 selectors) {
    u32 result = 0;
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        u32 digit = selectors >> 4 * i;
        s8 byte = bytes >> 8 * (digit & 7);
        result |= (u32)(u8)(digit & 8 ? byte >> 7 : byte) << 8 * i;
    }
    return result;
}
