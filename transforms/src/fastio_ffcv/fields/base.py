"""The base of fields."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from pyfastio._ffcv import ARGUMENTS_SIZE, CELLS, TypeId

from ..pipeline.operation import Operation

__all__ = ["ARG_TYPE", "Field"]

ARG_TYPE = np.dtype([("f0", "u1", ARGUMENTS_SIZE)])

# Given a size, gives a place in the file and the bytes that will lie there.
Malloc = Callable[[int], tuple[int, np.ndarray]]


class Field(ABC):
    """The base of fields, which say how values are stored in a `.beton` file.

    Each sample has a cell of fixed size for each field. Larger values are payloads, to which the
    cell points. To read a field of your own, give its class in the loader's `custom_fields`.

    Example:
        from fastio_ffcv.fields import BytesField

        class TextField(BytesField):
            def encode(self, destination, field, malloc):
                super().encode(destination, field.encode(), malloc)
    """

    @property
    @abstractmethod
    def metadata_type(self) -> np.dtype[Any]:
        """The dtype of a sample's cell."""

    @staticmethod
    @abstractmethod
    def from_binary(binary: np.ndarray) -> "Field":
        """Return the field that `to_binary` described.

        Args:
            binary: The field's 1024 bytes of arguments from the file, as a uint8 array.
        """

    @abstractmethod
    def to_binary(self) -> Any:
        """Return the field's arguments as a record of `ARG_TYPE`, to be stored in the file."""

    @abstractmethod
    def encode(self, destination: np.ndarray, field: Any, malloc: Malloc) -> None:
        """Store one value. It runs again for the same value if the sample does not fit the page.

        Args:
            destination: An array that holds the sample's one cell, to be filled.
            field: The value.
            malloc: A function from a size in bytes to a new payload: its pointer, and a uint8 array
                to fill.
        """

    @abstractmethod
    def get_decoder_class(self) -> type[Operation]:
        """Return the class of the decoder for a pipeline that does not begin with one."""


class _BuiltInField(Field):
    _type_id: ClassVar[TypeId]
    _decoder: ClassVar[type[Operation]]

    @property
    def metadata_type(self) -> np.dtype[Any]:
        return CELLS[self._type_id]

    def to_binary(self) -> Any:
        return np.zeros(1, ARG_TYPE)[0]

    def get_decoder_class(self) -> type[Operation]:
        return self._decoder


def _store(data: np.ndarray, malloc: Malloc) -> int:
    pointer, place = malloc(data.nbytes)
    place[:] = np.ascontiguousarray(data).reshape(-1).view(np.uint8)
    return pointer
