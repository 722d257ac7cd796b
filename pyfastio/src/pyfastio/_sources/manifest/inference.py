"""From a table's cells to fields: which kind each column is, and its values."""

import json
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..._data.fields import (
    Array,
    Bytes,
    Field,
    Float,
    Int,
    Json,
    Text,
    is_scalar,
)
from ..._media.kinds import FILE_EXTENSIONS, codec_of, extension_of, media_kind
from ..._system.listing import composed, is_file
from . import numbers
from .columns import ColumnCells, Files, Numbers, Texts
from .text import LineError, Table

_URL = re.compile(r"[a-zA-Z][\w+.-]+://")
_LOOKS = 64
_EMPTY = "it has no value"
# In these columns `1,2` or `12 345` is two things, and not one number.
_SEPARATORS = {"label": " ", **dict.fromkeys(("labels", "classes", "tags", "categories"), "[, ]")}


def _spread(cells: Sequence[Any]) -> list[Any]:
    present = [cell for cell in cells if cell is not None and cell != ""]
    return present[:: -(-len(present) // _LOOKS) or 1]


def file_extension(cells: Sequence[Any]) -> str | None:
    """The commonest, if most cells are the paths of files that fastio decodes."""
    some = _spread(cells)
    paths = [cell.strip() for cell in some if isinstance(cell, str) and not _URL.match(cell)]
    found = Counter(
        e for path in paths if "." in path and (e := extension_of(path)) in FILE_EXTENSIONS
    )
    return max(found, key=found.__getitem__) if found and 2 * found.total() >= len(some) else None


class Reader:
    """Interprets the columns of one table."""

    def __init__(self, table: Table, path: str, root: str, decimal: str | None, exif: bool) -> None:
        self._table, self._path, self._root = table, path, root
        self._decimal, self._exif = decimal, exif
        self._values: dict[str, dict[str, int | float | None]] = {}
        for line, what in table.passed_over:
            warnings.warn(f"{path}, line {line}: passed over {what}", stacklevel=3)

    def _warn(self, row: int, text: str) -> None:
        warnings.warn(f"{self._path}, line {self._table.lines[row]}: {text}", stacklevel=5)

    def is_rare(self, name: str, cells: Sequence[Any]) -> bool:
        """Whether it is a JSON key that too few rows have to make a field, which is reported."""
        if 2 * cells.count(None) <= len(cells):
            return False
        row = next((row for row, cell in enumerate(cells) if cell is not None), 0)
        self._warn(row, f"passed over {name!r}, which most rows lack; to read it, pass `fields`")
        return True

    def finds_files(self, cells: Sequence[Any]) -> bool:
        return any(is_file(self._root, str(cell).strip()) for cell in _spread(cells))

    @cached_property
    def _marks(self) -> set[str]:
        columns = [c for c in self._table.columns if all(map(_is_number_text, _spread(c)))]
        return {mark for c in columns for mark in numbers.marks_shown(filter(_is_text, set(c)))}

    def _mark(self, name: str, cells: Sequence[Any]) -> str:
        if self._decimal:
            return self._decimal
        texts = [cell if isinstance(cell, str) else "" for cell in cells]
        if not re.search("[.,]", "".join(texts)):
            return "."
        table = self._table
        return numbers.decimal_mark(name, texts, table.lines, self._marks, table.delimiter or "")

    def infer(self, name: str, cells: Sequence[Any]) -> Field:
        if extension := file_extension(cells):
            return media_kind(name, extension, self._exif) or Bytes()
        return (
            self._infer_json(name, cells)
            if self._table.delimiter is None
            else self._infer_text(name, cells)
        )

    def _infer_json(self, name: str, cells: Sequence[Any]) -> Field:
        types = set(map(type, cells)) - {type(None)}
        if types <= {str}:
            return Text()
        if types <= {int, float, bool} and all(abs(c) < 2**63 for c in cells if type(c) is int):
            return _number_kind(name, [cell for cell in cells if cell is not None])
        if str in types and types <= {str, int, float}:
            minority = Counter(_is_text(c) for c in cells if c is not None).most_common()[-1][0]
            row = next(n for n, c in enumerate(cells) if c is not None and _is_text(c) == minority)
            self._warn(
                row,
                f"{name!r} is {cells[row]!r:.40}, so it mixes text and numbers and is kept as "
                "Json; declare its kind in `fields`",
            )
        return Json()

    def _holds_numbers(self, name: str, cells: Sequence[str], distinct: Collection[str]) -> bool:
        if not any(map(_is_number_text, _spread(cells))):
            return False
        if name in _SEPARATORS and re.search(_SEPARATORS[name], "".join(distinct)):
            return False
        others = {text for text in distinct if not numbers.is_number(text)}
        if name != "label":  # where NaN is the name of something
            others = {text for text in others if not numbers.is_special(text)}
        odd = [row for row, cell in enumerate(cells) if cell in others] if others else []
        if 0 < 2 * len(odd) < len(cells) - cells.count(""):
            self._warn(
                odd[0],
                f"column {name!r} is kept as Text, since {cells[odd[0]]!r:.40} is not a plain "
                "number, as most of its values are; declare its kind in `fields`",
            )
        return not odd

    def _infer_text(self, name: str, cells: Sequence[str]) -> Field:
        distinct = dict.fromkeys(filter(None, cells))
        if not self._holds_numbers(name, cells, distinct):
            return Text()
        values = self._parsed(name, cells)
        # Such as 1.1 and 1.10, which may be two classes.
        fractions = (text for text, value in values.items() if value and value % 1)
        if name == "label" and (twins := _first_twins(fractions, values.__getitem__)):
            raise LineError(
                self._table.lines[cells.index(twins[1])],
                f"the labels {twins[0]!r} and {twins[1]!r} are the same number; declare the "
                "column's kind in `fields`: Text keeps them apart",
            )
        return _number_kind(name, values.values())

    def _parsed(self, name: str, cells: Sequence[Any]) -> dict[str, int | float | None]:
        if name not in self._values:
            mark, texts = self._mark(name, cells), dict.fromkeys(filter(_is_text, cells))
            self._values[name] = {text: numbers.parse(text.strip(), mark) for text in texts if text}
        return self._values[name]

    def _check_spellings(self, labels: Sequence[Any]) -> None:
        names = (label for label in dict.fromkeys(filter(_is_text, labels)) if len(label) > 1)
        if twins := _first_twins(names, _bare):
            self._warn(
                labels.index(twins[1]),
                f"the labels {twins[0]!r:.60} and {twins[1]!r:.60} look alike, but count as two",
            )

    def _numbers(self, name: str, field: Field, cells: Sequence[Any]) -> Numbers:
        parsed, whole = self._parsed(name, cells), isinstance(field, Int)
        values, faults = [], {}
        for row, cell in enumerate(cells):
            value = parsed.get(cell) if isinstance(cell, str) else cell
            if cell is None or cell == "":
                faults[row], value = _EMPTY, 0
            elif not _fits(value, whole):
                cure = "declare it as Text, or pass classes='sorted'" if name == "label" else ""
                raise LineError(
                    self._table.lines[row],
                    f"{cell!r:.60} in column {name!r} is not {'an int64' if whole else 'a number'}"
                    f"; {cure or 'correct it, or declare another kind in `fields`'}",
                )
            values.append(value)
        return Numbers(np.array(values, np.int64 if whole else np.float64), faults)

    def _texts(self, field: Field, cells: Sequence[Any]) -> Texts:
        if self._table.delimiter is not None:
            blank = () if isinstance(field, Text | Bytes) else ("",)
            return Texts(cells, {row: _EMPTY for row, cell in enumerate(cells) if cell in blank})
        plain = isinstance(field, Text | Bytes)
        texts = [
            c if plain and _is_text(c) else json.dumps(c, separators=(",", ":")) for c in cells
        ]
        absent = [] if isinstance(field, Json) else [n for n, c in enumerate(cells) if c is None]
        return Texts(texts, dict.fromkeys(absent, _EMPTY))

    def _files(self, name: str, field: Field, cells: Sequence[Any]) -> Files:
        paths = [cell.strip() if isinstance(cell, str) else "" for cell in cells]
        faults = {row: "it names no file" for row, path in enumerate(paths) if not path}
        if not self.finds_files(paths):
            row = next((row for row, path in enumerate(paths) if path), 0)
            raise LineError(
                self._table.lines[row],
                f"column {name!r} names {cells[row]!r:.200}, but neither that file nor others "
                f"of the column are in {self._root}; if they lie elsewhere, pass root=",
            )
        return Files(self._root, paths, faults)

    def cells(self, name: str, field: Field, cells: Sequence[Any]) -> ColumnCells:
        result: ColumnCells
        holds_npy = isinstance(field, Array) and file_extension(cells) == ".npy"
        if codec_of(field).takes_files or holds_npy:
            result = self._files(name, field, cells)
        elif is_scalar(field):
            result = self._numbers(name, field, cells)
        else:
            result = self._texts(field, cells)
            if name == "label":
                self._check_spellings(cells)
        return self._reported(name, result)

    def _reported(self, name: str, cells: ColumnCells) -> ColumnCells:
        if cells.faults:
            self._warn(
                min(cells.faults),
                f"{len(cells.faults)} row(s), from this one on, have no value for {name!r}; "
                "reading that field of one is an error",
            )
        return cells

    def labels(
        self, cells: Sequence[Any], classes: list[str] | None
    ) -> tuple[ColumnCells, list[str]]:
        """Each label's place among `classes`, or else among those that there are, sorted."""
        texts = [composed(c if _is_text(c) else "" if c is None else json.dumps(c)) for c in cells]
        if classes is None:
            self._check_spellings(texts)
            classes = sorted(set(texts) - {""})
        places = {"": 0} | {composed(name): place for place, name in enumerate(classes)}
        if unknown := [row for row, text in enumerate(texts) if text not in places]:
            cause = f"the label {texts[unknown[0]]!r:.60} is not in `classes`"
            raise LineError(self._table.lines[unknown[0]], cause)
        faults = {row: _EMPTY for row, text in enumerate(texts) if not text}
        values = np.array([places[text] for text in texts], np.int64)
        return self._reported("label", Numbers(values, faults)), classes


def _is_text(cell: Any) -> bool:
    return isinstance(cell, str)


def _is_number_text(cell: Any) -> bool:
    return isinstance(cell, str) and numbers.is_number(cell)


def _fits(value: Any, whole: bool) -> bool:
    if isinstance(value, int):
        return -(2**63) <= value < 2**63
    return isinstance(value, float) and (not whole or (value.is_integer() and abs(value) <= 2**53))


def _number_kind(name: str, values: Collection[Any]) -> Field:
    if name == "label":  # pandas and numpy save class numbers as 3.0
        return Int() if all(_fits(value, True) for value in values) else Float()
    return Float() if any(isinstance(value, float) for value in values) else Int()


def _bare(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().strip(". ")


def _first_twins(texts: Iterable[str], key: Callable[[str], Any]) -> tuple[str, str] | None:
    seen: dict[Any, str] = {}
    return next(((first, t) for t in texts if (first := seen.setdefault(key(t), t)) != t), None)
