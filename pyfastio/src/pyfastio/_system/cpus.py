"""How many CPUs this process may use, and how many ranks it shares them with."""

import math

from . import numa
from .launchers import LocalRanks as LocalRanks
from .launchers import local_ranks as local_ranks
from .platform import cpu_quota
from .platform import usable_cpus as usable_cpus


def default_threads(node: int | None = None) -> int:
    """This rank's share of the usable CPUs, and no more than `node` has, if it is bound to one."""
    usable, ranks = usable_cpus(), local_ranks()
    shared = ranks.cpus or usable
    if ranks.cpus:
        shared = min(shared, math.ceil(cpu_quota() or shared))
    share = min(usable, shared // ranks.count)
    if node is not None:
        share = min(share, numa.cpu_count(node) or share)
    return max(1, share)
