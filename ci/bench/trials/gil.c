/* Samples how much of a process's CPU time is spent holding the GIL. A signal interrupts whichever
 * thread is using CPU time, and the handler asks Python whether that thread holds the GIL. */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum { PERIOD_MICROSECONDS = 251 };

atomic_llong gil_samples, sampled_nanoseconds, gil_nanoseconds;

static int (*holds_gil)(void);
/* The other models of thread-local storage may allocate, which a signal handler must not. */
static _Thread_local long long last_sample __attribute__((tls_model("initial-exec")));

/* The signals that fall within one long system call arrive as one. So a sample stands for all of
 * its thread's CPU time since the sample before it. */
static void take_sample(int signal) {
    (void)signal;
    int saved = errno;
    struct timespec clock;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &clock);
    long long now = clock.tv_sec * 1000000000LL + clock.tv_nsec;
    if (last_sample) {
        gil_samples++;
        sampled_nanoseconds += now - last_sample;
        if (holds_gil()) gil_nanoseconds += now - last_sample;
    }
    last_sample = now;
    errno = saved;
}

/* This clock keeps to the period, but needs the right to profile the kernel. It covers the calling
 * thread and those that it starts later, and its signal is always SIGTRAP. */
static bool start_task_clock(void) {
#ifdef PERF_ATTR_SIZE_VER7
    struct perf_event_attr event = {
        .size = sizeof event,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = 1000 * PERIOD_MICROSECONDS,
        .inherit = 1,
        .inherit_thread = 1,
        .remove_on_exec = 1,
        .sigtrap = 1,
    };
    return syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC) >= 0;
#else
    return false;
#endif
}

/* Anyone may use this timer, but it fires only at the scheduler's ticks. */
static bool start_profiling_timer(void) {
    struct timeval period = {0, PERIOD_MICROSECONDS};
    return setitimer(ITIMER_PROF, &(struct itimerval){period, period}, NULL) == 0;
}

bool start_sampling(int (*question)(void), bool ticks_only) {
    holds_gil = question;
    struct sigaction action = {.sa_handler = take_sample, .sa_flags = SA_RESTART};
    if (sigaction(SIGPROF, &action, NULL) || sigaction(SIGTRAP, &action, NULL)) return false;
    return (!ticks_only && start_task_clock()) || start_profiling_timer();
}
