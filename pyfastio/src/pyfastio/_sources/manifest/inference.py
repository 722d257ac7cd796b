"""The guesses about a table's columns: what they are called, and which kind each holds."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from ..._data.fields import Audio, Bytes, Field, Float, Image, Int, Json, Text
from ..._media.kinds import FILE_EXTENSIONS, extension_of, media_kind
from ..._system.text_file import LineError
from . import numbers
from .looks import is_code
from .paths import Disk
from .rows import names_file
from .table import REMEMBERED_CELLS, RawColumn, Table, is_text

_URL = re.compile(r"[a-zA-Z][\w+.-]+://")
# In these columns `1,2` or `12 345` is two things, and not one number.
_LIST_COLUMN = re.compile(r"(?:labels|classes|tags|categories|targets|genres|(?<![a-z])ids)\Z")
FILE_COLUMN = re.compile(r"id$|ids$|file|path|name|im(?:g|age)|photo|audio|wav|clip|url|mask")
_TEXT_COLUMN = re.compile(r"text|caption|sentence|prompt|question|answer|title|descr|transcript")
_WORDS = re.compile(r"(?:[^\W\d_]+[,:]?\s+){2}")
_Number = int | float | None


def file_extension(cells: RawColumn) -> str | None:
    """The commonest extension, if most cells are the paths of files that fastio decodes."""
    some = cells.spread
    paths = [cell.strip() for cell in some if is_text(cell) and not _URL.match(cell)]
    found = Counter(
        e for path in paths if "." in path and (e := extension_of(path)) in FILE_EXTENSIONS
    )
    return max(found, key=found.__getitem__) if found and 2 * found.total() >= len(some) else None


def usual_name(kind: Field) -> str:
    """What a column of files is called where there is no header."""
    return {Image: "image", Audio: "audio"}.get(type(kind), "data")


def is_prose(cells: RawColumn) -> bool:
    worded = [name for name in cells.names if sum(map(str.isalpha, name.split())) > 2]
    return 2 * len(worded) > len(cells.names)


def may_be_ids(name: str, kind: Field, cells: RawColumn, is_first: bool) -> bool:
    """Whether a column might name files, though it does not hold their paths."""
    names = cells.names
    if not isinstance(kind, Text | Int) or not names:
        return False
    if any(len(name) > 200 or "\n" in name or name.count(" ") > 4 for name in names):
        return False
    is_named = bool(FILE_COLUMN.search(name))
    # A table of objects repeats an image's id, but small numbers that repeat are classes.
    if isinstance(kind, Text) and (is_named or all(map(is_code, names))):
        return True
    is_key = is_named or (is_first and not _TEXT_COLUMN.search(name))
    return is_key and (2 * len(names) > len(cells.spread) or name.startswith("im"))


class Reader:
    """Interprets the columns of one table."""

    def __init__(
        self, table: Table, path: str, decimal: str | None, disk: Disk, warn: Callable[[str], None]
    ) -> None:
        self.table, self.disk = table, disk
        self._path, self._decimal, self._warn = path, decimal, warn
        self._parsers: dict[str, Callable[[str], _Number]] = {}
        # By field: a few cells of files that are not where they say, and what paths have lost.
        self.astray: dict[str, list[str]] = {}
        self.moved: dict[str, str] = {}
        self.unopened: list[str] = []  # The columns of absent files that are kept as Text.

    def warn(self, text: str) -> None:
        self._warn(f"{self._path}: {text}")

    def _warn_at(self, row: int, text: str) -> None:
        self._warn(f"{self._path}, line {self.table.lines[row]}: {text}")

    def error_at(self, row: int, cause: str) -> LineError:
        return LineError(self.table.lines[row], cause)

    def usual_names(self, columns: list[RawColumn]) -> list[str]:
        """Names for a table with no header, like those of a Python dataset's tuples."""
        kinds = [media_kind("", self._extension("", cells) or "", True) for cells in columns]
        usual = [usual_name(kind) if kind else "label" for kind in kinds]
        # Many lists start with a row's number: MXNet's before the label, and CUB's instead of one.
        first = columns[0]
        if any(kinds) and len(first) > 2 and all(map(str.isdecimal, first)) and not _repeats(first):
            if any(not k and _repeats(cells) for k, cells in zip(kinds, columns, strict=True)):
                usual[0] = "id"
            elif max(map(int, first)) - min(map(int, first)) == len(first) - 1:
                self._warn(
                    f"{self._path}: there is no header, and the first column is taken for the "
                    "label, though it counts the rows; if it is an id, name the columns in `fields`"
                )
        return [f"field{n}" if name in usual[:n] else name for n, name in enumerate(usual)]

    def kinds(
        self, columns: Mapping[str, RawColumn], numbered: bool, exif: bool
    ) -> dict[str, Field]:
        """The kind of each column that makes a field. `label` is an Int if it is `numbered`."""
        kinds = {
            name: Int() if numbered and name == "label" else self._kind(name, cells, exif)
            for name, cells in columns.items()
            if name == "label" or not self._is_rare(name, cells)
        }
        found = {n: self.finds_files(columns[n]) for n in kinds if self._extension(n, columns[n])}
        if any(found.values()):  # then a column of names that are not there is only a record
            for name in (name for name in found if not found[name]):
                kinds[name] = Text()
                self.unopened.append(name)
                self._warn(
                    f"{self._path}: column {name!r} is kept as Text: its files are not there"
                )
        return kinds

    def _extension(self, name: str, cells: RawColumn) -> str | None:
        """The files' extension, if the column holds paths. A sentence may end in `.png` too."""
        if self.table.kinds.get(name) == Text() or not (extension := file_extension(cells)):
            return None
        texts = list(filter(is_text, cells.spread))
        sentences = [text for text in texts if len(text.split()) > 1]
        plain = [text for text in sentences if not names_file(text)]
        if 2 * len(plain) >= len(texts):
            return None
        if FILE_COLUMN.search(name) or not sentences or self.finds_files(cells):
            return extension
        few = len(texts) < 4 and all(map(_WORDS.match, texts))
        return None if plain or few or _TEXT_COLUMN.search(name) else extension

    def finds_files(self, cells: RawColumn) -> bool:
        return any(is_text(cell) and self.disk.is_file(cell.strip()) for cell in cells.spread)

    def _is_rare(self, name: str, cells: RawColumn) -> bool:
        """Whether it is a JSON key that too few rows have to make a field, which is reported."""
        if 2 * cells.filled >= len(cells):
            return False
        if 2 * sum(block.count(None) for block in cells.blocks()) <= len(cells):
            return False
        row, _ = cells.find(lambda cell: cell is not None)
        self._warn_at(row, f"passed over {name!r}, which most rows lack; to read it, pass `fields`")
        return True

    def _kind(self, name: str, cells: RawColumn, exif: bool) -> Field:
        if name in self.table.kinds:
            return self.table.kinds[name]
        if extension := self._extension(name, cells):
            return media_kind(name, extension, exif) or Bytes()
        if self.table.delimiter is None:
            return self._json_kind(name, cells)
        if not any(map(numbers.is_number, cells.spread)):
            return Text()
        if not self._holds_numbers(name, cells := cells.without_blanks()):
            return Text()
        parse = self.parser(name, cells)
        kind = _number_kind(name, map(parse, cells.texts()))
        if name == "label" and isinstance(kind, Float):
            self._refuse_equal_labels(cells, parse)
        return kind

    def _json_kind(self, name: str, cells: RawColumn) -> Field:
        types = set(map(type, cells)) - {type(None)}
        if types <= {str}:
            return Text()
        if types <= {int, float, bool} and all(abs(c) < 2**63 for c in cells if type(c) is int):
            return _number_kind(name, (cell for cell in cells if cell is not None))
        if str in types and types <= {str, int, float}:
            minority = Counter(is_text(c) for c in cells if c is not None).most_common()[-1][0]
            row, cell = cells.find(lambda cell: cell is not None and is_text(cell) == minority)
            self._warn_at(
                row,
                f"{name!r} is {cell!r:.40}, so it mixes text and numbers and is kept as Json; "
                "declare its kind in the source's `fields`",
            )
        return Json()

    def _separators(self, name: str) -> str:
        """A pattern for what, by the column's name, stands between two numbers."""
        if name == "label":
            return "[, ]" if self.table.delimiter == "," and not self._decimal else " "
        return "[, ]" if _LIST_COLUMN.search(name) else "(?!)"

    def _may_hold_lists(self, name: str, cells: RawColumn) -> bool:
        """Whether the numbers have commas that are not plainly decimal, which is reported."""
        delimiter = self.table.delimiter
        any_fraction = delimiter == "," or (name == "label" and delimiter != ";")
        if self._decimal:
            return False
        if not (cell := numbers.doubtful_commas(cells, any_fraction)):
            if delimiter != ";" and (pair := numbers.rising_pair(cells)):
                self._warn_at(
                    cells.find(lambda other: other.strip() == pair)[0],
                    f"{pair!r:.40} in column {name!r} is taken for one number, but may be two; "
                    "pass decimal=',' if it is one, or declare the column as Text in the source's "
                    "`fields`",
                )
            return False
        self._warn_at(
            cells.find(lambda other: other.strip() == cell)[0],
            f"column {name!r} is kept as Text, since {cell!r:.40} may be two numbers; pass "
            "decimal=',' if it is one, or declare the column's kind in the source's `fields`",
        )
        return True

    def _holds_numbers(self, name: str, cells: RawColumn) -> bool:
        if any(map(re.compile(self._separators(name)).search, map(str.strip, cells.texts()))):
            return False

        def is_odd(text: str) -> bool:
            if not text or numbers.is_number(text):
                return False
            return name == "label" or not numbers.is_special(text)  # a class may be called NaN

        if not any(map(is_odd, cells.texts())):
            return not self._may_hold_lists(name, cells)
        if all(map(numbers.is_list, filter(is_odd, cells.texts()))):
            return False
        if all(map(str.isdecimal, cells.texts())) and len(set(map(len, cells.texts()))) == 1:
            return False  # Ids of one width, of which the first few start with a zero.
        if 2 * sum(map(lru_cache(REMEMBERED_CELLS)(is_odd), cells)) < cells.filled:
            row, cell = cells.find(is_odd)
            self._warn_at(
                row,
                f"column {name!r} is kept as Text, since {cell!r:.40} is not a plain number, as "
                "most of its values are; declare its kind in the source's `fields`",
            )
        return False

    @cached_property
    def _marks(self) -> set[str]:
        """The decimal marks that the table's columns of numbers show."""
        return {
            mark
            for cells in self.table.columns
            if all(is_text(cell) and numbers.is_number(cell) for cell in cells.spread)
            for mark in numbers.marks_shown(cells.texts())
        }

    def parser(self, name: str, cells: RawColumn) -> Callable[[str], _Number]:
        """What turns the column's texts into numbers, or into None."""
        if name not in self._parsers:
            mark = self._decimal or numbers.decimal_mark(
                name, cells, self.table.lines, lambda: self._marks, self.table.delimiter
            )
            self._parsers[name] = partial(numbers.parse, mark=mark)
        return self._parsers[name]

    def _refuse_equal_labels(self, cells: RawColumn, parse: Callable[[str], _Number]) -> None:
        """Labels such as 1.1 and 1.10 may be two classes."""
        if twins := _first_twins(cells, lambda text: v if (v := parse(text)) and v % 1 else text):
            raise self.error_at(
                cells.row_of(twins[1]),
                f"the labels {twins[0]!r} and {twins[1]!r} are the same number; declare the "
                "column's kind in the source's `fields`: Text keeps them apart",
            )

    def check_spellings(self, labels: RawColumn) -> None:
        if twins := _first_twins(labels, lambda text: _bare(text) if len(text) > 1 else (text,)):
            self._warn_at(
                labels.row_of(twins[1]),
                f"the labels {twins[0]!r:.60} and {twins[1]!r:.60} look alike, but count as two",
            )


def _number_kind(name: str, values: Iterable[Any]) -> Field:
    if name == "label":  # pandas and numpy save class numbers as 3.0
        return Int() if all(numbers.fits(value, True) for value in values) else Float()
    return Float() if any(isinstance(value, float) for value in values) else Int()


def _bare(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().strip(". ")


def _hashes(values: Iterable[Any]) -> np.ndarray:
    """They stand in for a set of the values, which would take ten times the memory."""
    return np.fromiter(map(hash, values), np.int64)


def _repeats(cells: RawColumn) -> bool:
    (hashes := _hashes(cells)).sort()
    return bool((hashes[1:] == hashes[:-1]).any())


def _first_twins(cells: RawColumn, key: Callable[[str], Any]) -> tuple[str, str] | None:
    """The first two texts that differ but have the same key."""
    keys = _hashes(map(key, cells.texts()))
    texts = _hashes(cells.texts())[keys.argsort()]
    keys.sort()
    shared = set(keys[1:][(keys[1:] == keys[:-1]) & (texts[1:] != texts[:-1])].tolist())
    seen: dict[Any, str] = {}
    for text in cells.texts() if shared else ():
        if hash(key(text)) in shared and (first := seen.setdefault(key(text), text)) != text:
            return first, text
    return None
