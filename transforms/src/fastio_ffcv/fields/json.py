"""JSON values, stored as text that ends with a NUL."""

import json
from typing import Any

import numpy as np

from pyfastio._ffcv import TypeId, parse_json

from .base import Field, Malloc
from .bytes import BytesField

__all__ = ["JSONField"]


class JSONField(BytesField):
    """Stores a value that `json` can write. A loader gives its bytes, which `unpack` parses.

    Example:
        from fastio_ffcv import DatasetWriter, Loader
        from fastio_ffcv.fields import JSONField

        DatasetWriter("tags.beton", {"tags": JSONField()}).from_indexed_dataset([(["cat"],)])
        for (rows,) in Loader("tags.beton", 1):
            assert JSONField.unpack(rows) == [["cat"]]
    """

    _type_id = TypeId.JSON

    @staticmethod
    def from_binary(binary: np.ndarray) -> Field:
        return JSONField()

    def encode(self, destination: np.ndarray, field: Any, malloc: Malloc) -> None:
        super().encode(destination, json.dumps(field).encode() + b"\0", malloc)

    @staticmethod
    def unpack(batch: Any) -> Any:
        """Return the values of a batch as a list, or the value of one row.

        Args:
            batch: What `BytesDecoder` gave, or one row of it, as an array or a tensor on the CPU.
        """
        rows = np.asarray(batch)
        if rows.ndim > 1:
            return [JSONField.unpack(row) for row in rows]
        return parse_json(rows.tobytes().partition(b"\0")[0])
