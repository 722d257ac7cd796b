"""Lines of delimited text as rows of cells.

A cell in quotes is kept as it is written, and any other loses its padding. The csv module is not
used: it cannot tell the two apart, refuses spaces after a closing quote, and limits the length of a
cell by a setting of the whole process.
"""

import re
from collections.abc import Callable, Iterable, Iterator

from ..._media.kinds import FILE_EXTENSIONS, extension_of
from ..._system.text_file import BYTE_ORDER_MARK, LineError, lines_of

Row = tuple[int, list[str]]  # its first line, and its cells
Blocks = Callable[[], Iterable[str]]  # gives the text from its start, in blocks of whole lines
IsFile = Callable[[str], bool]

SPACE = " "
WHOLE_LINES = "\n"  # The delimiter of a list of sentences, which knows no quoting.
# A byte-order mark turns up where files were joined.
PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))) + BYTE_ORDER_MARK
_WORD = re.compile(r'"((?:[^"]|"")*)"(?=\s|\Z)|(\S+)')
_QUOTE_FAULT = 'a quote is not closed, or not doubled ("") inside a quoted cell'


def names_file(cell: str) -> bool:
    if "." not in cell:
        return False
    stem, _, _ = (cell := cell.rstrip()).rpartition(".")
    return bool(stem[-1:].strip()) and extension_of(cell) in FILE_EXTENSIONS


def _any_extension() -> str:
    return "(?i:" + "|".join(map(re.escape, sorted(FILE_EXTENSIONS))) + ")"


def trimmed_lines(blocks: Iterable[str]) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    lines = enumerate((line.strip(PADDING) for line in lines_of(blocks)), 1)
    return (pair for pair in lines if pair[1])


def _words(line: str, leading_file: re.Pattern[str], is_one_path: IsFile) -> list[str]:
    if len(words := line.split()) == 2 and '"' not in line and words[1].isdigit():
        return words
    first = []
    if match := leading_file.match(line):
        # `3 a.jpg` is a label and a path, unless there is a file of that name.
        if line[match.end() :] or " " not in match[1] or is_one_path(match[1]):
            first, line = [match[1]], line[match.end() :]
    return first + [word or quoted.replace('""', '"') for quoted, word in _WORD.findall(line)]


def paths_and_texts(blocks: Blocks, start: int) -> Iterator[Row]:
    """From line `start` on, each line as a path and all the words that follow it."""
    path_and_text = re.compile(rf'(.*?{_any_extension()}"?)\s+(.*)')
    for number, line in trimmed_lines(blocks()):
        if number >= start:
            match = path_and_text.fullmatch(line)
            yield number, [match[1].strip('"'), match[2]] if match else [line]


def unquoted_rows(blocks: Blocks, delimiter: str) -> Iterator[Row]:
    """The rows that are not blank, of a file in which a quote is only text."""
    for number, line in enumerate(lines_of(blocks()), 1):
        if any(cells := [cell.strip(PADDING) for cell in line.split(delimiter)]):
            yield number, cells


class _Quoting:
    """Reads rows whose cells may be in quotes, as RFC 4180 has them, with spaces round those."""

    def __init__(self, delimiter: str, is_file: IsFile) -> None:
        self._delimiter, self._is_file, end = delimiter, is_file, re.escape(delimiter)
        gap, inside = f"[ {BYTE_ORDER_MARK}]*+", '(?:[^"]++|"")*+'
        # A cell ends with a delimiter, so `rows` adds one to each row.
        cell = f'{gap}(?:"({inside})" *+|(?!")([^{end}]*+)){end}'
        # The groups are a cell in quotes, one without, and the rest of a row that is malformed.
        self._cells = re.compile(f"{cell}|(.+)", re.DOTALL).findall
        ungrouped = f'{gap}(?:"{inside}" *+|(?!")[^{end}]*+){end}'
        self._ends_in_quotes = re.compile(f'(?:{ungrouped})*+{gap}"{inside}').fullmatch

    def rows(self, blocks: Blocks) -> Iterator[tuple[Row, list[str]]]:
        """Each row that is not blank, and its lines if it has several."""
        delimiter, lines = self._delimiter, enumerate(lines_of(blocks()), 1)
        for number, line in lines:
            if '"' not in line:
                if any(cells := [cell.strip(PADDING) for cell in line.split(delimiter)]):
                    yield (number, cells), []
                continue
            taken, found = [], self._cells(line.rstrip("\r\n") + delimiter)
            if found[-1][2]:
                taken = self._lines_of_row(number, line, lines)
                if (found := self._cells("".join(taken).rstrip("\r\n") + delimiter))[-1][2]:
                    raise LineError(number, _QUOTE_FAULT)
            cells = [
                plain.strip(PADDING) or quoted.replace('""', '"') for quoted, plain, _ in found
            ]
            if taken:
                self._check_swallowed(number, cells)
            if any(cells) or len(cells) == 1:  # A lone empty cell has quotes so as not to be lost.
                yield (number, cells), taken

    def _lines_of_row(self, number: int, line: str, more: Iterator[tuple[int, str]]) -> list[str]:
        taken = [line]
        while self._ends_in_quotes(line):
            if not (following := next(more, None)):
                raise LineError(number, _QUOTE_FAULT)
            taken.append(following[1])
            line = '"' + following[1]  # It starts inside the quotes.
        return taken

    def _check_swallowed(self, number: int, cells: list[str]) -> None:
        """Two stray quotes on different lines would make one cell of the rows between them."""
        places = [place for place, cell in enumerate(cells) if names_file(cell)]
        if not places:
            return
        for lines in map(str.splitlines, cells):
            for line in lines:
                inner = [part.strip() for part in line.split(self._delimiter)]
                if len(lines) == 1 or len(inner) == 1:
                    continue
                paths = [inner[place] for place in places if place < len(inner)]
                if any(names_file(path) and self._is_file(path) for path in paths):
                    raise LineError(number, "a quote is not closed, and swallows the rows below")

    def is_used(self, blocks: Blocks) -> bool:
        """Many files with tabs or bars know no quoting, so a sentence may start with a quote."""
        if not any('"' in block for block in blocks()):
            return False
        quotes_all = re.match(f'".*"{re.escape(self._delimiter)}"', next(iter(blocks())))
        try:
            for (_, cells), lines in self.rows(blocks):
                if lines and not quotes_all and '""' not in "".join(lines):
                    # Lines that are each a whole row were joined by stray quotes.
                    counts = {line.count(self._delimiter) for line in lines if line.strip()}
                    if len(counts) == 1 and min(counts) >= max(len(cells) - 1, 1):
                        return False
        except LineError:
            return False
        return True


def rows_of(blocks: Blocks, delimiter: str, is_file: IsFile, is_one_path: IsFile) -> Iterator[Row]:
    """The rows that are not blank. `is_one_path` is asked about what may be a path with spaces."""
    if delimiter == WHOLE_LINES:
        return ((number, [line]) for number, line in trimmed_lines(blocks()))
    if delimiter == SPACE:
        # A leading path runs up to its extension, whatever spaces it holds.
        leading = re.compile(rf"([^\"\s].*?{_any_extension()})(?=\s|\Z)")
        return ((n, _words(line, leading, is_one_path)) for n, line in trimmed_lines(blocks()))
    quoting = _Quoting(delimiter, is_file)
    if delimiter in "\t|" and not quoting.is_used(blocks):
        return unquoted_rows(blocks, delimiter)
    return (row for row, _ in quoting.rows(blocks))
