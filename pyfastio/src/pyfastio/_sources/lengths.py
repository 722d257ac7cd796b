"""Every sample's length in one field, found as cheaply as its source allows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from .._base.errors import RowError, UsageError
from .._data.columns import shapes_of
from .._data.fields import Array, Audio, describe_fields, is_scalar
from .._media.values import EncodedFile
from .._system.blame import is_samples_fault
from .folder.audio import AudioFolder
from .npy.files import NumpyFiles
from .npy.rows import NumpyRows
from .packed.file import PackedFile
from .source import Source, spread_over

_IDS_AT_ONCE = 1 << 14

_Read = Callable[[np.ndarray], np.ndarray]


def _from_tables(source: Source, name: str, ids: np.ndarray) -> np.ndarray:
    if is_scalar(source.fields[name]):
        return np.asarray(source._read(ids, [name])[name])
    if isinstance(source, PackedFile):
        return source._rows(ids)[f"{name}/axis0"].copy()
    column = source._read(ids, [name])[name]
    assert not isinstance(column, list)
    return shapes_of(column)[:, 0]


def _from_sample(source: Source, name: str, ids: np.ndarray) -> np.ndarray:
    index, field = ids.item(), source.fields[name]
    if isinstance(source, AudioFolder) and (length := source._stated_length(index)):
        return np.array([length])
    value = source._values(index, [name])[name]
    if isinstance(field, Audio) and isinstance(value, EncodedFile):
        from .._media.audio import decode as _sound

        return np.array([_sound.length(value.data, field)])
    return np.array([len(value)])


def _read_lengths(source: Source, read: _Read, ids: np.ndarray) -> np.ndarray:
    """0 for a bad sample, which is reported when its turn comes."""
    try:
        return read(ids)
    except RowError as error:
        if not is_samples_fault(error):  # other ranks may get its length, and so another order
            raise source._data_error(int(ids[error.row]), error)  # noqa: B904
    if len(ids) == 1:
        return np.zeros(1)
    return np.concatenate([_read_lengths(source, read, half) for half in np.array_split(ids, 2)])


def lengths_of(source: Source, name: str) -> np.ndarray:
    field = source.fields.get(name)
    varies = isinstance(field, Audio | Array) and (field._shape or ())[:1] == (None,)
    if not (varies or (field and is_scalar(field))):
        raise UsageError(
            f"bucket_by names {name!r}, which is no audio, number, or array whose first axis "
            f"varies, among {describe_fields(source.fields)}; it also takes one length per sample"
        )
    source = source._for_scanning()
    in_tables = not varies or isinstance(source, PackedFile | NumpyFiles | NumpyRows)
    read = partial(_from_tables if in_tables else _from_sample, source, name)
    step, lengths = _IDS_AT_ONCE if in_tables else 1, np.empty(len(source))
    for start in range(0, len(source), step):
        ids = np.arange(start, min(start + step, len(source)))
        lengths[ids] = _read_lengths(source, read, ids)
    for index in () if source._repeatable else spread_over(len(source)):
        (again,) = _read_lengths(source, read, np.array([index]))
        if again != lengths[index]:
            raise UsageError(
                f"bucket_by needs lengths that stay the same, but {source._describe(index)} gave "
                f"{lengths[index]:g} and then {again:g}; pass one length per sample instead"
            )
    return lengths
