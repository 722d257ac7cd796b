"""The one budget of files that stay open between reads, for the whole process."""

import weakref

from .._system.file import File
from .._system.platform import open_file_limit

_MOST = 4096  # Even where the system has no limit.
_kept: "weakref.WeakSet[File]" = weakref.WeakSet()  # Whoever drops a file returns its share.


def allowance(files: int) -> int:
    """How many of its files a store may keep open: half of what is left, so that others get some.

    A lone file may go further, so that it outlives being deleted or replaced wherever it can.
    """
    if files == 1:
        return int(len(_kept) < open_file_limit() // 2)
    free = min(open_file_limit() // 4, _MOST) - len(_kept)
    return max(-(-free // 2), 0)


def keep_open(path: str) -> File:
    """Open a file that counts against the budget for as long as it is held."""
    _kept.add(file := File(path))
    return file
