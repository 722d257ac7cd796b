"""Positioned reads and checked copies."""

import operator
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from .. import _native
from .._base.errors import DataError, UsageError
from .._native import NativeError, ffi, lib

AnyPath = str | bytes | os.PathLike[str] | os.PathLike[bytes]


def native_path(path: AnyPath) -> bytes:
    """The path as libfastio takes it: UTF-8 on Windows, the file system's bytes elsewhere."""
    encoded = os.fsencode(path)
    if b"\0" in encoded:  # C would stop there, and open another file
        raise UsageError(f"the path {os.fsdecode(path)!r} contains a NUL character")
    return encoded


def raw_bytes(buffer: Any, role: str, *, writable: bool = False) -> Any:
    """A C array over the bytes of a user's buffer, or an error that calls it `role`."""
    if isinstance(buffer, np.ndarray):  # a memoryview refuses some dtypes, such as datetime64
        holds_objects = buffer.dtype.hasobject
        contiguous, read_only = buffer.flags.c_contiguous, not buffer.flags.writeable
    else:
        try:
            view = memoryview(buffer)
        except TypeError:
            raise UsageError(
                f"{role} must be a buffer, such as a numpy array or a bytearray, "
                f"not {type(buffer).__name__}"
            ) from None
        with view:
            holds_objects = "O" in re.sub(r":[^:]*:", "", view.format)  # field names aside
            contiguous, read_only = view.c_contiguous, view.readonly
    if holds_objects:
        raise UsageError(f"{role} holds Python objects, which cannot be treated as bytes")
    if not contiguous:
        raise UsageError(f"{role} is not C-contiguous; np.ascontiguousarray gives a copy that is")
    if writable and read_only:
        raise UsageError(f"{role} is read-only")
    return _native.pointer(buffer)


def memcpy(dst: Any, src: Any) -> None:
    """Copy all the bytes of `src` to the start of `dst`, without holding the GIL.

    Both are C-contiguous buffers that hold no Python objects, such as numpy arrays or a
    `bytearray`. For a CPU tensor, pass `tensor.numpy()`. Their dtypes and shapes are ignored.

    Args:
        dst: A writable buffer, at least as large as `src`.
        src: The buffer to copy, which may overlap `dst`.

    Example:
        copy = np.empty(4, "float32")
        fio.memcpy(copy, np.ones((2, 2), "float32"))
    """
    dest, source = raw_bytes(dst, "dst", writable=True), raw_bytes(src, "src")
    if len(source) > len(dest):
        raise UsageError(f"src has {len(source)} bytes, but dst holds only {len(dest)}")
    _native.call(lib.fastio_memcpy, dest, len(dest), source, len(source))


def compiled_pread() -> Any:
    """`fastio_pread` in a form that numba can call, with 64-bit integers for its pointers."""
    import ctypes

    prototype = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_int64] * 6)
    return prototype(int(ffi.cast("uintptr_t", lib.fastio_pread)))


class File:
    """A regular file, open for reads at explicit offsets.

    It has no position, so any number of threads can read it at once.

    Args:
        path: The file's path. Anything but a regular file, or a failure, is a `fio.DataError` that
            names the path and the cause.

    Example:
        start = bytearray(8)
        with fio.File("train.fio") as file:
            assert file.pread_into(start, 0) == 8
    """

    def __init__(self, path: AnyPath) -> None:
        self._path = os.fsdecode(path)
        opened = ffi.new("fastio_file **")
        try:
            _native.call(lib.fastio_file_open, native_path(path), opened)
        except NativeError as error:
            raise DataError(f"{self._path}: {error}") from None
        # The handle, and a guard that closes it when the last reference goes. Each call holds
        # one, so close() needs no lock, and none can be left locked by a fork.
        self._open: tuple[Any, Any] | None = (opened[0], ffi.gc(opened[0], lib.fastio_file_close))

    @property
    def path(self) -> str:
        """The path that was opened, as a string."""
        return self._path

    @property
    def size(self) -> int:
        """The file's present length in bytes."""
        return self._ask(lib.fastio_file_size)

    def pread_into(self, buffer: Any, offset: int) -> int:
        """Fill a buffer from the file, without holding the GIL, and return the bytes read.

        That is fewer than the buffer holds only where the file ends first.

        Args:
            buffer: A writable buffer, as `fio.memcpy` takes one.
            offset: Where to start, in bytes from the start of the file.
        """
        offset = operator.index(offset)
        if not 0 <= offset < 1 << 63:
            raise UsageError(f"{self._path}: offset must be from 0 to 2**63 - 1, not {offset}")
        dest = raw_bytes(buffer, "buffer", writable=True)
        return self._ask(lib.fastio_pread, dest, len(dest), offset)

    def close(self) -> None:
        """Release the file. Reads in progress finish first, and later ones raise.

        The end of a `with` block and garbage collection do the same.
        """
        self._open = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{'closed ' if self._open is None else ''}pyfastio.File {self._path!r}>"

    def _call(self, function: Callable[..., int], *arguments: Any) -> None:
        """Call a libfastio function whose first parameter is this file."""
        held = self._open
        if held is None:
            raise UsageError(f"{self._path} is closed")
        try:
            _native.call(function, held[0], *arguments)
        finally:
            del held  # or a traceback would keep the file open

    @contextmanager
    def _handle(self) -> Iterator[int]:
        """What `compiled_pread` takes. The file stays open until the block ends."""
        held = self._open
        if held is None:
            raise UsageError(f"{self._path} is closed")
        yield int(ffi.cast("uintptr_t", held[0]))

    def _ask(self, function: Callable[..., int], *arguments: Any) -> int:
        result = ffi.new("uint64_t *")
        try:
            self._call(function, *arguments, result)
        except NativeError as error:
            raise DataError(f"{self._path}: {error}") from None
        return int(result[0])
