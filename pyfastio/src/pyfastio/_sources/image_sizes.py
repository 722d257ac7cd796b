"""Every sample's height and width in a field of pictures, found as cheaply as its source allows."""

import time
import weakref
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from .._base.errors import BlameField, UsageError, map_rows
from .._base.spread import spread_over
from .._data.contents import Contents
from .._data.stretches import LongFile
from .._media.image.headers import sizes_in_starts, sizes_of_values
from .._media.kinds import codec_of
from .._storage.parts import fetch_parts
from .._storage.store import Parts
from .._storage.whole_files import WholeFiles
from .cells import FileCells
from .lengths import read_or_zeros
from .source import Source
from .stored import StoredSource

_STATED_AT_ONCE, _FILES_AT_ONCE, _BYTES_AT_ONCE = 1 << 14, 32, 16 << 20
# libfastio wants a JPEG's whole header, and a bit for each block. The first length holds those of
# most files up to 5 megapixels, and the second those of a camera's, with their thumbnails.
_START_LENGTHS = 16 << 10, 128 << 10
_SCANNED_SHARE = 1 / 8
_FILES_TO_TIME, _SLOW_SECONDS, _THREADS = 8, 0.0003, 32

_Way = Callable[[np.ndarray], np.ndarray]  # from ids to sizes, with zeros for those it cannot tell
_Sizes = tuple[Hashable, dict[str, np.ndarray]]  # a source's version, and each field's sizes then
_KNOWN: weakref.WeakKeyDictionary[Source, _Sizes] = weakref.WeakKeyDictionary()


def _stated(source: StoredSource, name: str, ids: np.ndarray) -> np.ndarray:
    """From a table or annotations. A file that differs from those is refused at its turn."""
    sizes = source._cells[name].picture_sizes(source.fields[name], source._rows(ids))
    return np.zeros((len(ids), 2), np.int32) if sizes is None else sizes


def _start_of(length: int, file: LongFile) -> bytes:
    try:
        with file.open() as opened:
            return opened.read(length)
    except OSError:  # Reading all of it will show whether the file or the machine is at fault.
        return b""


def _starts_on_disk(store: WholeFiles, parts: Parts, length: int) -> Contents:
    def read(row: int) -> bytes:
        return _start_of(length, store.long_files(parts.of(slice(row, row + 1)))[0])

    rows, began = range(len(parts.sizes)), time.perf_counter()
    starts = list(map(read, rows[:_FILES_TO_TIME]))
    # Threads overlap the waits of a slow file system, but on a fast one they fight for the GIL.
    if time.perf_counter() - began < _FILES_TO_TIME * _SLOW_SECONDS:
        return Contents.of_bytes([*starts, *map(read, rows[_FILES_TO_TIME:])])
    with ThreadPoolExecutor(_THREADS, "fastio-sizes") as pool:
        return Contents.of_bytes([*starts, *pool.map(read, rows[_FILES_TO_TIME:])])


def _from_starts(source: StoredSource, name: str, length: int, ids: np.ndarray) -> np.ndarray:
    """A start has no checksum, but a file whose header is damaged fails its own at its turn."""
    field: Any = source.fields[name]
    cells, store, rows = source._cells[name], source._store, source._rows(ids)
    assert isinstance(cells, FileCells)
    cells.check(rows)
    parts = cells.locate(rows)
    if isinstance(store.base, WholeFiles):
        return sizes_in_starts(field, _starts_on_disk(store.base, parts, length))
    (starts,) = fetch_parts(store, [Parts(parts.offsets, np.minimum(parts.sizes, length))])
    return sizes_in_starts(field, starts)


def _from_values(source: Source, name: str, ids: np.ndarray) -> np.ndarray:
    field: Any = source.fields[name]
    if isinstance(source, StoredSource) and not source._runs_user_code:
        with BlameField(name):
            values = source._cells[name].values(codec_of(field), source._store, source._rows(ids))
    else:
        values = map_rows(lambda index: source._values(index, [name])[name], ids.tolist())
    return sizes_of_values(field, values)


def _ways(source: Source, name: str, count: int) -> Iterator[tuple[_Way, int]]:
    """The ways to ask about `count` samples, cheapest first, and how many each takes at once."""
    if isinstance(source, StoredSource):
        yield partial(_stated, source, name), _STATED_AT_ONCE
        store = source._store.base
        seekable = isinstance(store, WholeFiles) or not store.whole_files
        if seekable and isinstance(source._cells[name], FileCells):
            for length in _START_LENGTHS:
                yield partial(_from_starts, source, name, length), _BYTES_AT_ONCE // length
    # A scan also fetches what lies between the samples, which is too much for a small subset.
    view = source._for_scanning() if count >= _SCANNED_SHARE * len(source) else source
    yield partial(_from_values, view, name), _FILES_AT_ONCE


def _check_repeatable(source: Source, name: str, ids: np.ndarray, sizes: np.ndarray) -> None:
    for row in spread_over(len(ids)):
        (again,) = read_or_zeros(source, partial(_from_values, source, name), ids[row : row + 1], 2)
        if (again != sizes[row]).any():
            raise UsageError(
                f"grouping needs images whose sizes stay the same, but {name!r} of "
                f"{source._describe(int(ids[row]))} was {sizes[row, 0]}x{sizes[row, 1]} and then "
                f"{again[0]:g}x{again[1]:g}; move the dataset's random crops into the pipeline"
            )


def _sizes_at(source: Source, name: str, ids: np.ndarray) -> np.ndarray:
    """`ids` ascend, so that storage is read in order."""
    sizes = np.zeros((len(ids), 2), np.int32)
    for way, at_once in _ways(source, name, len(ids)):
        unknown = np.flatnonzero(~sizes.all(axis=1))
        for start in range(0, len(unknown), at_once):
            some = unknown[start : start + at_once]
            sizes[some] = read_or_zeros(source, way, ids[some], 2)
    if not source._repeatable:
        _check_repeatable(source, name, ids, sizes)
    return sizes


def image_sizes(source: Source, name: str) -> np.ndarray:
    """Each picture's height and width as it will be decoded, or zeros if it is found damaged.

    They are kept as long as the source is, since a loader asks whenever a setting is assigned.
    """
    version = source._version()
    if source not in _KNOWN or _KNOWN[source][0] != version:
        _KNOWN[source] = version, {}
    known = _KNOWN[source][1]
    if name not in known:
        sizes, readers = np.zeros((len(source), 2), np.int32), source._readers()
        for number, rows, ids in source._shares(np.arange(len(source))):
            distinct, places = np.unique(ids, return_inverse=True)
            sizes[rows] = _sizes_at(readers[number], name, distinct)[places]
        sizes.flags.writeable = False
        known[name] = sizes
    return known[name]
