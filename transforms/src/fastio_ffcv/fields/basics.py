"""Integers and floats, which lie in the rows themselves."""

from typing import Any

import numpy as np

from pyfastio._ffcv import TypeId

from .._builtin import Decoder, decoded_state
from .._stored import Rows, StoredField
from ..pipeline.state import State
from .base import Field, Malloc, _BuiltInField

__all__ = ["BasicDecoder", "FloatDecoder", "FloatField", "IntDecoder", "IntField"]


class BasicDecoder(Decoder):
    """The base of decoders that give a field's cells as `(B, 1)`. A subclass sets `dtype`.

    Example:
        from fastio_ffcv.fields.basics import BasicDecoder

        class Int32Decoder(BasicDecoder):
            dtype = np.dtype("int32")
    """

    dtype: Any

    def declare_state_and_memory(self, previous_state: State) -> tuple[State, Any]:
        return decoded_state(previous_state, (1,), self.dtype)

    def _decode(self, stored: StoredField, rows: Rows) -> Any:
        return stored.cells[rows.ids].reshape(-1, 1).astype(self.dtype, copy=False)


class IntDecoder(BasicDecoder):
    """Gives the values of an `IntField` as int64 `(B, 1)`.

    Example:
        from fastio_ffcv.fields.decoders import IntDecoder
        from fastio_ffcv.transforms import Squeeze, ToTensor

        pipelines = {"label": [IntDecoder(), ToTensor(), Squeeze(1)]}
    """

    dtype = np.dtype(np.int64)


class FloatDecoder(BasicDecoder):
    """Gives the values of a `FloatField` as float64 `(B, 1)`.

    Example:
        from fastio_ffcv.fields.decoders import FloatDecoder
        from fastio_ffcv.transforms import ToTensor

        pipelines = {"target": [FloatDecoder(), ToTensor()]}
    """

    dtype = np.dtype(np.float64)


class _Number(_BuiltInField):
    def encode(self, destination: np.ndarray, field: Any, malloc: Malloc) -> None:
        # Arrays and tensors of one element count too.
        destination[0] = field.item() if hasattr(field, "item") else field


class IntField(_Number):
    """Stores an int64 for each sample.

    Example:
        from fastio_ffcv import DatasetWriter
        from fastio_ffcv.fields import IntField

        DatasetWriter("labels.beton", {"label": IntField()}).from_indexed_dataset([(3,), (7,)])
    """

    _type_id = TypeId.INT
    _decoder = IntDecoder

    @staticmethod
    def from_binary(binary: np.ndarray) -> Field:
        return IntField()


class FloatField(_Number):
    """Stores a float64 for each sample.

    Example:
        from fastio_ffcv import DatasetWriter
        from fastio_ffcv.fields import FloatField

        DatasetWriter("targets.beton", {"target": FloatField()}).from_indexed_dataset([(0.5,)])
    """

    _type_id = TypeId.FLOAT
    _decoder = FloatDecoder

    @staticmethod
    def from_binary(binary: np.ndarray) -> Field:
        return FloatField()
