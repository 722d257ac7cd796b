"""How many CPUs this process may use, and how many ranks it shares them with."""

import math
import os
import re
import sys
from dataclasses import dataclass

from .._native import lib
from . import cgroups, numa


@dataclass(frozen=True)
class LocalRanks:
    """This process's place among the job's processes on this machine."""

    rank: int = 0
    count: int = 1
    # The CPUs of all the ranks together, where each one's affinity may be only its own share.
    cpus: int | None = None


def usable_cpus() -> int:
    """The CPUs that affinity and any container's quota leave to this process."""
    if sys.platform == "win32":
        return int(lib.fastio_windows_usable_cpus())
    if sys.platform != "linux":
        return os.cpu_count() or 1
    # Not 0, which would ask about a thread that may be bound.
    allowed = len(os.sched_getaffinity(os.getpid()))
    return min(allowed, math.ceil(cgroups.cpu_quota() or allowed))


def default_threads(node: int | None = None) -> int:
    """This rank's share of the usable CPUs, and no more than `node` has, if it is bound to one."""
    usable, ranks = usable_cpus(), local_ranks()
    share = min(usable, (ranks.cpus or usable) // ranks.count)
    if node is not None:
        share = min(share, numa.cpu_count(node) or share)
    return max(1, share)


def local_ranks() -> LocalRanks:
    """What torchrun, Open MPI or SLURM's srun says. The innermost launcher counts."""
    launchers = [
        (_variable("LOCAL_RANK"), _variable("LOCAL_WORLD_SIZE"), None),
        (_variable("OMPI_COMM_WORLD_LOCAL_RANK"), _variable("OMPI_COMM_WORLD_LOCAL_SIZE"), None),
        (_variable("SLURM_LOCALID"), _slurm_tasks_here(), _variable("SLURM_CPUS_ON_NODE")),
    ]
    for rank, count, cpus in launchers:
        if count:
            return LocalRanks((rank or 0) % count, count, cpus)
    return LocalRanks()


def _slurm_tasks_here() -> int | None:
    # The job's own variable is also set in a batch script that runs only one process.
    listing = os.environ.get("SLURM_STEP_TASKS_PER_NODE", "")
    machine = _variable("SLURM_NODEID") or 0
    for tasks, repeats in re.findall(r"(\d+)(?:\(x(\d+)\))?", listing):  # as in "4(x2),3"
        machine -= int(repeats or 1)
        if machine < 0:
            return int(tasks)
    return None


def _variable(name: str) -> int | None:
    text = os.environ.get(name, "").strip()
    return int(text) if text.isdecimal() else None
