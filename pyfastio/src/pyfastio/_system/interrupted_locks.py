"""Keeping Ctrl-C from leaving a lock held.

In Python 3.14 a signal's handler can raise after `with` has taken a lock and before it guards it.
"""

import _thread
import queue
import threading
from contextlib import suppress


def release_if_held(lock: "threading.RLock") -> None:
    """For a caller that knows that this thread is inside no block of the lock."""
    with suppress(RuntimeError):  # This thread does not hold it.
        lock.release()


def start_thread(thread: threading.Thread) -> None:
    """Call `thread.start` away from the main thread, which is the one that runs handlers.

    That method takes a lock without which no thread of the process can start or end.
    """
    if threading.current_thread() is not threading.main_thread():
        thread.start()
        return
    outcome: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()

    def start() -> None:
        try:
            thread.start()
            outcome.put(None)
        except BaseException as error:
            outcome.put(error)

    _thread.start_new_thread(start, ())
    if error := outcome.get():
        try:
            raise error
        finally:
            del error  # or the traceback would keep the loader alive in a cycle
