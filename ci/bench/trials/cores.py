"""Holding a trial to some of the machine's cores."""

import os
from contextlib import suppress
from pathlib import Path


def pin(count: int) -> None:
    """Holds every thread, present and future, to one logical CPU on each of `count` cores."""
    by_core = {_core_of(cpu): cpu for cpu in sorted(os.sched_getaffinity(0))}
    # The first cores take most of the interrupts.
    chosen = list(by_core.values())[-count:]
    for thread in os.listdir("/proc/self/task"):
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), chosen)


def _core_of(cpu: int) -> str:
    siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
    return siblings.read_text().strip() if siblings.exists() else str(cpu)
