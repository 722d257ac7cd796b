"""Which row names the columns, and where the data starts."""

import re
from collections.abc import Collection
from itertools import starmap
from typing import NamedTuple

from .looks import (
    NUMBER,
    STOPS,
    TELLING_COLUMNS,
    TITLE_ROWS,
    USUAL_NAMES,
    column,
    commonest,
    filled,
    has_file,
    is_code,
    like_comment,
    like_data,
    mostly,
    uncommented,
)
from .rows import SPACE, Row, names_file
from .table import loose_name

# These are too common as words to find a header by, but they confirm one.
_OTHER_NAMES = re.compile(
    r"(?:.*(?:id|name|label|text|path|url)s?|word|token|tag|pos|lemma|sentence|title|body|content"
    r"|description|summary|comment|review|tweet|message|question|answer|query|prompt|response"
    r"|completion|instruction|input|output|source|src|tgt|translation|sentiment|intent|topic|type"
    r"|split|lang|language|speaker|transcript|transcription|key|value|col|column|[a-z]|en|de|fr|es"
    r"|date|time|city|country|state|gender|sex|colou?r|author|user|species|genre|group|subject"
    r")\d*"
)
_IDENTIFIER = re.compile(r"[^\W\d][\w-]*")
_NUMBERED_NAME = re.compile(r"[A-Za-z_]+\d")
_MISSING = {"na", "n/a", "nan", "null", "none", "?", "-"}


class Header(NamedTuple):
    place: int
    names: list[str]
    is_sure: bool  # Whether the cells show it to be one.


def _counts_columns(row: Row) -> bool:
    """Whether it is the header that pandas writes for columns without names."""
    numbers = row[1][not row[1][0] :]
    return numbers == [str(place) for place in range(len(numbers))]


def _shape(code: str) -> str:
    return re.sub(r"\d+", "0", code)


def _resembles(cell: str, below: list[str]) -> bool:
    """Whether it is an id among ids of its sort, or a sentence among sentences."""
    if is_code(cell) and mostly(is_code, below):
        as_long = not _NUMBERED_NAME.fullmatch(cell) and len(cell) in map(len, below)
        return "/" in cell or as_long or _shape(cell) in map(_shape, below)
    is_sentence = cell.count(" ") > 3 or cell.endswith(STOPS)
    return is_sentence and any(" " in other for other in below)


def _could_not_be_among(name: str, below: list[str]) -> bool:
    """Whether it is a word above numbers, paths or ids."""
    if not name or name.lower() in _MISSING or like_data(name) or _resembles(name, below):
        return False
    if "/" in name or re.search(r"\d\d\d", name):  # such as a file without its extension
        return mostly(NUMBER.fullmatch, below)
    heads_files = 2 * sum(map(names_file, below)) >= len(below) > 0
    return heads_files or mostly(like_data, below) or mostly(is_code, below)


def _stands_out(name: str, below: list[str]) -> bool:
    """Whether it is one word above sentences, or in lower case above capitals."""
    if not _IDENTIFIER.fullmatch(name):
        return False
    if name.islower() and mostly(lambda cell: cell[0].isupper(), below):
        return True
    return mostly(lambda cell: " " in cell or cell.endswith(STOPS), below)


def _is_no_class(name: str, below: list[str]) -> bool:
    """Whether a few values fill a long column, and it is not one of them."""
    return name not in below and len(below) >= 8 * len(set(below)) > 0


