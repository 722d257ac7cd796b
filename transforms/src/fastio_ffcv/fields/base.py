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
    @property
    @abstractmethod
    def metadata_type(self) -> np.dtype[Any]:
        """The dtype of a sample's cell."""

    @staticmethod
    @abstractmethod
    def from_binary(binary: np.ndarray) -> "Field":
        """The field that wrote these 1024 bytes of arguments."""

    @abstractmethod
    def to_binary(self) -> Any:
        """A record of ARG_TYPE."""

    @abstractmethod
    def encode(self, destination: np.ndarray, field: Any, malloc: Malloc) -> None:
        """Fill the one cell of `destination` for the value `field`. It may run twice."""

    @abstractmethod
    def get_decoder_class(self) -> type[Operation]:
        """The decoder of a pipeline that names none."""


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
