/* Counters, and bits that publish other memory to other threads and processes. MSVC has no
 * stdatomic.h. */
#ifndef FASTIO_ATOMIC_H
#define FASTIO_ATOMIC_H

#include <stdint.h>

#if defined(_MSC_VER) && !defined(__clang__)
#include <intrin.h>

/* Returns the earlier value. */
static inline uint64_t fastio__add(uint64_t *counter, uint64_t amount) {
    return (uint64_t)_InterlockedExchangeAdd64((volatile __int64 *)counter, (__int64)amount);
}

static inline void fastio__publish_bits(uint64_t *word, uint64_t bits) {
    _InterlockedOr64((volatile __int64 *)word, (__int64)bits);
}

/* Sets a word that is still zero, and returns whether it was. */
static inline int fastio__publish_first(uint64_t *word, uint64_t bits) {
    return !_InterlockedCompareExchange64((volatile __int64 *)word, (__int64)bits, 0);
}

static inline uint64_t fastio__published_bits(uint64_t *word) {
#ifdef _M_X64
    return *(volatile uint64_t *)word; /* an acquiring load there */
#else
    return (uint64_t)_InterlockedOr64((volatile __int64 *)word, 0);
#endif
}
#else
static inline uint64_t fastio__add(uint64_t *counter, uint64_t amount) {
    return __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED);
}

static inline void fastio__publish_bits(uint64_t *word, uint64_t bits) {
    __atomic_fetch_or(word, bits, __ATOMIC_RELEASE);
}

static inline int fastio__publish_first(uint64_t *word, uint64_t bits) {
    uint64_t zero = 0;
    return __atomic_compare_exchange_n(word, &zero, bits, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

static inline uint64_t fastio__published_bits(uint64_t *word) {
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}
#endif

#endif
