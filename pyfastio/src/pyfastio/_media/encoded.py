"""The base of the codecs of kinds whose values may be files, such as images and sounds."""

import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np

from .._base.errors import map_rows
from .._data.columns import Column
from .._data.fields import Numeric
from .._native import lib
from .arrays import NumericCodec
from .codec import EncodedFile, Payloads
from .given_files import given_file
from .npy import MAGIC as NPY_MAGIC

_Kind = TypeVar("_Kind", bound=Numeric, covariant=True)


class EncodedCodec(NumericCodec[_Kind]):
    """Each canonical value is an EncodedFile or an array, and a pack records which."""

    takes_files = True
    signatures: ClassVar[Mapping[str, bytes]] = {}  # How the files of each extension start.

    @abstractmethod
    def decode(self, data: bytes) -> np.ndarray:
        """One whole file as an array of the field."""

    def canonical(self, value: Any) -> Any:
        return given_file(value) or super().canonical(value)

    def from_file(self, data: bytes) -> Any:
        return super().from_file(data) if data.startswith(NPY_MAGIC) else EncodedFile(data)

    def file_extension(self, value: Any) -> str:
        if not isinstance(value, EncodedFile):
            return super().file_extension(value)
        for extension, signature in self.signatures.items():
            if re.match(signature, value.data, re.DOTALL):
                return extension
        return ".bin"

    def shape_of(self, value: Any) -> tuple[int, ...]:
        return () if isinstance(value, EncodedFile) else super().shape_of(value)

    def _array(self, value: np.ndarray | EncodedFile) -> np.ndarray:
        return self.decode(value.data) if isinstance(value, EncodedFile) else value

    def column(self, values: Sequence[Any]) -> Column:
        return super().column(map_rows(self._array, values))

    def table_columns(self) -> list[tuple[str, str]]:
        return [("encoding", "|u1"), *super().table_columns()]

    def packed(self, value: Any) -> list[Any]:
        if not isinstance(value, EncodedFile):
            payload, *rest = super().packed(value)
            return [payload, lib.FASTIO_ENCODING_RAW, *rest]
        # Every file is decoded here, so that damage stops the packing and not the training.
        lengths = self._varying(self.decode(value.data).shape)
        return [value.data, lib.FASTIO_ENCODING_OTHER, *lengths, b""]

    @staticmethod
    def _is_raw(payloads: Payloads) -> np.ndarray:
        raw: np.ndarray = payloads.cell("encoding") == lib.FASTIO_ENCODING_RAW
        return raw

    def packed_values(self, payloads: Payloads) -> list[Any]:
        contents, raw = payloads.contents().each(), self._is_raw(payloads)
        shapes = self._packed_shapes(payloads, raw).tolist()
        return [
            self._raw_array(data, shape) if is_raw else EncodedFile(data)
            for data, shape, is_raw in zip(contents, shapes, raw, strict=True)
        ]

    def packed_column(self, payloads: Payloads) -> Column:
        if self._is_raw(payloads).all():
            return super().packed_column(payloads)
        return self.column(self.packed_values(payloads))
