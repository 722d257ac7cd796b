"""What the speech operations share: a column as sounds of `(time, width)` floats."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import (
    BlameField,
    Chain,
    Chunk,
    ChunkOp,
    Column,
    Device,
    DeviceChunk,
    Tensors,
    carrier_dtype,
    flat,
    from_flat,
    integer,
    shapes_of,
)
from pyfastio.fields import Array, Audio, Field

from .._on_device.casts import refuse_long_doubles
from .._shared.settings import number

FLOAT = np.dtype(np.float32)


@dataclasses.dataclass(frozen=True)
class WhisperBands(Array):
    """A padded sound as `(features, frames)`, with time last. Never in a source."""


def not_negative(name: str, value: float) -> float:
    if (checked := number(name, value)) < 0:
        raise UsageError(f"{name} cannot be negative: {value!r}")
    return checked


def positive(name: str, value: float) -> float:
    if (checked := number(name, value)) <= 0:
        raise UsageError(f"{name} must be positive, not {value!r}")
    return checked


def extent(name: str, value: int, minimum: int) -> int:
    """A number of samples or frames, small enough that no size made from it wraps round."""
    if (checked := integer(name, value, minimum)) >= 1 << 31:
        raise UsageError(f"{name} must be below 2**31, not {checked}")
    return checked


def _floats(chunk: Chunk, name: str) -> Chain:
    if (chain := chunk.chain(name)).dtype == FLOAT:
        return chain
    column = chunk.arrays(name)
    return Chain.over(from_flat(flat(column).astype(FLOAT), shapes_of(column)))


def resized(sounds: Chain, lengths: Any) -> np.ndarray:
    """The shapes of sounds of other lengths."""
    shapes = sounds.shapes
    shapes[:, 0] = lengths
    return shapes


class SoundOp(ChunkOp):
    """The base of audio operations, which take floats of any width and give float32."""

    _looks: ClassVar[bool] = False  # Whether it needs the values in Python, which ends a chain.

    def _output_kind(self, name: str, field: Any) -> Field:
        """The kind of one field after this step."""
        assert isinstance(field, Field)
        return field

    def _on_host(self, sounds: Chain, field: Any, parameters: Any) -> Column:
        raise NotImplementedError

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        outputs = dict(fields)
        for name in names:
            field: Any = fields[name]
            if carrier_dtype(field.dtype).kind != "f":
                raise UsageError(f"{name!r} is {field.dtype}; declare it as float32")
            if field.per is not None:
                raise UsageError(f"{name!r} has an entry for each box, not for each moment")
            outputs[name] = self._output_kind(name, dataclasses.replace(field, dtype="float32"))
        return outputs

    def _only_chains(self, fields: Mapping[str, Field], names: Sequence[str]) -> bool:
        return not self._looks and all(getattr(fields[n], "dtype", "") == "float32" for n in names)

    def _column(self, chunk: Chunk, name: str, parameters: Any) -> Column:
        return self._on_host(_floats(chunk, name), chunk.fields[name], parameters)

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: Any) -> None:
        for name in names:
            with BlameField(name):
                chunk.columns[name] = self._column(chunk, name, parameters)


class PortableSoundOp(SoundOp):
    """An audio operation that a device can run too, as its results' shapes need no values."""

    def _on_device(self, device: Device, sounds: Tensors, field: Any, parameters: Any) -> Tensors:
        """Do `_on_host`'s work on contiguous float32 tensors."""
        raise NotImplementedError

    def _check_device(self, fields: Mapping[str, Field], names: Sequence[str]) -> None:
        refuse_long_doubles(fields, names)

    def _replaces_on_device(self, names: Sequence[str]) -> Iterable[str]:
        return names

    def _apply_on_device(self, chunk: DeviceChunk, names: Sequence[str], parameters: Any) -> None:
        for name in names:
            tensors, field = chunk.tensors(name), chunk.fields[name]
            sounds = Tensors(tensors.flat().float().contiguous(), tensors.shapes)
            chunk.columns[name] = self._on_device(chunk.device, sounds, field, parameters)


def known_rate(name: str, field: Any) -> int:
    if field.sample_rate is None:
        raise UsageError(f"the sample rate of {name!r} is unknown; declare Audio(sample_rate=...)")
    return int(field.sample_rate)


def check_rate(name: str, field: Audio, wanted: int) -> None:
    if (rate := known_rate(name, field)) != wanted:
        raise UsageError(
            f"{name!r} is at {rate} Hz, not {wanted}; convert it with fio.AudioFolder(root, "
            f"sample_rate={wanted}), or put T.Resample({wanted}) before this step"
        )


def check_mono(name: str, field: Audio) -> None:
    if field.channels != 1:
        raise UsageError(
            f"{name!r} has {field.channels} channels; mix them with fio.AudioFolder(root, "
            "channels=1), or declare Audio(remix=True)"
        )
