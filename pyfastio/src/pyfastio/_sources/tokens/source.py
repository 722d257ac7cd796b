"""Windows of token files as samples."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from ..._base import arguments
from ..._base.doubts import Doubts
from ..._base.errors import BlameField, UsageError
from ..._base.urls import title_of
from ..._data.columns import Column
from ..._data.fields import Array
from ..._storage.local import LocalFiles
from ..._storage.store import Store
from ..._storage.volume import Volume
from ..._system.file import AnyPath
from ..finding import Access, parts_of
from ..stored import StoredSource
from .cells import DTYPES, Borders, Reading, WindowCells
from .documents import EndToken
from .files import TokenFile, examine
from .finding import find_pairs
from .windows import Windows


class _OpenFiles(LocalFiles):
    """Files stay open as the budget allows, since opening one costs more than reading a window."""

    checksummed = False


def _store_of(volume: Volume, title: str, files: Sequence[TokenFile]) -> Store:
    entries = [file.entry for file in files]
    if volume.remote:
        return volume.store(title, entries)
    return _OpenFiles(title, [each.path for each in entries], [each.size for each in entries])


def _checked_dtype(value: Any) -> np.dtype[Any]:
    """It keeps a byte order that was asked for."""
    try:
        dtype = np.dtype(arguments.dtype_name(value) if "torch" in str(value) else value)
    except (TypeError, ValueError, SyntaxError):
        dtype = None
    if dtype is None or dtype.kind not in "iu":
        raise UsageError(f"dtype must be a type of integers, such as 'uint16', not {value!r}")
    return dtype


def _borders(title: str, files: Sequence[TokenFile], eos: int | None) -> Borders:
    if eos is None:
        indexes = [file.megatron_index for file in files if file.megatron_index]
        return indexes if len(indexes) == len(files) else None
    for file in files:
        if eos > np.iinfo(file.layout.dtype).max:
            raise UsageError(
                f"eos is {eos}, which cannot occur among the {file.layout.dtype.name} tokens of "
                f"{title_of(file.entry.path)}"
            )
    return EndToken(eos, title)


def _relative_names(files: Sequence[TokenFile]) -> list[str]:
    paths = [parts_of(file.entry.path) for file in files]
    depth = len(os.path.commonprefix([parts[:-1] for parts in paths]))
    return ["/".join(parts[depth:]) for parts in paths]


class Tokens(StoredSource):
    """Windows of files of token ids, as int64 in the field `tokens`.

    It reads flat files as nanoGPT and OLMo write them, `.npy` files, llm.c's `.bin` files, and
    Megatron's `.bin` with its `.idx`. No window spans two files or two rows of a 2-D array, so the
    tokens after the last whole window of each are left out (docs/tokens.md).

    With `eos`, or an `.idx` for every file, there are two more fields of the same shape, which a
    loader delivers only if its `fields` names them. `positions` counts from 0 at the start of the
    window and of each document. `documents` is the number of each token's document within the
    window, from 0, as int32.

    Args:
        files: A path or a URL, or a list, folder, glob or brace pattern of them. Megatron's data
            may be named by its `.bin`, its `.idx`, or the prefix that they share.
        length: The number of tokens in a window.
        stride: The number of tokens from the start of one window to that of the next. By default
            `length`.
        dtype: How tokens are stored, such as `"uint16"`. A flat file needs it. A header or an
            `.idx` gives its own, which it must not contradict.
        eos: The id of the token that ends each document. If it is given, it settles the documents
            even where there is an `.idx`.
        storage_options: For URLs, as in `fio.open`.
        disk_cache: For URLs, as in `fio.open`.
        disk_cache_size: For URLs, as in `fio.open`.

    Example:
        np.array([5, 6, 0, 7, 8, 9, 0, 4, 3], "uint16").tofile("text.bin")
        windows = fio.Tokens("text.bin", 5, stride=4, dtype="uint16", eos=0)
        batch = fio.Loader(windows, 2, fields=["tokens", "positions"]).peek()
        assert batch["tokens"].tolist() == [[5, 6, 0, 7, 8], [8, 9, 0, 4, 3]]
        assert batch["positions"].tolist() == [[0, 1, 2, 0, 1], [0, 1, 2, 0, 1]]
    """

    # Opening has read enough to know the files, and a sample's documents would need its index.
    _known_by_samples = False

    def __init__(
        self,
        files: AnyPath | Iterable[AnyPath],
        length: int,
        *,
        stride: int | None = None,
        dtype: Any = None,
        eos: int | None = None,
        storage_options: Mapping[str, Any] | None = None,
        disk_cache: str | os.PathLike[str] | None = None,
        disk_cache_size: int | None = None,
    ) -> None:
        length = arguments.integer("length", length, 1)
        stride = length if stride is None else arguments.integer("stride", stride, 1)
        eos = None if eos is None else arguments.integer("eos", eos, 0)
        dtype = None if dtype is None else _checked_dtype(dtype)
        found, pairs = find_pairs(files, Access(storage_options, disk_cache, disk_cache_size))
        with ExitStack() as on_failure:
            on_failure.callback(found.volume.close)
            examined = examine(found.volume, pairs, dtype)
            self._borders = _borders(found.title, examined, eos)
            self._store = _store_of(found.volume, found.title, examined)
            on_failure.callback(self._store.close)
            self._windows = Windows(examined, self._store, length, stride)
            on_failure.pop_all()
        names = list(DTYPES) if self._borders else ["tokens"]
        self.fields = {name: Array(DTYPES[name], (length,)) for name in names}
        self._cells = {name: WindowCells(self._windows, self._borders, name) for name in names}
        self._declared_fields, self._on_request = names, names[1:]
        self._file_names = _relative_names(examined)
        digest = hashlib.sha256(b"".join(file.digest for file in examined)).hexdigest()[:16]
        ending = "none" if eos is None else eos  # A pack can record only text and integers.
        self._settings = {"files": digest, "length": length, "stride": stride, "eos": ending}

    def __len__(self) -> int:
        return self._windows.count

    @property
    def _title(self) -> str:
        return self._store.name

    def _columns(
        self, ids: np.ndarray, rows: np.ndarray, names: Sequence[str]
    ) -> dict[str, Column]:
        reading = Reading(self._windows, self._borders, self._store, rows)
        columns: dict[str, Column] = {}
        for name in names:
            with BlameField(name):
                columns[name] = reading.column(name)
        return columns

    def _name(self, index: int) -> str:
        return self._names(np.array([index], np.int64))[0]

    def _names(self, ids: np.ndarray) -> list[str]:
        files, firsts = self._windows.places(ids)
        places = zip(files.tolist(), firsts.tolist(), strict=True)
        return [f"{self._file_names[file]}@{first}" for file, first in places]

    def _identity(self) -> dict[str, Any]:
        return {**super()._identity(), **self._settings}

    def _doubts(self) -> Doubts:
        return self._borders.doubts() if isinstance(self._borders, EndToken) else {}

    def _sample_bytes(self) -> int:
        return self._windows.largest_size
