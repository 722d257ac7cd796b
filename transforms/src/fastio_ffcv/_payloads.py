"""`memory_read`, for custom decoders. It imports numba, so it is imported on first use.

FFCV maps the file into memory, where a read error or a truncated file kills the process. Here each
payload is read when it is asked for.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numba
import numpy as np

from pyfastio import DataError
from pyfastio._ffcv import Container, compiled_pread

_pread = compiled_pread()
# The places of a state's last array.
_HANDLE, _FAULT, _POINTER = range(3)
_UNLISTED, _UNREADABLE = 1, 2


def _read(pointer: int, state: Any) -> np.ndarray:
    pointers, sizes, notes = state
    offset = np.int64(pointer)
    place = np.searchsorted(pointers, offset)
    fault = _UNLISTED
    if place < len(pointers) and pointers[place] == offset:
        data, count = np.empty(sizes[place], np.uint8), np.zeros(1, np.int64)
        status = _pread(notes[_HANDLE], data.ctypes.data, len(data), offset, count.ctypes.data, 0)
        if status == 0 and count[0] == len(data):
            return data
        fault = _UNREADABLE
    # Noted as well as raised, because a parallel loop may swallow an exception.
    notes[_FAULT], notes[_POINTER] = fault, offset
    raise OSError("memory_read failed")


memory_read = numba.njit(nogil=True)(_read)


@contextmanager
def storage_state(container: Container) -> Iterator[Any]:
    """What `memory_read` takes. Its failures come out of the block as a DataError."""
    with container.store.file._handle() as handle:
        notes = np.array([handle, 0, 0], np.int64)
        try:
            yield container.pointers, container.sizes, notes
        finally:
            _, fault, pointer = notes.tolist()
            if fault == _UNLISTED:
                raise DataError(f"memory_read: {container.store.name} has no payload at {pointer}")
            if fault:
                sample = container.owners[container.pointers.searchsorted(pointer)]
                raise DataError(
                    f"sample {sample} of {container.store.name}: cannot read the data: the file "
                    "is cut short or unreadable"
                )
