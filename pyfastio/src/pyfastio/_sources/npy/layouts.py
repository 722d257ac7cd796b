"""Where the elements of .npy files lie, as tables that serve a whole chunk."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from ..._base.errors import BadValueError, RowError, UsageError
from ..._data.columns import resolve
from ..._data.fields import (
    Array,
    Boxes,
    Field,
    Float,
    Image,
    Int,
    Keypoints,
    Mask,
    checked_fields,
    is_scalar,
)
from ..._data.regions import Copies, Regions
from ..._media.kinds import codec_of
from ..._media.npy import PREAMBLE_SIZE, Header, header_size, parse_header
from ..._system.checksum import checksum

HEAD_SIZE = 256  # holds the header of all but an array of dozens of axes

# Given a size: that many bytes from the start of one file, as a row, and the file's length.
ReadHead = Callable[[int], tuple[np.ndarray, np.ndarray]]


def whole_header(read: ReadHead) -> tuple[Header, bytes]:
    """One file's header, checked against its length."""
    heads, sizes = read(HEAD_SIZE)
    if (size := header_size(heads[0, : min(sizes[0], PREAMBLE_SIZE)].tobytes())) > HEAD_SIZE:
        heads, sizes = read(min(size, int(sizes[0])))
    head = heads[0, : min(sizes[0], size)].tobytes()
    header = parse_header(head)
    header.check_length(int(sizes[0]))
    return header, head


@cache
def layout_dtype(rank: int) -> np.dtype[np.void]:
    names = "header_size", "header_checksum", "size", "swapped"
    axes = [(name, np.int64, (rank,)) for name in ("lengths", "steps")]
    return np.dtype([*((name, np.int64) for name in names), *axes])


def layout_of(header: Header, head: bytes) -> bytes:
    """One element of `layout_dtype`."""
    steps, step = [], header.dtype.itemsize
    for length in header.shape if header.fortran else header.shape[::-1]:
        steps.append(step)
        step *= length
    steps = steps if header.fortran else steps[::-1]
    numbers = header.size, checksum(head), header.file_size, header.swapped, *header.shape, *steps
    return np.array(numbers, np.uint64).tobytes()


def regions_in(
    fetch: Callable[[Copies], None], dtype: np.dtype[Any], layouts: np.ndarray
) -> Regions:
    swapped = layouts["swapped"] != 0 if layouts["swapped"].any() else None
    places = layouts["header_size"], layouts["lengths"], layouts["steps"]
    return Regions(fetch, dtype, *places, swapped)


def declared_kinds(fields: Mapping[str, Any] | None, names: Iterable[str]) -> dict[str, Field]:
    """For each name the kind that the user declared, or else Array."""
    kinds = checked_fields(dict.fromkeys(names, Array))
    for name, kind in ({} if fields is None else checked_fields(fields)).items():
        if name not in kinds:
            raise UsageError(f"fields names {name!r}, but there are only {list(kinds)}")
        if not isinstance(kind, Array | Image | Mask | Int | Float | Boxes | Keypoints):
            raise UsageError(f"{name!r} can be Array, Image, Mask, Int, Float, Boxes or Keypoints")
        kinds[name] = kind
    return kinds


def settled(kind: Any, dtype: np.dtype[Any], shape: tuple[int | None, ...]) -> Any:
    """`kind` with whatever it left open."""
    if not isinstance(kind, Array):
        return kind
    return Array(kind.dtype or dtype, shape if kind.shape is None else kind.shape, per=kind.per)


def settled_by_first(kind: Field, shape: tuple[int, ...]) -> Field:
    """Keypoints with the settings that only the real shape of a sample can give."""
    sample = np.broadcast_to(0, shape)
    return codec_of(kind).settled(sample) if isinstance(kind, Keypoints) else kind


def is_converted(field: Field) -> bool:
    """Whether the kind has one dtype, whatever the files hold, so that its codec must see them."""
    return isinstance(field, Boxes | Keypoints) or (
        isinstance(field, Int | Float) and field.per is not None
    )


def check_alike(header: Header, dtype: np.dtype[Any], rank: int) -> None:
    if (header.dtype, len(header.shape)) != (dtype, rank):
        raise BadValueError(
            f"it holds {header.dtype} of shape {header.shape}, but the first file holds {dtype} "
            f"of rank {rank}; all must agree in both"
        )


def check_fit(field: Any, dtype: np.dtype[Any], shape: tuple[int, ...]) -> None:
    if is_converted(field):
        codec_of(field).canonical(np.broadcast_to(np.zeros((), dtype), shape))
        return
    scalar, wanted = isinstance(field, Int | Float), field._shape
    if (
        not (np.can_cast(dtype, field._dtype) if scalar else dtype == field._dtype)
        or len(shape) != len(wanted)
        or any(length not in (None, got) for length, got in zip(wanted, shape, strict=True))
        or (isinstance(field, Image) and 0 in shape)
    ):
        raise BadValueError(
            f"it holds {dtype} of shape {shape}, but the field holds {field._dtype} of shape "
            f"{wanted}"
        )


def column_of(field: Any, regions: Regions) -> np.ndarray | Regions:
    if is_scalar(field):
        return np.asarray(resolve(regions), field._dtype)
    return regions


@contextmanager
def naming(path_of: Callable[[int], str | None]) -> Iterator[None]:
    """Adds the path of a failing row's file, unless that is None, to the cause."""
    try:
        yield
    except RowError as error:
        if (path := path_of(error.row)) is not None:
            error.cause = f"{path}: {error.cause}"
        raise