class HeaderFinder:
    """`rows` are a table's first, and `files` those of them that name one.

    `wanted` are names that the user expects a header to hold. A list, by its extension, seldom has
    a header.
    """

    def __init__(
        self,
        rows: list[Row],
        files: list[Row],
        delimiter: str,
        wanted: Collection[str],
        is_list: bool,
    ) -> None:
        self._rows, self._delimiter, self._is_list = rows, delimiter, is_list
        self._wanted = set(map(loose_name, wanted))
        self._known = USUAL_NAMES | self._wanted
        self._first_file = rows.index(files[0]) if files else None
        self._width = commonest(filled(cells) for _, cells in files or uncommented(rows))

    def is_data(self, row: Row) -> bool:
        if self._first_file is not None and has_file(row):
            return True
        return filled(row[1]) == self._width and not like_comment(row)

    def _names(self, place: int) -> list[str]:
        first, *others = self._rows[place][1]
        cells = [first.lstrip().removeprefix("#"), *others]  # as numpy's savetxt writes it
        return [cell.strip() for cell in cells[self._delimiter == SPACE and not cells[0] :]]

    def _usual(self, place: int) -> int:
        return sum(loose_name(name) in self._known for name in self._names(place))

    def _below(self, place: int) -> list[list[str]]:
        """The cells under each of a row's first cells."""
        own = self._rows[place][1]
        rows = [row for row in self._rows[place + 1 :] if row[1] != own and not like_comment(row)]
        count = min(len(self._names(place)), TELLING_COLUMNS)
        return [column(rows, number) for number in range(count)]

    def _could_name(self, place: int) -> bool:
        names, usual = self._names(place), self._usual(place)
        named = sum(map(bool, names))
        fits = filled(names) >= self._width and (named > 1 or named == filled(names))
        unusual = not (like_comment(self._rows[place]) or any(map(like_data, names)))
        return usual > 1 or (fits and bool(usual or unusual))

    def _outranks_rows_above(self, place: int) -> bool:
        """Without files, only this tells a header under a title from a sample such as `image`."""
        above = list(filter(self.is_data, self._rows[:place]))
        if not above or self._usual(place) > 1:
            return True
        if self._usual(place) and self._rows[place][0] > self._rows[place - 1][0] + 1:
            return self._width > 1 and len(above) < 3
        if self._width == 1 or above[1:] or self._usual(self._rows.index(above[0])):
            return False
        # A word heads a column of numbers, in which the one row above has none.
        return any(
            len(below) > 1 and all(map(NUMBER.fullmatch, below)) and name.lower() not in _MISSING
            for name, below, top in zip(
                self._names(place), self._below(place), above[0][1], strict=False
            )
            if self._usual(place) or not NUMBER.fullmatch(top)
        )

    def _likeliest(self, stated: bool) -> int | None:
        rows, first_file = self._rows, self._first_file
        places = range(min(len(rows), TITLE_ROWS) if first_file is None else first_file)
        merits = {place: self._usual(place) for place in places if self._could_name(place)}
        if first_file is None:
            merits = {p: merit for p, merit in merits.items() if self._outranks_rows_above(p)}
            if not merits:
                return next((p for p in places if self.is_data(rows[p])), 0) if stated else None
            return min(merits) if stated else max(merits, key=merits.__getitem__)
        if not merits:
            return max(first_file - 1, 0) if stated else None
        # Of equals, the one that is nearest to the files wins.
        place = max(reversed(merits), key=merits.__getitem__)
        # If the line above would do as well, this one may be a sample, which must not be lost.
        while merits.get(place - 1) == merits[place] and rows[place - 1][0] + 1 == rows[place][0]:
            place -= 1
        return place

    def _is_known(self, name: str) -> bool:
        loose = loose_name(name)
        return loose in self._known or bool(len(name) < 30 and _OTHER_NAMES.fullmatch(loose))

    def _proves_header(self, name: str, below: list[str]) -> bool:
        if loose_name(name) in self._wanted or _could_not_be_among(name, below):
            return True
        return self._is_known(name) and _stands_out(name, below)

    def _verdict(self, place: int) -> bool | None:
        """Whether a row that could be the header is one; None if the cells below do not tell."""
        columns = list(zip(self._names(place), self._below(place), strict=False))
        usual, known = self._usual(place), sum(self._is_known(name) for name, _ in columns)
        recurs = any(n in below and loose_name(n) not in self._known for n, below in columns)
        is_alone = not any(below for _, below in columns)
        if usual > 1 or (known and is_alone) or any(starmap(self._proves_header, columns)):
            return None if recurs and not known else True
        is_no_class = any(starmap(_is_no_class, columns))
        if recurs or any(starmap(_resembles, columns)):
            # It looks like a sample, which settles the matter unless it looks like a header too.
            return None if usual or is_no_class or known == len(columns) else False
        if len(columns) == 1 and self._is_list:
            name, below = columns[0]
            return None if known or (len(below) > 2 and _stands_out(name, below)) else False
        is_apart = all(
            not name or self._is_known(name) or (len(columns) > 1 and _stands_out(name, below))
            for name, below in columns
        )
        return is_apart or known > 1 or is_no_class or None

    def numbers_row(self) -> int | None:
        """The place of pandas' header of column numbers, which is neither names nor a sample."""
        above = (self._first_file or 0) - 1
        return above if above >= 0 and _counts_columns(self._rows[above]) else None

    def find(self, stated: bool | None) -> Header | None:
        if stated is False or (stated is None and self.numbers_row() is not None):
            return None
        if (place := self._likeliest(bool(stated))) is None:
            return None
        verdict = self._verdict(place)
        # A row without a file, above those with one, is no good sample either.
        if verdict is False and not stated and self._first_file is None:
            return None
        return Header(place, self._names(place), bool(verdict))
