"""Every sample's length in one field, found as cheaply as its source allows."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol, Self

import numpy as np

from .._base.errors import DataError, RowError, UsageError
from .._base.spread import spread_over
from .._data.columns import Column
from .._data.fields import Field, describe_fields, is_scalar
from .._media.kinds import codec_of
from .._system.blame import is_samples_fault

_IDS_AT_ONCE = 1 << 14

_Read = Callable[[np.ndarray], np.ndarray]


class _Source(Protocol):
    """What is needed here of `Source`, which imports this module."""

    fields: dict[str, Field]

    @property
    def _repeatable(self) -> bool: ...
    def __len__(self) -> int: ...
    def _read(self, ids: np.ndarray, names: Sequence[str]) -> dict[str, Column]: ...
    def _values(self, index: int, names: Sequence[str]) -> dict[str, Any]: ...
    def _stated_lengths(self, ids: np.ndarray, name: str) -> np.ndarray | None: ...
    def _for_scanning(self) -> Self: ...
    def _describe(self, index: int) -> str: ...
    def _data_error(self, index: int, error: RowError) -> DataError: ...


def _stated(source: _Source, name: str, ids: np.ndarray) -> np.ndarray:
    if is_scalar(source.fields[name]):
        return np.asarray(source._read(ids, [name])[name])
    stated = source._stated_lengths(ids, name)
    return np.full(len(ids), -1) if stated is None else stated


def _measured(source: _Source, name: str, ids: np.ndarray) -> np.ndarray:
    value = source._values(ids.item(), [name])[name]
    return np.array([codec_of(source.fields[name]).length(value)])


def read_or_zeros(source: _Source, read: _Read, ids: np.ndarray, *shape: int) -> np.ndarray:
    """A bad sample gets zeros of this shape, and is reported when its turn comes."""
    try:
        return read(ids)
    except RowError as error:
        if not is_samples_fault(error):  # other ranks may get its length, and so another order
            raise source._data_error(int(ids[error.row]), error)  # noqa: B904
    if len(ids) == 1:
        return np.zeros((1, *shape))
    halves = np.array_split(ids, 2)
    return np.concatenate([read_or_zeros(source, read, half, *shape) for half in halves])


def lengths_of(source: _Source, name: str, option: str | None = None) -> np.ndarray:
    """`option` is the one that named the field, if any did."""
    advice = "; it also takes one length per sample" if option else ""
    option = option or "lengths()"
    field = source.fields.get(name)
    if field is None or not codec_of(field).has_lengths:
        raise UsageError(
            f"{option} names {name!r}, which is no audio, number, or array whose first axis "
            f"varies, among {describe_fields(source.fields)}{advice}"
        )
    source = source._for_scanning()
    lengths, measure = np.empty(len(source)), partial(_measured, source, name)
    for start in range(0, len(source), _IDS_AT_ONCE):
        ids = np.arange(start, min(start + _IDS_AT_ONCE, len(source)))
        lengths[ids] = read_or_zeros(source, partial(_stated, source, name), ids)
    for index in [] if is_scalar(field) else (lengths < 0).nonzero()[0].tolist():
        (lengths[index],) = read_or_zeros(source, measure, np.array([index]))
    for index in () if source._repeatable else spread_over(len(source)):
        (again,) = read_or_zeros(source, measure, np.array([index]))
        if again != lengths[index]:
            raise UsageError(
                f"{option} needs lengths that stay the same, but {source._describe(index)} gave "
                f"{lengths[index]:g} and then {again:g}; pass one length per sample instead"
            )
    return lengths
