"""How many CPUs this process may use, and how many ranks it shares them with."""

import math
import os
import sys

from .._native import lib
from . import cgroups, numa
from .launchers import LocalRanks as LocalRanks
from .launchers import local_ranks as local_ranks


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
    shared = ranks.cpus or usable
    if ranks.cpus and sys.platform == "linux":
        shared = min(shared, math.ceil(cgroups.cpu_quota() or shared))
    share = min(usable, shared // ranks.count)
    if node is not None:
        share = min(share, numa.cpu_count(node) or share)
    return max(1, share)
