"""Where a file's tokens lie and what their dtype is, as its header or its index says."""

import hashlib
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ..._base.doubts import warn_once
from ..._base.errors import BadValueError, DataError, RowError, UsageError
from ..._base.urls import title_of
from ..._media import npy
from ..._storage.volume import Entry, Request, Volume
from ..packed.layout import MAGIC as PACKED_MAGIC
from . import megatron
from .finding import Pair

_END_SIZE = 4096  # The bytes that are read from each end of a file.
_FILES_AT_ONCE = 1024

# llm.c and modded-nanogpt begin a file with 256 int32s: a date, a version, a count, and zeros.
_LLM_C_SIZE = 1024
_LLM_C_DTYPES = {(20240520, 1): "<u2", (20240801, 7): "<u4"}
_LLM_C_DATES = range(20200101, 21000101)

# Files that get the same names, and whose bytes would pass for tokens.
_OTHERS = {
    b"\x1f\x8b\x08": "it is compressed with gzip; decompress it first",
    b"\x28\xb5\x2f\xfd": "it is compressed with zstd; decompress it first",
    b"PK\x03\x04": "it is a zip archive, as np.savez and torch.save write; use np.save",
    b"LITPKDS": "it is a packed dataset of lit-gpt's; save the tokens with np.save",
    b"version https://git-lfs": "it is only a pointer of Git LFS; run `git lfs pull`",
    megatron.MAGIC: "it is an index of Megatron's; give its .bin",
    PACKED_MAGIC: "it is a packed file; open it with fio.open",
}

_FEWEST_TO_JUDGE = 64
_LARGEST_VOCABULARY = 1 << 20


class Layout(NamedTuple):
    """A file holds `rows` runs of tokens, back to back. Only a 2-D array has several."""

    offset: int  # In bytes.
    dtype: np.dtype[Any]  # With its byte order.
    rows: int
    row_length: int


class TokenFile(NamedTuple):
    entry: Entry
    layout: Layout
    megatron_index: megatron.Index | None
    digest: bytes  # Of its layout and its ends.


@contextmanager
def _naming(file: Entry) -> Iterator[None]:
    try:
        yield
    except RowError as error:
        raise DataError(f"cannot open {title_of(file.path)}: {error.cause}") from None


def _read_groups(volume: Volume, groups: Sequence[Sequence[Request]]) -> list[list[bytes]]:
    """All are read side by side. No server is asked for an empty range."""
    read = iter(volume.read([r for group in groups for r in group if r.end > r.start]))
    return [[bytes(next(read)) if r.end > r.start else b"" for r in group] for group in groups]


def _check_size(file: Entry, layout: Layout) -> Layout:
    count = layout.rows * layout.row_length
    if file.size != (size := layout.offset + count * layout.dtype.itemsize):
        raise BadValueError(
            f"it has {file.size:,} bytes, but its header and {count:,} tokens of "
            f"{layout.dtype.name} take {size:,}"
        )
    return layout


def _npy_layout(volume: Volume, file: Entry, head: bytes) -> Layout:
    if len(head) < (size := min(npy.header_size(head), file.size)):
        head = bytes(volume.read([Request(file, 0, size)])[0])
    header = npy.parse_header(head)
    if header.dtype.kind not in "iu":
        raise BadValueError(f"it holds {header.dtype}, and tokens are integers")
    if len(header.shape) not in (1, 2):
        raise BadValueError(f"its shape is {header.shape}, and tokens have one axis or two")
    rows, row_length = (1, *header.shape)[-2:]
    if header.fortran and min(rows, row_length) > 1:
        raise BadValueError("it is in Fortran order; save np.ascontiguousarray of it")
    dtype = header.dtype.newbyteorder() if header.swapped else header.dtype
    return _check_size(file, Layout(header.size, dtype, rows, row_length))


