"""Many files, each of which is one part, as in a folder."""

import hashlib
import os
import time
import unicodedata
from abc import abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from .._base.errors import map_rows
from .._data.columns import starts_of
from .._data.contents import Contents
from .._data.stretches import LongFile
from .._data.strings import Strings
from .._native import NativeError, address, call, ffi, lib, pointer, struct, struct_dtype
from .._system.buffers import loose_scratch
from .._system.file import native_path
from .local import stamp_of
from .local_volume import LOCAL
from .long_files import on_disk
from .store import Parts, Store
from .volume import Volume

WHOLE_FILE = struct_dtype("fastio_whole_file")
_FILES_TO_MEASURE = 16
_FILES_TO_TIME = 64
_SLOW_SECONDS = 0.0002  # For one look at a file.
_USUAL_PATH_SIZE = 256


class FileList(NamedTuple):
    """Files by their paths from a folder, which is "" if they are whole paths."""

    root: str
    names: Strings  # They are in the file system's encoding, and hold no NUL.

    @classmethod
    def of(cls, root: str, names: Iterable[str]) -> "FileList":
        return cls(root, Strings.of(map(os.fsencode, names)))

    @property
    def prefix(self) -> bytes:
        return native_path(os.path.join(self.root, ""))

    def name(self, index: int) -> str:
        return os.fsdecode(self.names.at(index))

    def names_at(self, ids: np.ndarray) -> list[str]:
        return list(map(os.fsdecode, self.names.take(ids)))

    def digest(self) -> str:
        """Stands for the names in a loader's state, on any system and under any root."""
        names = os.fsdecode(self.names.terminated().replace(self.prefix, b""))
        text = unicodedata.normalize("NFC", names).encode(errors="surrogatepass")
        return hashlib.sha256(text).hexdigest()[:16]

    def from_top(self) -> Strings:
        """The whole paths."""
        prefix = self.prefix
        return Strings.of(prefix + name for name in self.names.take(np.arange(self.names.length)))


class Paths(NamedTuple):
    """The addresses of C strings, and the memory that they lie in."""

    addresses: np.ndarray
    owner: np.ndarray


class ListedStore(Store):
    """Finding every file's size would take minutes on a cluster, so nothing is looked at unasked.

    Each file gets an equal share of the offsets instead. A part's size only says whether it exists.
    """

    whole_files = True
    checksummed = False
    starts = sizes = np.zeros(1, np.int64)

    def __init__(self, name: str, lists: Sequence[FileList]) -> None:
        self.name = name
        counts = np.array([files.names.length for files in lists], np.int64)
        self._firsts, self._count = starts_of(counts), int(counts.sum())
        self._shift = 62 - self._count.bit_length()
        self._typical_size = 1 << 17

    @property
    def file_count(self) -> int:
        return self._count

    def parts(self, list_number: int, places: np.ndarray) -> Parts:
        """The files at these places in one of the lists."""
        offsets = (places + self._firsts[list_number]) << self._shift
        return Parts(offsets, np.ones(len(places), np.int64))

    def files_of(self, offsets: np.ndarray) -> np.ndarray:
        return offsets >> self._shift

    @abstractmethod
    def _path(self, file: int) -> Hashable:
        """What tells a file from the store's others."""

    @abstractmethod
    def in_folder(self, name: str) -> tuple[Volume, str] | None:
        """The place of `name` in the folder of the first list, or else of its first file."""

    @abstractmethod
    def long_files(self, parts: Parts) -> list[LongFile]:
        """The files, for a decoder that seeks in them. Raises RowError."""

    def originals(self) -> np.ndarray:
        firsts: dict[Hashable, int] = {}
        files = range(self._count)
        return np.fromiter(map(firsts.setdefault, map(self._path, files), files), np.int64)

    def cause(self, error: NativeError, offset: int, what: str = "the data") -> str:
        return str(error)


