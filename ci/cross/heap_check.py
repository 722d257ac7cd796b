"""Imported by every Python that the suite runs under Wine, and also a plugin of pytest.

With WINEDEBUG=warn+heap, Wine marks the end of each block and fills those that are freed. This
module makes it look at those marks. Python, its extensions and libfastio all share this heap.
"""

import atexit
import ctypes
import os
import sys

assert sys.platform == "win32"

FLAGS_OFFSET = 0x70  # Windows keeps a heap's flags there, and so does Wine.
VALIDATE_ON_FREE = 0x10000000
DAMAGED = 70

_kernel = ctypes.WinDLL("kernel32")
_kernel.GetProcessHeap.restype = ctypes.c_void_p
_heap = _kernel.GetProcessHeap()
ctypes.c_uint32.from_address(_heap + FLAGS_OFFSET).value |= VALIDATE_ON_FREE


@atexit.register
def exit_if_damaged() -> None:
    """Wine has then printed what it found, and xdist will name the test that was running."""
    if not _kernel.HeapValidate(ctypes.c_void_p(_heap), 0, None):
        os._exit(DAMAGED)


def pytest_runtest_logfinish() -> None:
    exit_if_damaged()