def _llm_c_layout(file: Entry, head: bytes) -> Layout | None:
    if len(head) < 12:
        return None
    date, version, count = struct.unpack_from("<iiI", head)
    if dtype := _LLM_C_DTYPES.get((date, version)):
        return _check_size(file, Layout(_LLM_C_SIZE, np.dtype(dtype), 1, count))
    if date in _LLM_C_DATES and head[_LLM_C_SIZE // 2 : _LLM_C_SIZE] == bytes(_LLM_C_SIZE // 2):
        raise BadValueError(
            f"it has a header like llm.c's, but the number {date} with version {version} is not "
            "that of a file of tokens"
        )
    return None


def _stated_layout(volume: Volume, file: Entry, head: bytes) -> Layout | None:
    """Contents decide and not names, since OLMo's .npy files have no header."""
    if head.startswith(npy.MAGIC):
        return _npy_layout(volume, file, head)
    for signature, cause in _OTHERS.items():
        if head.startswith(signature):
            raise BadValueError(cause)
    return _llm_c_layout(file, head)


def _flat_layout(file: Entry, dtype: np.dtype[Any] | None) -> Layout:
    if dtype is None:
        raise UsageError(
            f"{title_of(file.path)} has no header, and no .idx beside it, to say how wide its "
            "tokens are. Pass the dtype that it was written with, which for nanoGPT is "
            "dtype='uint16'"
        )
    count, rest = divmod(file.size, dtype.itemsize)
    if rest:
        raise BadValueError(
            f"its {file.size:,} bytes are no whole number of {dtype.name} tokens; it is cut "
            "short, or has another dtype"
        )
    return Layout(0, dtype, 1, count)


def _misreading(head: bytes, dtype: np.dtype[Any]) -> str | None:
    """What shows that the start of a flat file is being read with the wrong dtype."""
    if len(tokens := np.frombuffer(head, dtype)) < _FEWEST_TO_JUDGE:
        return None
    if np.median(tokens) > _LARGEST_VOCABULARY:
        return "most of its first tokens are over a million, as if they were narrower"
    # The upper half of a 32-bit id is under 8 in any vocabulary of up to half a million.
    if not (tokens[1::2] >> 3).any() and (tokens[::2] >> 5).any():
        return "every second one of its first tokens is 0 or nearly so, as if they were wider"
    if len(np.unique(tokens[tokens < 0])) > 2:  # One or two such values may mark padding.
        return "many of its first tokens are negative, as if they were unsigned"
    return None


def _indexes(volume: Volume, pairs: Sequence[Pair]) -> list[megatron.Index | None]:
    size = megatron.HEADER_SIZE
    wanted = [[Request(idx, 0, min(size, idx.size))] if idx else [] for _, idx in pairs]
    indexes = []
    for (file, idx), head in zip(pairs, _read_groups(volume, wanted), strict=True):
        with _naming(file):
            indexes.append(megatron.Index(volume, idx, head[0]) if idx else None)
    return indexes


def _examined(
    volume: Volume, pairs: Sequence[Pair], dtype: np.dtype[Any] | None, doubts: dict[str, str]
) -> Iterator[TokenFile]:
    indexes = _indexes(volume, pairs)
    wanted = [
        [
            Request(file, 0, min(_END_SIZE, file.size)),
            Request(file, min(max(file.size - _END_SIZE, _END_SIZE), file.size), file.size),
            *(index.last_sequence() if index else ()),
        ]
        for (file, _), index in zip(pairs, indexes, strict=True)
    ]
    read = _read_groups(volume, wanted)
    for (file, _), index, (head, tail, *last_sequence) in zip(pairs, indexes, read, strict=True):
        title = title_of(file.path)
        with _naming(file):
            if index:
                index.check_size(file.size, last_sequence)
                layout = _flat_layout(file, index.dtype)
            elif stated := _stated_layout(volume, file, head):
                layout = stated
            else:
                layout = _flat_layout(file, dtype)
                if "dtype" not in doubts and (sign := _misreading(head, layout.dtype)):
                    doubts["dtype"] = f"check the `dtype` of {title}: as {dtype}, {sign}"
        if dtype is not None and dtype.name != layout.dtype.name:
            raise UsageError(
                f"dtype is {dtype.name}, but the {'index' if index else 'header'} of {title} says "
                f"{layout.dtype.name}; leave dtype out. If other files need it, open the two kinds "
                "apart and join them with fio.Concat"
            )
        about = f"{layout.dtype.str} {layout.rows} {layout.row_length} ".encode()
        yield TokenFile(file, layout, index, hashlib.sha256(about + head + tail).digest())


def examine(volume: Volume, pairs: Sequence[Pair], dtype: np.dtype[Any] | None) -> list[TokenFile]:
    """Check each file against what describes it. `dtype` is the one that the user gave."""
    files: list[TokenFile] = []
    doubts: dict[str, str] = {}
    for first in range(0, len(pairs), _FILES_AT_ONCE):
        files += _examined(volume, pairs[first : first + _FILES_AT_ONCE], dtype, doubts)
    warn_once(doubts, set())
    return files
