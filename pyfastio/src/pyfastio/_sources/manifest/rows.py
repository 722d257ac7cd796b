"""Lines of delimited text as rows of cells."""

import csv
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from ..._media.kinds import FILE_EXTENSIONS, extension_of
from ..._system.text_file import LineError, lines_of
from .table import BLOCK_ROWS

Row = tuple[int, list[str]]  # its first line, and its cells
Blocks = Callable[[], Iterable[str]]  # gives the text from its start, in blocks of whole lines

SPACE = " "
_WORD = re.compile(r'"((?:[^"]|"")*)"(?=\s|\Z)|(\S+)')
_FIELD_LIMIT_LOCK = threading.Lock()


def names_file(cell: str) -> bool:
    stem, _, _ = (cell := cell.rstrip()).rpartition(".")
    return bool(stem[-1:].strip()) and extension_of(cell) in FILE_EXTENSIONS


def _any_extension() -> str:
    return "(?i:" + "|".join(map(re.escape, sorted(FILE_EXTENSIONS))) + ")"


def _words(line: str, leading_file: re.Pattern[str], is_file: Callable[[str], bool]) -> list[str]:
    if len(words := line.split()) == 2 and '"' not in line and words[1].isdigit():
        return words
    first = []
    if match := leading_file.match(line):
        # `3 a.jpg` is a label and a path, unless there is a file of that name.
        if line[match.end() :] or " " not in match[1] or is_file(match[1]):
            first, line = [match[1]], line[match.end() :]
    return first + [word or quoted.replace('""', '"') for quoted, word in _WORD.findall(line)]


def paths_and_texts(blocks: Blocks, start: int) -> Iterator[Row]:
    """From line `start` on, each line as a path and all the words that follow it."""
    path_and_text = re.compile(rf'(.*?{_any_extension()}"?)\s+(.*)')
    for number, line in islice(enumerate(lines_of(blocks()), 1), start - 1, None):
        if line := line.strip():
            match = path_and_text.fullmatch(line)
            yield number, [match[1].strip('"'), match[2]] if match else [line]


def _without_padding(blocks: Iterable[str], delimiter: str) -> Iterator[str]:
    """Spaces after a closing quote would be an error to the csv module."""
    padding = re.compile(rf'" +(?={re.escape(delimiter)}|$)', re.MULTILINE)
    quotes = 0
    for block in blocks:
        kept, start = [], 0
        for match in padding.finditer(block):
            quotes += block.count('"', start, match.end())
            kept.append(block[start : match.end() if quotes % 2 else match.start() + 1])
            start = match.end()
        quotes += block.count('"', start)
        yield "".join([*kept, block[start:]])


def _check_quotes(line: int, cells: list[str], delimiter: str) -> None:
    """Two stray quotes on different lines would make one cell of the rows between them."""
    for cell in cells:
        for inner in cell.split("\n")[1:]:
            if delimiter in inner and any(map(names_file, inner.split(delimiter))):
                raise LineError(line, "a quote is not closed, and swallows the rows below")


def _next_rows(reader: Iterator[list[str]]) -> tuple[list[list[str]], csv.Error | None]:
    """A block of rows with cells of any length, and the error that ended it early."""
    rows: list[list[str]] = []
    with _FIELD_LIMIT_LOCK:  # the limit is the whole process's
        limit = csv.field_size_limit(2**31 - 1)
        try:
            rows.extend(islice(reader, BLOCK_ROWS))
        except csv.Error as error:
            return rows, error
        finally:
            csv.field_size_limit(limit)
    return rows, None


def _quoted_rows(blocks: Blocks, delimiter: str) -> Iterator[Row]:
    lines = lines_of(_without_padding(blocks(), delimiter))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line, more = 1, True
    while more:
        rows, error = _next_rows(reader)
        if not error and reader.line_num + 1 == line + len(rows):  # each row is one line
            yield from enumerate(rows, line)
            line += len(rows)
        else:
            for cells in rows:
                _check_quotes(line, cells, delimiter)
                yield line, cells
                line += 1 + "".join(cells).count("\n")
        if error:
            cause = f'a quote is not closed, or not doubled ("") inside a quoted cell: {error}'
            raise LineError(line, cause)
        more = bool(rows)


def _is_quoted(blocks: Blocks, delimiter: str) -> bool:
    """Many files with tabs or bars know no quoting, so a sentence may start with a quote."""
    if not any('"' in block for block in blocks()):
        return False
    try:
        return sum(1 for _ in _quoted_rows(blocks, delimiter)) > 0
    except LineError:
        return False


def rows_of(blocks: Blocks, delimiter: str, is_file: Callable[[str], bool]) -> Iterator[Row]:
    """Those that are not blank. `is_file` is asked about lines that may be one path with spaces."""
    rows: Iterator[Row]
    if delimiter == SPACE:
        # A leading path runs up to its extension, whatever spaces it holds.
        leading = re.compile(rf"([^\"\s].*?{_any_extension()})(?=\s|\Z)")
        rows = enumerate((_words(line.strip(), leading, is_file) for line in lines_of(blocks())), 1)
    elif delimiter in "\t|" and not _is_quoted(blocks, delimiter):
        rows = enumerate((line.rstrip("\n").split(delimiter) for line in lines_of(blocks())), 1)
    else:
        rows = _quoted_rows(blocks, delimiter)
    return (row for row in rows if "".join(row[1]).strip())
