"""Megatron's .idx file, which gives the dtype of a .bin and where its documents begin.

After the header come each sequence's length as an int32, each one's offset in bytes as an int64,
and each document's first sequence as an int64, with the count of sequences as a last entry.
Multimodal data ends with one more byte for each sequence.
"""

import struct
import threading
from typing import Any

import numpy as np

from ..._base.errors import BadValueError, DataError
from ..._base.urls import title_of
from ..._storage.volume import Entry, Request, Volume

MAGIC = b"MMIDIDX\0\0"
_HEADER = struct.Struct("<9sQBQQ")
HEADER_SIZE = _HEADER.size
_DTYPES = {1: "u1", 2: "i1", 3: "<i2", 4: "<i4", 5: "<i8", 8: "<u2"}
_FLOAT_CODES = 6, 7
_AT_ONCE = 1 << 20  # Entries, so that a large index is never in memory whole.


class Index:
    """Opening one takes its header and its last sequence. The rest waits for `starts`."""

    def __init__(self, volume: Volume, file: Entry, head: bytes) -> None:
        self._volume, self._file, self.title = volume, file, title_of(file.path)
        if not MAGIC.startswith(head[: len(MAGIC)]):
            raise BadValueError(
                f"{self.title} is no index in Megatron's mmap format, as it starts with "
                f"{head[: len(MAGIC)]!r}; to read the tokens without it, move it away"
            )
        if len(head) < HEADER_SIZE:
            raise BadValueError(f"its index, {self.title}, is cut short within its header")
        _, version, code, self._sequences, self._documents = _HEADER.unpack(head)
        if version != 1:
            raise BadValueError(f"its index, {self.title}, has the unknown version {version}")
        if code not in _DTYPES:
            what = "floats, which are no tokens" if code in _FLOAT_CODES else f"the dtype {code}"
            raise BadValueError(f"its index, {self.title}, says that it holds {what}")
        self.dtype = np.dtype(_DTYPES[code])
        self._offsets_at = HEADER_SIZE + 4 * self._sequences
        self._documents_at = self._offsets_at + 8 * self._sequences
        size = self._documents_at + 8 * self._documents
        if file.size not in (size, size + self._sequences):
            raise BadValueError(
                f"its index, {self.title}, has {file.size:,} bytes, but {self._sequences:,} "
                f"sequences and {self._documents:,} document borders take {size:,}"
            )
        self._data_size = 0
        self._starts: np.ndarray | None = None
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_starts": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def _request(self, at: int, width: int, first: int, end: int) -> Request:
        return Request(self._file, at + width * first, at + width * end)

    def _sequence_requests(self, first: int, end: int) -> list[Request]:
        """For the lengths and for the offsets of some sequences."""
        return [
            self._request(HEADER_SIZE, 4, first, end),
            self._request(self._offsets_at, 8, first, end),
        ]

    def last_sequence(self) -> list[Request]:
        """What `check_size` needs."""
        count = self._sequences
        return self._sequence_requests(count - 1, count) if count else []

    def check_size(self, size: int, last_sequence: list[bytes]) -> None:
        """The .bin must end where its last sequence does."""
        length, offset = (
            int.from_bytes(n, "little", signed=True) for n in last_sequence or [b""] * 2
        )
        if size != (end := offset + length * self.dtype.itemsize):
            raise BadValueError(
                f"it has {size:,} bytes, but its index, {self.title}, describes {end:,}; one of "
                "them is incomplete, or they do not belong together"
            )
        self._data_size = size

    def starts(self) -> np.ndarray:
        """The token at which each document starts, in ascending order, and then their count."""
        with self._lock:
            if self._starts is None:
                self._starts = self._read_starts()
            return self._starts

    def _damaged(self, fault: str) -> DataError:
        return DataError(
            f"cannot find the documents in {self.title}: {fault}. To find them by the token that "
            "ends each, pass `eos` to fio.Tokens"
        )

    def _read_starts(self) -> np.ndarray:
        places = self._sequence_starts()
        starts, before = np.empty(self._documents, places.dtype), 0
        for first in range(0, self._documents, _AT_ONCE):
            end = min(first + _AT_ONCE, self._documents)
            (data,) = self._volume.read([self._request(self._documents_at, 8, first, end)])
            sequences = np.frombuffer(data, "<i8")
            valid = (sequences >= 0) & (sequences <= self._sequences)
            if not (valid := valid & (np.diff(sequences, prepend=before) >= 0)).all():
                raise self._damaged(f"document {first + valid.argmin()} is out of order")
            starts[first:end], before = places[sequences], int(sequences[-1])
        if not len(starts) or starts[0] or before != self._sequences:
            raise self._damaged(f"they do not cover its {self._sequences:,} sequences")
        return starts

    def _sequence_starts(self) -> np.ndarray:
        """Each sequence's first token, and then the count of tokens."""
        width, reached = self.dtype.itemsize, 0
        narrow = self._data_size // width <= np.iinfo(np.uint32).max
        places = np.empty(self._sequences + 1, np.uint32 if narrow else np.int64)
        for first in range(0, self._sequences, _AT_ONCE):
            end = min(first + _AT_ONCE, self._sequences)
            data = self._volume.read(self._sequence_requests(first, end))
            lengths, offsets = np.frombuffer(data[0], "<i4"), np.frombuffer(data[1], "<i8")
            ends = reached + lengths.cumsum(dtype=np.int64)
            if not (valid := (lengths >= 0) & (offsets == (ends - lengths) * width)).all():
                fault = f"sequence {first + valid.argmin()} does not follow the one before it"
                raise self._damaged(fault)
            places[first:end], reached = ends - lengths, int(ends[-1])
        if reached * width != self._data_size:
            raise self._damaged("it has changed since it was opened")
        places[-1] = reached
        return places
