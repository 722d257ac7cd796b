"""Pickling for other processes, in which a numpy memory map travels as a reference to its file."""

import bisect
import io
import mmap
import os
from functools import cached_property
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from .._base.errors import FastioError
from .platform import mapped_files, unlimited

# Any other subclass may hold more than its values.
_PLAIN_TYPES = np.ndarray, np.memmap, np.recarray
_COMPARED_AT_ONCE = 1 << 20


class LostMapError(FastioError):
    """The receiver does not find the sender's file, so the sender has to send copies."""


def _stamp(descriptor: int, far: bool) -> tuple[int, ...]:
    about = os.fstat(descriptor)
    if far:  # Another machine numbers its devices differently.
        return about.st_ino, about.st_size, about.st_mtime_ns
    return about.st_ino, about.st_dev


class _Extent(NamedTuple):
    """The bytes of a file that one map covers."""

    path: str
    offset: int
    size: int
    writable: bool
    far: bool
    stamp: tuple[int, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return _mapped, tuple(self)


def _mapped(
    path: str, offset: int, size: int, writable: bool, far: bool, stamp: tuple[int, ...]
) -> np.ndarray:
    try:
        with open(unlimited(path), "rb") as file:
            if _stamp(file.fileno(), far) != stamp:
                raise ValueError("it is not the file that was mapped")
            try:
                # What a receiver writes stays its own, as it would in a copy.
                return np.memmap(file, np.uint8, "c" if writable else "r", offset, size)
            except OSError:  # The system will not promise memory for changes to so large a file.
                return np.memmap(file, np.uint8, "r", offset, size)
    except (OSError, ValueError) as error:
        raise LostMapError(f"cannot map {path} again: {error}") from None


def _view(whole: np.ndarray, kind: type[np.ndarray], writable: bool, *layout: Any) -> np.ndarray:
    shape, dtype, offset, strides = layout
    view = np.ndarray.__new__(kind, shape, dtype, whole, offset, strides)
    if isinstance(view, np.memmap):
        view.__array_finalize__(whole)  # It gets the name of its file this way.
    view.flags.writeable = writable and whole.flags.writeable
    return view


def _map_under(array: np.ndarray) -> Any:
    """The `np.memmap` that opened the named file of which this is a view, or None."""
    holder: Any = array
    while holder is not None:
        base = holder.obj if isinstance(holder, memoryview) else getattr(holder, "base", None)
        if isinstance(base, mmap.mmap):
            return holder if isinstance(holder, np.memmap) and holder.filename else None
        holder = base
    return None


def _span(array: np.ndarray, offset: int) -> range:
    """The bytes from the lowest element to the highest, if the first lies at `offset`."""
    reaches = [(length - 1) * step for length, step in zip(array.shape, array.strides, strict=True)]
    below, above = sum(r for r in reaches if r < 0), sum(r for r in reaches if r > 0)
    return range(offset + below, offset + above + array.itemsize)


def _file_holds(extent: _Extent, whole: np.ndarray, span: range) -> bool:
    memory = np.ndarray(extent.size, np.uint8, whole.reshape(-1, order="A"))[: span.stop]
    with open(unlimited(extent.path), "rb") as file:
        file.seek(extent.offset + span.start)
        pieces = (memory[at : at + _COMPARED_AT_ONCE] for at in span[::_COMPARED_AT_ONCE])
        return all(file.read(len(piece)) == piece.tobytes() for piece in pieces)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, far: bool) -> None:
        super().__init__(file)
        self._far = far
        # Each map is kept, so that its id stays its own.
        self._maps: dict[int, tuple[np.ndarray, _Extent, bool]] = {}

    @cached_property
    def _mapped_files(self) -> list[tuple[int, int, str]]:
        return mapped_files()

    def _examined(self, whole: Any) -> tuple[np.ndarray, _Extent, bool]:
        """The map, its extent, and whether it is sure to show what the file at that path holds."""
        if self._far and whole.mode in ("r+", "w+"):
            whole.flush()
        path = os.path.realpath(whole.filename)
        with open(unlimited(path), "rb") as file:
            stamp = _stamp(file.fileno(), self._far)
        extent = _Extent(path, int(whole.offset), whole.nbytes, whole.mode != "r", self._far, stamp)
        place = bisect.bisect(self._mapped_files, whole.ctypes.data, key=lambda entry: entry[0])
        same_file = place > 0 and self._mapped_files[place - 1][1:] == (stamp[0], path)
        return whole, extent, same_file and whole.mode != "c"

    def _reference(self, array: np.ndarray, whole: np.ndarray) -> tuple[Any, ...] | None:
        if id(whole) not in self._maps:
            self._maps[id(whole)] = self._examined(whole)
        _, extent, sure = self._maps[id(whole)]
        offset = array.ctypes.data - whole.ctypes.data
        span = _span(array, offset)
        inside = span.start >= 0 and span.stop <= extent.size
        if not (inside and (sure or _file_holds(extent, whole, span))):
            return None
        layout = array.shape, array.dtype, offset, array.strides
        return _view, (extent, type(array), array.flags.writeable, *layout)

    def reducer_override(self, value: Any) -> Any:
        plain = type(value) in _PLAIN_TYPES and value.nbytes
        if plain and (whole := _map_under(value)) is not None:
            try:
                return self._reference(value, whole) or NotImplemented
            except OSError:  # The file is gone, and only the map still has its bytes.
                return NotImplemented
        return super().reducer_override(value)


def dumps(value: Any, *, copies: bool = False, far: bool = False) -> bytes:
    """Pickle as cloudpickle does. Unless `copies` is set, loading may raise LostMapError.

    A map is still copied if its file no longer holds its values. `far` says that the receiver may
    be on another machine.
    """
    file = io.BytesIO()
    (cloudpickle.Pickler(file) if copies else _Pickler(file, far)).dump(value)
    return file.getvalue()
