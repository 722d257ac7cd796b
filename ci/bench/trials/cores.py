"""Holding a trial to some of the machine's cores."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def pin(count: int) -> None:
    """Holds every thread, present and future, to one logical CPU on each of `count` cores."""
    by_core = {_core_of(cpu): cpu for cpu in sorted(os.sched_getaffinity(0))}
    # The first cores take most of the interrupts.
    chosen = list(by_core.values())[-count:]
    for thread in os.listdir("/proc/self/task"):
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), chosen)


def keep_to_one_core() -> None:
    """The rest are left to the server."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])


@contextmanager
def off_the_loaders_core() -> Iterator[None]:
    """Threads and programs that start meanwhile stay off the last core, as a real server would."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores - {max(cores)} or cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def _core_of(cpu: int) -> str:
    siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
    return siblings.read_text().strip() if siblings.exists() else str(cpu)
