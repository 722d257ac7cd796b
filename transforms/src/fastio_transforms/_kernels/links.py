"""Compiling kernels as C functions, which libfastio calls from a chain.

Such a kernel makes one sheet: a whole HWC image, one channel of a CHW image, one mask, or a sound.
It takes `(source, out, sheet, settings, constants)`. All but the `Sheet` are flat arrays. The
settings are its row's, and the constants are the same for every row. `out` is never empty, and for
a kernel that works in place it is the source too.
"""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np

from pyfastio._ops import KERNEL_OUT_OF_MEMORY

from .cache import load_or_compile, renamed, unique_name
from .compile import helper

_numba: Any = numba
_BYTES = np.dtype(np.uint8)

# Each compiled copy of `_entry` has its own values of these. In a closure, they would keep numba
# from finding the copy in its cache.
_kernel: Any = None
_item_sizes = (1, 1, 1, 1)


class Sheet(NamedTuple):
    """For a sound, the height is its length and the width its channels or features."""

    height: int
    width: int
    out_height: int
    out_width: int
    plane: int


def _entry(source: Any, out: Any, settings: Any, constants: Any, sheet: Any, error: Any) -> int:
    """A `fastio_kernel`."""
    try:
        _kernel(
            _numba.carray(source, sheet[0] // _item_sizes[0]),
            _numba.carray(out, sheet[1] // _item_sizes[1]),
            Sheet(sheet[4], sheet[5], sheet[6], sheet[7], sheet[8]),
            _numba.carray(settings, sheet[2] // _item_sizes[2]),
            _numba.carray(constants, sheet[3] // _item_sizes[3]),
        )
    except Exception:  # numba cannot name a class here, and only allocations raise.
        return KERNEL_OUT_OF_MEMORY
    return 0


class ChainedKernel:
    """A kernel that is compiled and cached for each set of dtypes."""

    def __init__(self, function: Callable[..., None], as_bytes: bool) -> None:
        self._function, self._as_bytes = function, as_bytes
        self._compiled: dict[tuple[np.dtype[Any], ...], Any] = {}
        self._lock = threading.Lock()

    def address(self, *dtypes: np.dtype[Any]) -> int:
        """Where its code is, given the dtypes of the source, result, settings and constants."""
        if self._as_bytes:
            dtypes = _BYTES, _BYTES, dtypes[2], _BYTES
        if dtypes not in self._compiled:
            with self._lock:
                if dtypes not in self._compiled:
                    self._compiled[dtypes] = self._compile(dtypes)
        return int(self._compiled[dtypes].address)

    def _compile(self, dtypes: tuple[np.dtype[Any], ...]) -> Any:
        types = _numba.types
        arrays = [types.CPointer(_numba.from_dtype(dtype)) for dtype in dtypes]
        signature = types.int32(*arrays, types.CPointer(types.int64), types.voidptr)
        name = unique_name(self._function, tuple(arrays))
        sizes = tuple(dtype.itemsize for dtype in dtypes)
        own = {"_kernel": helper(self._function), "_item_sizes": sizes}
        entry = renamed(_entry, name, {**globals(), **own})
        return load_or_compile(
            entry,
            lambda cache: _numba.cfunc(signature, cache=cache, error_model="numpy")(entry),
            lambda compiled: name in compiled.native_name,
        )


def chained(function: Callable[..., None]) -> ChainedKernel:
    return ChainedKernel(function, as_bytes=False)


def chained_bytes(function: Callable[..., None]) -> ChainedKernel:
    """A kernel that sees all but its settings as bytes, so that one compilation serves all."""
    return ChainedKernel(function, as_bytes=True)
