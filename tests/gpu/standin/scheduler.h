/* Running a grid. Each thread runs alone until it meets a barrier, which is as far out of step as
 * CUDA lets threads be. */
#pragma once

#include "access.h"

#define MOST_THREADS 1024
#define MOST_JUMPS 200000000

/* Any other place at which a thread stands is the line of a barrier. */
enum { FINISHED = -1, NOT_STARTED = 0 };

struct dim3 {
    u32 x, y, z;
};

/* kernel.py has the same two structures. */
struct launch {
    struct dim3 grid, block;
    struct space global, param, constant, shared, local;
};

struct report {
    const char *problem;
    u64 address;
    struct dim3 block, thread;
    u32 line;
};

struct thread {
    struct dim3 tid, ntid, ctaid, nctaid;
    struct space local;
    int barrier;
    u64 kept[KEPT_REGISTERS];
};

/* translation.py writes these two. */
static void start_block(const struct launch *launch);
static int resume(const struct launch *launch, struct thread *self);

static struct thread threads[MOST_THREADS], *running;

static u64 volume(struct dim3 shape) { return (u64)shape.x * shape.y * shape.z; }

static struct dim3 position(u64 index, struct dim3 shape) {
    return (struct dim3){index % shape.x, index / shape.x % shape.y, index / shape.x / shape.y};
}

/* The odd ones upwards, then the even ones downwards. Whichever way data flows between threads,
 * some reader then comes before its writer. */
static u64 whose_turn(u64 turn, u64 count) {
    return turn < count / 2 ? 2 * turn + 1 : 2 * (count - 1 - turn);
}

/* Runs every thread to its next barrier, and returns whether any is waiting there. */
__attribute__((no_sanitize_address)) static int run_phase(const struct launch *launch,
                                                          int backwards) {
    u64 count = volume(launch->block);
    int barrier = FINISHED;
    for (u64 turn = 0; turn < count; turn++) {
        running = &threads[whose_turn(backwards ? count - 1 - turn : turn, count)];
        if (running->barrier == FINISHED) continue;
        running->barrier = resume(launch, running);
        if (running->barrier == FINISHED) continue;
        if (barrier != FINISHED && barrier != running->barrier) {
            current_line = running->barrier;
            fail("threads that wait at different barriers");
        }
        barrier = running->barrier;
    }
    return barrier != FINISHED;
}

__attribute__((no_sanitize_address, noinline)) static void run_grid(const struct launch *launch) {
    u64 blocks = volume(launch->grid), count = volume(launch->block);
    for (u64 i = 0; i < count; i++) {
        threads[i].tid = position(i, launch->block);
        threads[i].ntid = launch->block;
        threads[i].nctaid = launch->grid;
        threads[i].local = launch->local;
        threads[i].local.base += i * launch->local.size;
    }
    for (u64 turn = 0; turn < blocks; turn++) {
        struct dim3 block = position(whose_turn(turn, blocks), launch->grid);
        for (u64 i = 0; i < count; i++) {
            threads[i].ctaid = block;
            threads[i].barrier = NOT_STARTED;
        }
        start_block(launch);
        while (run_phase(launch, turn % 2)) continue;
    }
}

/* Returns 0, or else fills in `report`. */
int run(const struct launch *launch, struct report *report) {
    bad_address = 0;
    if (setjmp(escape)) {
        *report = (struct report){problem, bad_address, running->ctaid, running->tid, current_line};
        return 1;
    }
    run_grid(launch);
    return 0;
}
