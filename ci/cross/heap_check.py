"""Imported by every Python that the suite runs under Wine, and also a plugin of pytest.

With WINEDEBUG=warn+heap, Wine marks the end of each block and fills those that are freed. This
module makes it look at those marks. Python, its extensions and libfastio all share this heap.
"""

import atexit
import ctypes
import importlib
import os
import sys
import time

assert sys.platform == "win32"

FLAGS_OFFSET = 0x70  # Windows keeps a heap's flags there, and so does Wine.
VALIDATE_ON_FREE = 0x10000000
PATIENCE_SECONDS = 1.0
SHARE_OF_TIME = 0.05
WORKER = "pyfastio._engine.processes.worker"

_kernel = ctypes.WinDLL("kernel32")
_kernel.GetProcessHeap.restype = ctypes.c_void_p
_heap = _kernel.GetProcessHeap()
ctypes.c_uint32.from_address(_heap + FLAGS_OFFSET).value |= VALIDATE_ON_FREE
_next_walk = 0.0


@atexit.register
def exit_if_damaged() -> None:
    """A block that another thread is freeing looks overwritten, so the damage must last."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not _kernel.HeapValidate(ctypes.c_void_p(_heap), 0, None):
        if time.monotonic() > deadline:
            with open(os.environ["FASTIO_HEAP_REPORT"], "a", encoding="utf-8") as report:
                print("The heap is damaged in", sys.orig_argv, file=report)
            os._exit(1)  # xdist then names the last test.
        time.sleep(PATIENCE_SECONDS / 10)


def walk_when_due() -> None:
    """A walk over the heap can take longer than a test or a batch, so quick ones share one."""
    global _next_walk
    if (start := time.monotonic()) >= _next_walk:
        exit_if_damaged()
        _next_walk = start + (time.monotonic() - start) / SHARE_OF_TIME


def pytest_runtest_logfinish() -> None:
    walk_when_due()


def walk_before_replies() -> None:
    """A loader's worker is ended by a kill, so it never gets the walk at exit."""
    names = vars(importlib.import_module(WORKER))
    send = names["send"]

    def walk_and_send(*arguments: object) -> None:
        walk_when_due()
        send(*arguments)

    names["send"] = walk_and_send


if any(f"from {WORKER} import main" in word for word in sys.orig_argv):
    walk_before_replies()
