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
    """The cells themselves, as (B, 1) of the `dtype` that a subclass sets."""

    dtype: Any

    def declare_state_and_memory(self, previous_state: State) -> tuple[State, Any]:
        return decoded_state(previous_state, (1,), self.dtype)

    def _decode(self, stored: StoredField, rows: Rows) -> Any:
        return stored.cells[rows.ids].reshape(-1, 1).astype(self.dtype, copy=False)


class IntDecoder(BasicDecoder):
    dtype = np.dtype(np.int64)


class FloatDecoder(BasicDecoder):
    dtype = np.dtype(np.float64)


class _Number(_BuiltInField):
    def encode(self, destination: np.ndarray, field: Any, malloc: Malloc) -> None:
        # Arrays and tensors of one element count too.
        destination[0] = field.item() if hasattr(field, "item") else field


class IntField(_Number):
    _type_id = TypeId.INT
    _decoder = IntDecoder

    @staticmethod
    def from_binary(binary: np.ndarray) -> Field:
        return IntField()


class FloatField(_Number):
    _type_id = TypeId.FLOAT
    _decoder = FloatDecoder

    @staticmethod
    def from_binary(binary: np.ndarray) -> Field:
        return FloatField()
