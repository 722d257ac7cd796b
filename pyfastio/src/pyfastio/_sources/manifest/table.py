"""A manifest's cells as they are written, before any column has a kind."""

import marshal
import re
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, filterfalse, islice
from typing import Any, NamedTuple

from ..._data.fields import Field

BLOCK_ROWS = 512
REMEMBERED_CELLS = 1 << 16
_LOOKS = 64


def column_name(text: str) -> str:
    """Equal for the ways in which people spell one name."""
    return "_".join(text.replace("\u200b", "").replace("\ufeff", "").lower().split())


def loose_name(text: str) -> str:
    return re.sub(r"[\s_-]", "", column_name(text))


def is_text(cell: Any) -> bool:
    return isinstance(cell, str)


def is_empty(cell: Any) -> bool:
    return cell is None or cell == ""


def as_name(cell: Any) -> str:
    """The cell as the name of a file. In JSON, an id may be a number."""
    return cell.strip() if isinstance(cell, str) else str(cell) if type(cell) is int else ""


class RawColumn:
    """Text, or any values of JSON. Only one block of rows is Python objects at a time."""

    def __init__(self) -> None:
        self._packed = bytearray()
        # Where each block starts: among the bytes, the rows, and the cells that are not empty.
        self._offsets, self._rows, self._filled = (array("q", [0]) for _ in range(3))

    def extend(self, cells: list[Any]) -> None:
        self._packed += marshal.dumps(cells)
        self._offsets.append(len(self._packed))
        self._rows.append(len(self) + len(cells))
        empty = 0 if all(cells) else cells.count(None) + cells.count("")
        self._filled.append(self.filled + len(cells) - empty)

    def __len__(self) -> int:
        return self._rows[-1]

    @property
    def filled(self) -> int:
        """How many cells are not empty."""
        return self._filled[-1]

    def _block(self, number: int) -> list[Any]:
        cells: list[Any] = marshal.loads(self._packed[slice(*self._offsets[number : number + 2])])
        return cells

    def blocks(self) -> Iterator[list[Any]]:
        return map(self._block, range(len(self._rows) - 1))

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self.blocks())

    def find(self, test: Callable[[Any], object]) -> tuple[int, Any]:
        """The first row whose cell passes `test`, or else the first row; and that cell."""
        return next((pair for pair in enumerate(self) if test(pair[1])), (0, next(iter(self))))

    def row_of(self, text: str) -> int:
        return self.find(lambda cell: cell == text)[0]

    @cached_property
    def spread(self) -> list[Any]:
        """A few cells that are not empty, evenly spaced."""
        cells = []
        for place in range(0, self.filled, -(-self.filled // _LOOKS) or 1):
            number = bisect_right(self._filled, place) - 1
            filled = filterfalse(is_empty, self._block(number))
            cells.append(next(islice(filled, place - self._filled[number], None)))
        return cells

    @property
    def names(self) -> list[str]:
        """The cells of `spread` that could name a file, each once."""
        return list(dict.fromkeys(filter(None, map(as_name, self.spread))))

    def without_blanks(self) -> "RawColumn":
        """For numbers, among which a cell of nothing but spaces is empty, though it has quotes."""
        if not any(map(str.isspace, self.texts())):
            return self
        stripped = RawColumn()
        for block in self.blocks():
            stripped.extend([cell.strip() if is_text(cell) else cell for cell in block])
        return stripped

    def _texts_by_block(self) -> Iterator[Iterator[str]]:
        for block in self.blocks():
            yield filter(None, block if set(map(type, block)) == {str} else filter(is_text, block))

    @cached_property
    def _distinct_texts(self) -> list[str] | None:
        """None if they are too many to hold."""
        found: dict[str, None] = {}
        for texts in self._texts_by_block():
            found |= dict.fromkeys(texts)
            if len(found) > min(REMEMBERED_CELLS, len(self) // 16):
                return None
        return list(found)

    def texts(self) -> Iterable[str]:
        """The cells that hold some text, in order. Repeats may be left out."""
        if self._distinct_texts is None:
            return chain.from_iterable(self._texts_by_block())
        return self._distinct_texts


class Table(NamedTuple):
    names: list[str] | None  # None without a header
    columns: list[RawColumn]
    lines: Sequence[int]  # where each row starts, from 1
    delimiter: str | None  # None for JSON, whose values have types already
    header_line: int = 1
    passed_over: Sequence[tuple[int, str]] = ()  # lines that are no samples, and what they are
    kinds: Mapping[str, Field] = {}  # those that the format settles, by column
