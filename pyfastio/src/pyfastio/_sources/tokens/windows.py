"""Where each window lies, by arithmetic on a few numbers for each file."""

from collections.abc import Sequence

import numpy as np

from ..._base.doubts import warn
from ..._base.errors import DataError, among_rows, require
from ..._base.urls import title_of
from ..._data.columns import starts_of
from ..._native import address
from ..._storage.parts import read_parts
from ..._storage.store import Parts, Store
from ..._system.buffers import scratch
from .files import TokenFile

# Ends that fill no window get a warning once they are this share of all, and this many windows.
_NOTABLE_SHARE, _NOTABLE_WINDOWS = 0.1, 16


def _check_lengths(files: Sequence[TokenFile], length: int, stride: int) -> None:
    """Refuse files that give no window at all, and warn if much of them goes unused."""
    short = [file for file in files if file.layout.row_length < length or not file.layout.rows]
    if short:
        first = max(short, key=lambda file: file.layout.row_length * bool(file.layout.rows))
        _, _, rows, row_length = first.layout
        held = f"rows of {row_length:,}" if rows > 1 else f"{rows * row_length:,}"
        fault = (
            f"{title_of(first.entry.path)} has {held} tokens, too few for a window of {length:,}"
        )
        if len(short) > 1:
            fault += f", and so have {len(short) - 1} more of the {len(files)} files"
        if len(short) == len(files):
            raise DataError(f"{fault}; pass a smaller length")
        warn(f"{fault}. No window spans two files, so pass a smaller length or leave those out")
    layouts = [file.layout for file in files if file.layout.row_length >= length]
    unused = sum(own.rows * ((own.row_length - length) % stride) for own in layouts)
    share = unused / sum(own.rows * own.row_length for own in layouts)
    if stride <= length and share > _NOTABLE_SHARE and unused > _NOTABLE_WINDOWS * length:
        warn(
            f"{share:.0%} of the tokens are never served, as they lie after the last window of a "
            "file or of an array's row; choose a length and a stride that fit those, or join them"
        )


class Windows:
    """They are numbered file by file and row by row, and none crosses the end of either."""

    def __init__(self, files: Sequence[TokenFile], store: Store, length: int, stride: int) -> None:
        _check_lengths(files, length, stride)
        offsets, dtypes, rows, row_lengths = zip(*(file.layout for file in files), strict=True)
        self.length = length
        self._stride = min(stride, max(row_lengths))  # A larger one would do the same.
        self._row_lengths = np.array(row_lengths, np.int64)
        self._per_row = np.maximum((self._row_lengths - length) // self._stride + 1, 0)
        counts = self._per_row * np.array(rows, np.int64)
        self._first_ids, self.count = starts_of(counts), int(counts.sum())
        self._origins = store.starts + np.array(offsets, np.int64)
        self._widths = np.array([dtype.itemsize for dtype in dtypes], np.int64)
        self._dtypes = list(dict.fromkeys(dtypes))
        self._dtype_numbers = np.array(list(map(self._dtypes.index, dtypes)))
        self.largest_size = length * int(self._widths.max())

    def places(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each window's file, and the number of its first token there."""
        files = self._first_ids.searchsorted(ids, "right") - 1
        rows, steps = np.divmod(ids - self._first_ids[files], self._per_row[files])
        return files, rows * self._row_lengths[files] + steps * self._stride

    def parts(self, files: np.ndarray, firsts: np.ndarray) -> Parts:
        widths = self._widths[files]
        return Parts(self._origins[files] + firsts * widths, self.length * widths)

    def _read_alike(self, store: Store, parts: Parts, dtype_number: int) -> np.ndarray:
        dtype = self._dtypes[dtype_number]
        tokens = scratch(len(parts.sizes) * self.length, dtype).reshape(-1, self.length)
        read_parts(store, parts, address(tokens) + starts_of(parts.sizes))
        if dtype.name == "uint64":
            require(tokens.max(axis=1) < np.uint64(1 << 63), "a token is too large for int64")
        return tokens

    def read(self, store: Store, ids: np.ndarray) -> np.ndarray:
        """A row for each window. It keeps its stored dtype, unless the files differ in theirs."""
        files, firsts = self.places(ids)
        parts = self.parts(files, firsts)
        if len(self._dtypes) == 1:
            return self._read_alike(store, parts, 0)
        tokens = scratch(len(ids) * self.length, np.dtype(np.int64)).reshape(-1, self.length)
        numbers = self._dtype_numbers[files]
        for number in np.unique(numbers).tolist():
            with among_rows(rows := np.flatnonzero(numbers == number)):
                tokens[rows] = self._read_alike(store, parts.of(rows), number)
        return tokens
