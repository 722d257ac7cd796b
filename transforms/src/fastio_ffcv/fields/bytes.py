"""Bytes of any length."""

from typing import Any

import numpy as np

from pyfastio._ffcv import TypeId

from .._builtin import Decoder, decoded_state
from .._stored import Rows, StoredField
from ..pipeline.state import State
from .base import Field, Malloc, _BuiltInField, _store

__all__ = ["BytesDecoder", "BytesField"]


class BytesDecoder(Decoder):
    """Gives bytes or JSON as uint8 rows, padded with zeros to the file's longest value.

    Example:
        from fastio_ffcv.fields.decoders import BytesDecoder

        pipelines = {"text": [BytesDecoder()]}
    """

    def declare_state_and_memory(self, previous_state: State) -> tuple[State, Any]:
        self._longest = int(self.metadata["size"].max(initial=0))
        return decoded_state(previous_state, (self._longest,), np.dtype(np.uint8))

    def _decode(self, stored: StoredField, rows: Rows) -> Any:
        return stored.padded_bytes(rows, self._longest)


class BytesField(_BuiltInField):
    """Stores any number of bytes for each sample, given as `bytes` or as a uint8 array.

    Example:
        from fastio_ffcv import DatasetWriter
        from fastio_ffcv.fields import BytesField

        DatasetWriter("texts.beton", {"text": BytesField()}).from_indexed_dataset([(b"a cat",)])
    """

    _type_id = TypeId.BYTES
    _decoder = BytesDecoder

    @staticmethod
    def from_binary(binary: np.ndarray) -> Field:
        return BytesField()

    def encode(self, destination: np.ndarray, field: Any, malloc: Malloc) -> None:
        if isinstance(field, bytes | bytearray | memoryview):
            field = np.frombuffer(field, np.uint8)
        data = np.asarray(field).astype(np.uint8, copy=False)
        if data is not field and not np.array_equal(data, field):
            raise ValueError("a BytesField holds values from 0 to 255; view the array as uint8")
        destination["ptr"], destination["size"] = _store(data, malloc), data.size
