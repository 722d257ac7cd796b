"""Mending a lock that Ctrl-C has left held.

In Python 3.14 a signal's handler can raise after `with` has taken a lock and before it guards it.
"""

import threading
from contextlib import suppress


def release_if_held(lock: "threading.RLock") -> None:
    """For a caller that knows that this thread is inside no block of the lock."""
    with suppress(RuntimeError):  # This thread does not hold it.
        lock.release()
