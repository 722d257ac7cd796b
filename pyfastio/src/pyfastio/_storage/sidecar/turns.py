"""Taking turns at building a sidecar.

The lock only saves work. Two processes that build the same sidecar at once both get it right.
"""

import contextlib
from collections.abc import Iterator, Sequence

from ..._base.errors import FastioError
from ..._system.locks import locked
from .places import make_folder_of, remove

_SHORTEST_WAIT, _LONGEST_WAIT = 10.0, 600.0
_SLOWEST_BUILD = 2e6  # In bytes of data a second.


def patience_for(size: int) -> float:
    """How many seconds to wait for another process that is reading a file of `size` bytes."""
    return min(_SHORTEST_WAIT + size / _SLOWEST_BUILD, _LONGEST_WAIT)


@contextlib.contextmanager
def turn(locks: Sequence[str], patience: float) -> Iterator[bool]:
    """Hold the first of the `locks` that can be created, if any can.

    Gives False if another process still holds it after `patience` seconds.
    """
    held, free, taken = contextlib.ExitStack(), True, None
    for lock in locks:
        try:
            make_folder_of(lock)
            held.enter_context(locked(lock, patience, "another process holds it"))
            taken = lock
        except FastioError:
            free = False
        except OSError:
            continue
        break
    try:
        with held:
            yield free
    finally:
        if taken:  # Only now, because Windows cannot remove a file that is open.
            remove(taken)
