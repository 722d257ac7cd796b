"""Which rows under the header are samples. Those that are left out on a guess are counted."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from .looks import (
    NUMBER,
    TELLING_COLUMNS,
    column,
    filled,
    has_file,
    is_code,
    like_comment,
    like_data,
    mostly,
)
from .rows import SPACE, IsFile, Row, names_file
from .table import BLOCK_ROWS

_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum|summe|gesamt|totale|count|average|mean):?", re.I)
_CURE = "pass comments=True to say so, or comments=False if they are samples"
COMMENTS = f"that start with '#', as comments; {_CURE}"
_REPEATS = f"that equal the header, as its repeats; {_CURE}"


def _is_units(row: Row, below: list[Row]) -> bool:
    """Whether it has no file or number, and has a word or a sign above a number."""
    if not (below and has_file(below[0])) or any(map(like_data, row[1])):
        return False
    return any(a and NUMBER.fullmatch(b) for a, b in zip(row[1], below[0][1], strict=False))


def _is_footer(row: Row, width: int) -> bool:
    first = next(filter(None, row[1]), "")
    lone_words = width > 1 and filled(row[1]) == 1 and " " in first
    return not has_file(row) and bool(_TOTAL.fullmatch(first) or lone_words)


class Sieve:
    """`sample` holds the first rows of data, and `header` the cells of the row that names them."""

    def __init__(
        self,
        sample: list[Row],
        header: list[str] | None,
        width: int,
        delimiter: str,
        lists_files: bool,
        comments: bool | None,
        is_file: IsFile,
    ) -> None:
        self._header, self._width, self._delimiter = header, width, delimiter
        self._lists_files, self._comments, self._is_file = lists_files, comments, is_file
        plain = [row for row in sample if not like_comment(row) and row[1] != header]
        # The columns of numbers or ids, in which a comment's words would not fit.
        places = range(min(width, TELLING_COLUMNS))
        self._coded = [place for place in places if mostly(is_code, column(plain, place))]
        self._counts: dict[str, list[int]] = {}  # The first line and the count, by reason.
        self._single: list[tuple[int, str]] = []

    @property
    def passed_over(self) -> list[tuple[int, str]]:
        counted = [(line, f"{count} row(s) {why}") for why, (line, count) in self._counts.items()]
        return sorted(counted + self._single)

    def pass_over(self, line: int, why: str) -> None:
        self._counts.setdefault(why, [line, 0])[1] += 1

    def keeps_comment(self, row: Row) -> bool:
        """Whether a row that looks like a comment is a sample."""
        cells = row[1]
        if self._comments is False:
            return True
        if not filled(cells) <= self._width <= len(cells):
            return False
        # A cell that is only `#` is a value, as in an alphabet.
        is_sign = self._delimiter != SPACE and len(cells) > 1 and cells[0] == "#"
        if self._comments:
            return is_sign
        if self._lists_files:
            if is_sign and has_file(row):
                return True
            return any(names_file(cell) and self._is_file(cell.strip()) for cell in cells)
        return all(is_code(cells[place]) or not cells[place] for place in self._coded)

    def _is_sample(self, row: Row) -> bool:
        line, cells = row
        if cells == self._header:  # where files were joined
            # In a single column of text, it is as likely to be a word like any other.
            is_word = self._width == 1 and not (self._coded or self._lists_files)
            if self._comments is False or (is_word and not self._comments):
                return True
            why = _REPEATS
        elif cells[0][:1] != "#":
            # A lone `""` is an empty text in a single column, and otherwise a blank row.
            return cells != [""] or (self._width == 1 and not self._lists_files)
        elif self._comments and self._lists_files and not any(map(names_file, cells[1:])):
            return False  # It needs no space after its `#`, as in `#a.jpg,1`.
        elif not like_comment(row) or self.keeps_comment(row):
            return True
        else:
            why = COMMENTS
        if not self._comments:
            self.pass_over(line, why)
        return False

    def samples(self, rows: Iterable[Row]) -> Iterator[list[Row]]:
        """The rows that are samples, in blocks."""
        rows = filter(self._is_sample, rows)
        held = list(islice(rows, BLOCK_ROWS))
        if self._header and self._lists_files and held and _is_units(held[0], held[1:2]):
            self._single.append((held.pop(0)[0], "a row of units"))
        while len(more := list(islice(rows, BLOCK_ROWS))) == BLOCK_ROWS:
            yield held
            held = more
        held += more
        while self._lists_files and held and _is_footer(held[-1], self._width):
            self._single.append((held.pop()[0], "a total or a note"))
        yield held