class WholeFiles(ListedStore):
    """The files lie on this machine."""

    _root = ""  # The pickles of earlier releases lack it.

    def __init__(self, name: str, lists: Sequence[FileList]) -> None:
        super().__init__(name, lists)
        one_root = len({files.root for files in lists}) == 1
        self._root = lists[0].root if lists else ""
        self._prefix = lists[0].prefix if one_root else b""
        self._names = Strings.joined([f.names if one_root else f.from_top() for f in lists])
        self.pace = ffi.new("fastio_pace *")

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "pace": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, pace=ffi.new("fastio_pace *"))
        self._count = self._names.length  # The pickles of earlier releases lack it.

    def _path(self, file: int) -> bytes:
        return self._names.at(file)

    def in_folder(self, name: str) -> tuple[Volume, str] | None:
        first = os.fsdecode(self._path(0)) if self._count else ""
        folder = self._root or os.path.dirname(first)
        return (LOCAL, os.path.join(folder, name)) if os.path.isabs(folder) else None

    def long_files(self, parts: Parts) -> list[LongFile]:
        names = self._names.take(self.files_of(parts.offsets))
        return map_rows(on_disk, (os.fsdecode(self._prefix + name) for name in names))

    def paths(self, parts: Parts) -> Paths:
        (data, bounds), files = self._names, self.files_of(parts.offsets)
        tables = pointer(data, "uint8_t"), len(data), pointer(bounds, "int64_t"), len(bounds) - 1
        wanted = self._prefix, struct("fastio_strings", *tables), pointer(files, "int64_t")
        size = ffi.new("size_t *", len(files) * _USUAL_PATH_SIZE)
        while True:
            paths = Paths(np.empty(len(files), np.int64), np.empty(size[0], np.uint8))
            room = pointer(paths.owner), size[0], pointer(paths.addresses, "int64_t")
            try:
                call(lib.fastio_join_paths, *wanted, len(files), *room, size)
                return paths
            except NativeError as error:
                if error.status != lib.FASTIO_ERROR_CAPACITY:
                    raise

    def fetch(self, parts: Parts) -> Contents:
        paths, files = self.paths(parts), np.zeros(len(parts.sizes), WHOLE_FILE)
        files["path"] = paths.addresses
        arenas: list[np.ndarray] = []
        done = 0
        while done < len(files):
            rest = files[done:]
            # This is generous, since pages that stay untouched cost nothing.
            capacity = int(rest["size"][0]) + (len(rest) + 2) * self._typical_size * 3 // 2
            try:
                arenas.append(loose_scratch(capacity))
            except MemoryError:
                if not (size := int(rest["size"][0])):
                    raise
                raise NativeError(f"its {size:,} bytes do not fit in memory", item=done) from None
            count = len(rest)
            try:
                table = pointer(rest, "fastio_whole_file")
                call(lib.fastio_read_files, table, count, pointer(arenas[-1]), capacity, self.pace)
            except NativeError as error:
                if error.status != lib.FASTIO_ERROR_CAPACITY:
                    error.item += done
                    raise
                count = error.item
            rest["offset"][:count] += address(arenas[-1])
            done += count
        self._typical_size = (3 * self._typical_size + int(files["size"].sum()) // done) // 4
        return Contents(files["offset"], files["size"], arenas)

    def _stamps(self, files: np.ndarray) -> np.ndarray:
        stamps = (stamp_of(self._prefix + self._names.at(file)) for file in files)
        found: np.ndarray = np.fromiter(stamps, np.dtype((np.int64, 2)), len(files))
        return found

    def needed(self, parts: Parts) -> Parts:
        """The sizes are an estimate from a few of the files."""
        files = self.files_of(parts.offsets[parts.sizes > 0])
        few = files[:: len(files) // _FILES_TO_MEASURE + 1]
        estimate = int(self._stamps(few)[:, 0].sum()) // max(len(few), 1) + 1
        return Parts(parts.offsets, np.where(parts.sizes > 0, estimate, 0))

    def survey(self) -> tuple[bytes, np.ndarray]:
        # Threads overlap the waits of a slow file system, but on a fast one they fight for the GIL.
        files, began = np.arange(self._names.length), time.perf_counter()
        first = self._stamps(files[:_FILES_TO_TIME])
        slow = time.perf_counter() - began > _FILES_TO_TIME * _SLOW_SECONDS
        rest = np.split(files[_FILES_TO_TIME:], range(256, len(files), 256))
        pool = ThreadPoolExecutor(32, "fastio-survey")
        try:
            stamps = np.concatenate([first, *(pool.map if slow else map)(self._stamps, rest)])
        finally:
            pool.shutdown(cancel_futures=True)
        # With the dates, a run that starts after an edit does not get the old file.
        digest = hashlib.sha256(self._prefix)
        for array in (*self._names, stamps):
            digest.update(array.data)
        return digest.digest(), stamps[:, 0].copy()

    def close(self) -> None:
        pass
