"""What a kind's codec does. `kinds.py` says which codec each kind has.

A canonical value is the one form in which a kind keeps a value: an array, bytes, an EncodedFile,
or a Stretch.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from .._base.errors import BadValueError, map_rows
from .._data.columns import Column, resolve
from .._data.contents import Contents
from .._data.fields import Field
from .._data.stretches import LongFile, Stretch

_Kind = TypeVar("_Kind", bound=Field, covariant=True)
BYTES = (bytes, bytearray, memoryview)


class EncodedFile(NamedTuple):
    """The untouched contents of a file, such as an image or a sound."""

    data: bytes


class Payloads(Protocol):
    """What a pack holds of one field, for the rows of a chunk."""

    def cell(self, name: str) -> np.ndarray:
        """Each row's number in one of the codec's `table_columns`, or its "size"."""

    def contents(self) -> Contents: ...

    def with_side_data(self) -> tuple[Contents, Contents | None]: ...

    def arrays(self, shapes: np.ndarray, dtype: np.dtype[Any]) -> Column:
        """The payloads as raw arrays, which are not read yet."""


class Codec(ABC, Generic[_Kind]):
    """All that sources and packs know of a kind. Its methods raise RowError for a bad value.

    The defaults suit a kind whose canonical values are bytes.
    """

    takes_files: ClassVar[bool] = False  # Whether a path in a table stands for the file's contents.
    extensions: ClassVar[Collection[str]] = ()  # They have a dot, and are in lower case.

    def __init__(self, field: _Kind) -> None:
        self.field = field

    @classmethod
    def suits(cls, field_name: str, extension: str) -> bool:
        """Whether files with this extension are of this kind, unless the user says otherwise."""
        return extension in cls.extensions

    # Settings that a declaration leaves open are taken from a first sample.

    @property
    def unsettled(self) -> bool:
        """Whether the field has settings that are still open."""
        return False

    @property
    def usable(self) -> bool:
        """Whether a source may keep the field as it is, if no sample can settle it."""
        return not self.unsettled

    def settled(self, value: Any) -> Field:
        """The field, with its open settings taken from a value as users give it."""
        return self.field

    def settled_by_file(self, data: bytes, declared: bool) -> Field:
        """`settled` for a file's contents. Unless the field was `declared`, all is left open."""
        return self.field

    # Canonical values.

    @abstractmethod
    def canonical(self, value: Any) -> Any:
        """A private copy of a value as users give it."""

    def _refusal(self, value: Any) -> BadValueError:
        return BadValueError(f"expected {type(self.field).__name__}, got {type(value).__name__}")

    def from_file(self, data: bytes) -> Any:
        """The canonical value of a file's contents."""
        return data

    def from_text(self, data: bytes) -> Any:
        """The canonical value of one that is written out in UTF-8."""
        self.column([data])  # So that packing refuses what loading would.
        return data

    def exported(self, value: Any) -> Any:
        """A canonical value in a form that other programs read."""
        return value

    def file_extension(self, value: Any) -> str:
        """The extension for a file that holds a canonical value."""
        return ".bin"

    @property
    def has_lengths(self) -> bool:
        """Whether samples can be grouped by `length`."""
        return False

    def length(self, value: Any) -> float:
        """The length of a canonical value, without decoding it if that can be avoided."""
        return len(value)

    # Columns.

    @abstractmethod
    def column(self, values: Sequence[Any]) -> Column:
        """A column from one canonical value for each row."""

    def files_column(self, files: Contents) -> Column:
        """A column from one file for each row. Override it to avoid Python for each sample."""
        return self.column(map_rows(self.from_file, files.each()))

    def decoded(self, value: Any) -> Any:
        """What a user sees of one canonical value."""
        column = self.column([value])
        if isinstance(column, list):
            return column[0]
        sample = resolve(column)[0]
        return sample.item() if sample.ndim == 0 else sample

    # A pack holds a payload for each value, and may have numbers and side data beside it.

    def table_columns(self) -> list[tuple[str, str]]:
        """The name and dtype of each number that a pack's table holds beside the payload."""
        return []

    @property
    def side_data(self) -> str | None:
        """The name of the side data, if the payloads may have any."""
        return None

    needs_side_data: ClassVar[bool] = False  # Whether it is read whenever its payload is.

    def packed(self, value: Any) -> list[Any]:
        """A canonical value's payload, then its numbers, and then any side data."""
        return [value]

    def packed_recoded(self, value: Any) -> list[Any]:
        """`packed`, where the payload may take a form that decodes faster to the same value."""
        return self.packed(value)

    def packed_values(self, payloads: Payloads) -> list[Any]:
        """The canonical values that `packed` was given."""
        return payloads.contents().each()

    def packed_column(self, payloads: Payloads) -> Column:
        return self.column(self.packed_values(payloads))

    # A kind that runs in time may take a Stretch as a value, in `column` and `length` too.

    cuts: ClassVar[bool] = False

    def settled_by_long_file(self, file: LongFile, declared: bool) -> Field:
        """`settled_by_file`, for a file of which little should be read."""
        return self.field

    def packed_stretch(self, stretch: Stretch) -> list[Any]:
        """The numbers of `table_columns`, once the stretch is known to decode."""
        raise NotImplementedError
