"""Arrays that several processes read and write."""

import os
import weakref
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import _native
from .._base.errors import FastioError
from .._native import NativeError, ffi, lib
from . import memory
from .platform import available_memory, shared_memory_creator


class SharedArray:
    """A zeroed numpy array that pickles as a reference to its memory, of about 150 bytes.

    So `copy.deepcopy` shares the memory too, while pickling `array` itself copies the data.

    - Any process of the same user on this machine can unpickle it, for as long as the creator keeps
      the `SharedArray` or a view of its array. After that, unpickling raises a `fio.FastioError`.
    - Memory that a process has mapped stays valid while that process keeps a view of it, even if
      the creator is killed.
    - There is nothing to close or unlink. The memory is freed with its last view.
    - All of the memory is reserved at creation. Too little, under a container's limit too, raises
      an error that is both a `fio.FastioError` and a `MemoryError`.

    Args:
        shape: The array's shape, or one length.
        dtype: Any numpy dtype that holds no Python objects.

    Example:
        import pickle

        shared = fio.SharedArray((4, 1000), "float32")
        pickle.loads(pickle.dumps(shared)).array[:] = 1  # as another process would
        assert shared.array.sum() == 4000
    """

    def __init__(self, shape: memory.Shape, dtype: DTypeLike) -> None:
        shape, dtype, size = memory.layout(shape, dtype)
        buffer = self._adopt(_create(size), shape, dtype, size)
        if self._name.startswith("/"):
            _remove_name_after(buffer, self._name)

    @property
    def array(self) -> NDArray[Any]:
        """The numpy array over the shared memory. It can be written to, but not replaced."""
        return self._array

    @array.setter
    def array(self, value: NDArray[Any]) -> None:
        # `shared.array += 1` ends by assigning the same array.
        if value is not self._array:
            raise AttributeError("the array cannot be replaced; write to it with array[...] = ")

    def __getstate__(self) -> tuple[str, tuple[int, ...], np.dtype[Any]]:
        return self._name, self._array.shape, self._array.dtype

    def __setstate__(self, state: tuple[str, tuple[int, ...], np.dtype[Any]]) -> None:
        name, *description = state
        shape, dtype, size = memory.layout(*description)  # type: ignore[arg-type]
        handle = ffi.new("fastio_shared **")
        try:
            _native.call(lib.fastio_shared_attach, name.encode(), size, handle)
        except NativeError as error:
            cure = ""
            if error.status == lib.FASTIO_ERROR_NOT_FOUND:
                cure = ". Keep the original alive until every process has received it."
            raise FastioError(f"cannot attach to the SharedArray {name}: {error}{cure}") from None
        self._adopt(handle[0], shape, dtype, size)

    def __repr__(self) -> str:
        return f"<pyfastio.SharedArray {self._array.shape} {self._array.dtype}>"

    def _adopt(self, handle: Any, shape: tuple[int, ...], dtype: np.dtype[Any], size: int) -> Any:
        release = partial(lib.fastio_shared_close, handle)
        buffer = memory.owned_buffer(lib.fastio_shared_data(handle), size, release)
        self._name: str = ffi.string(lib.fastio_shared_name(handle)).decode()
        self._array: NDArray[Any] = np.ndarray(shape, dtype, buffer=buffer)
        return buffer


def _create(size: int) -> Any:
    problem = f"cannot create a SharedArray of {size} bytes"
    # Linux does not refuse memory that it lacks: it kills a process to find some.
    room = available_memory()
    if room is not None and size > room:
        raise memory.AllocationError(f"{problem}: only {room} bytes of memory are available")
    handle = ffi.new("fastio_shared **")
    try:
        _native.call(shared_memory_creator(), size, handle)
    except NativeError as error:
        kind = memory.AllocationError if error.status == lib.FASTIO_ERROR_MEMORY else FastioError
        raise kind(f"{problem}: {error}") from None
    return handle[0]


def _remove_name_after(buffer: Any, name: str) -> None:
    """A POSIX name outlives its process, so have Python's tracker remove it if we are killed."""
    from multiprocessing import resource_tracker

    def remove(creator: int) -> None:
        if os.getpid() == creator:  # and not a forked child
            lib.fastio_shared_unlink(name.encode())
            resource_tracker.unregister(name, "shared_memory")

    resource_tracker.register(name, "shared_memory")
    weakref.finalize(buffer, remove, os.getpid())
