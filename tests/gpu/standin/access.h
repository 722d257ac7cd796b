/* A kernel's loads and stores, and how a bad one ends the launch. */
#pragma once

#include <setjmp.h>

#include "arithmetic.h"

#define JUNK_BITS 0xcdcdcdcdcdcdcdcdull

struct space {
    u64 base, size;
};

/* The stand-in runs one kernel at a time. */
static jmp_buf escape;
static const char *problem;
static u64 bad_address;
static volatile u32 current_line;

__attribute__((noreturn, cold)) static void fail(const char *what) {
    problem = what;
    longjmp(escape, 1);
}

__attribute__((noreturn, cold)) static void fail_at(const char *what, u64 address) {
    bad_address = address;
    fail(what);
}

/* ASan guards what lies inside a space, but would let a kernel use any of the host's memory. */
static inline void *checked(struct space space, u64 offset, u64 size) {
    if (offset >= space.size) fail_at("an access outside the device's memory", space.base + offset);
    if (offset % size) fail_at("a misaligned access", space.base + offset);
    return (void *)(space.base + offset);
}

static inline void *in_memory(struct space memory, u64 address, u64 size) {
    return checked(memory, address - memory.base, size);
}

static inline void *in_window(struct space window, u32 offset, u64 size) {
    return checked(window, offset, size);
}

static inline void fill(struct space window, u64 offset, u64 size) {
    memset((void *)(window.base + offset), (u8)JUNK_BITS, size);
}

/* ASan's checks call these. Its own versions would end the process, and with it the other tests. */
#define REPORT(name, what) \
    __attribute__((visibility("hidden"))) void name(void *address) { fail_at(what, (u64)address); }
#define REPORTS(size)                                            \
    REPORT(__asan_report_load##size, "ASan: a load out of bounds") \
    REPORT(__asan_report_store##size, "ASan: a store out of bounds")

REPORTS(1) REPORTS(2) REPORTS(4) REPORTS(8)
