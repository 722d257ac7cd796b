"""CSV and its kin, as people save them: finding the delimiter, the header and the rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from itertools import chain, islice

from ..._media.kinds import FILE_EXTENSIONS
from .text import LineError, Table, loose_name

Row = tuple[int, list[str]]  # its first line, and its cells

SPACE = " "
_DELIMITERS = ("\t", ";", ",", "|", SPACE)  # the likelier to be inside a cell, the later
_SAMPLE_ROWS = 200
_EXTENSION = "(?i:" + "|".join(map(re.escape, sorted(FILE_EXTENSIONS))) + ")"
_FILE = re.compile(rf"\S{_EXTENSION}\s*\Z")
# In a list with spaces, a leading path runs up to its extension, whatever spaces it holds.
_LEADING_FILE = re.compile(rf"([^\"\s].*?{_EXTENSION})(?=\s|\Z)")
_PATH_AND_TEXT = re.compile(rf'(.*?{_EXTENSION}"?)\s+(.*)')
_WORD = re.compile(r'"((?:[^"]|"")*)"(?=\s|\Z)|(\S+)')
_NUMBER = re.compile(r"[-+]?[\d.,]*\d(?:[eE][-+]?\d+)?")
_PATH = re.compile(r"\w[/\\][^\s/\\]*\d|\w\.[A-Za-z]\w{1,3}\Z")
_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum|summe|gesamt|totale|count|average|mean):?", re.I)
_USUAL_NAMES = {
    *("path", "filepath", "file", "filename", "image", "imagepath", "img", "audio", "audiopath"),
    *("label", "class", "target", "category", "id", "text", "caption"),
}


def names_file(cell: str) -> bool:
    return _FILE.search(cell) is not None


def _has_file(row: Row) -> bool:
    return any(map(names_file, row[1]))


def _words(line: str, is_file: Callable[[str], bool]) -> list[str]:
    if len(words := line.split()) == 2 and '"' not in line and words[1].isdigit():
        return words
    first = []
    if match := _LEADING_FILE.match(line):
        # `3 a.jpg` is a label and a path, unless there is a file of that name.
        if line[match.end() :] or " " not in match[1] or is_file(match[1]):
            first, line = [match[1]], line[match.end() :]
    return first + [word or quoted.replace('""', '"') for quoted, word in _WORD.findall(line)]


def _ends_in_words(row: Row) -> bool:
    """Whether a path is followed by a class name of several words, or by a transcript."""
    path, *rest = row[1]
    words = len(rest) > 1 and not _NUMBER.fullmatch(rest[0])
    return words and names_file(path) and not any(map(names_file, rest))


def _paths_and_texts(text: str, start: int) -> Iterator[Row]:
    for number, line in islice(enumerate(io.StringIO(text), 1), start - 1, None):
        if line := line.strip():
            match = _PATH_AND_TEXT.fullmatch(line)
            yield number, [match[1].strip('"'), match[2]] if match else [line]


def _quoted_rows(text: str, delimiter: str) -> Iterator[Row]:
    # Spaces after a closing quote would be an error to the csv module.
    text = re.sub(rf'" +(?={re.escape(delimiter)}|$)', _without_padding(text), text, flags=re.M)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line, limit = 1, csv.field_size_limit()
    csv.field_size_limit(max(limit, min(len(text), 2**31 - 1)))  # the text is in memory already
    try:
        for cells in reader:
            if reader.line_num > line:
                _check_quotes(line, cells, delimiter)
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        cause = f'a quote is not closed, or not doubled ("") inside a quoted cell: {error}'
        raise LineError(line, cause) from None
    finally:
        csv.field_size_limit(limit)


def _without_padding(text: str) -> Callable[[re.Match[str]], str]:
    counted = quotes = 0

    def replacement(match: re.Match[str]) -> str:
        nonlocal counted, quotes
        quotes, counted = quotes + text.count('"', counted, match.end()), match.end()
        return match[0] if quotes % 2 else '"'

    return replacement


def _check_quotes(line: int, cells: list[str], delimiter: str) -> None:
    """Two stray quotes on different lines would make one cell of the rows between them."""
    for cell in cells:
        for inner in cell.split("\n")[1:]:
            if delimiter in inner and any(map(names_file, inner.split(delimiter))):
                raise LineError(line, "a quote is not closed, and swallows the rows below")


def _rows(text: str, delimiter: str, is_file: Callable[[str], bool]) -> Iterator[Row]:
    rows: Iterator[Row]
    lines = enumerate(io.StringIO(text), 1)
    if delimiter == SPACE:
        rows = ((number, _words(line.strip(), is_file)) for number, line in lines)
    elif delimiter in "\t|" and not _is_quoted(text, delimiter):
        rows = ((number, line.rstrip("\n").split(delimiter)) for number, line in lines)
    else:
        rows = _quoted_rows(text, delimiter)
    return (row for row in rows if "".join(row[1]).strip())


def _is_quoted(text: str, delimiter: str) -> bool:
    """Many files with tabs or bars know no quoting, so a sentence may start with a quote."""
    try:
        return '"' in text and sum(1 for _ in _quoted_rows(text, delimiter)) > 0
    except LineError:
        return False


def _sample(text: str, delimiter: str, is_file: Callable[[str], bool]) -> list[Row]:
    rows: list[Row] = []
    try:
        for row in islice(_rows(text, delimiter, is_file), _SAMPLE_ROWS):
            rows.append(row)
    except LineError:
        pass  # if this is the delimiter, reading the whole text will say so
    return rows


def _width(rows: list[Row]) -> int:
    """That of most rows of data."""
    widths = Counter(len(row[1]) for row in list(filter(_has_file, rows)) or rows)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _delimiter(text: str, is_file: Callable[[str], bool]) -> str:
    start = text[: 1 << 20]

    def merit(delimiter: str) -> tuple[bool, bool, float]:
        rows = _sample(start, delimiter, is_file)
        data, width = list(filter(_has_file, rows)), _width(rows)
        even = sum(len(cells) == width for _, cells in data or rows) / max(len(data or rows), 1)
        header = sum(loose_name(cell) in _USUAL_NAMES for _, cells in rows[:20] for cell in cells)
        # Spaces are everywhere, so they count only where nothing else divides the rows.
        return bool(data), width > 1, -1 if delimiter == SPACE else round(even, 1) + min(header, 2)

    best = max(_DELIMITERS, key=merit)
    return best if merit(best)[1] else "\t"


def _header_cells(row: Row, delimiter: str) -> list[str]:
    cells = [row[1][0].lstrip().removeprefix("#"), *row[1][1:]]  # as numpy's savetxt writes it
    return [cell.strip() for cell in cells[delimiter == SPACE and not cells[0] :]]


def _filled(cells: list[str]) -> int:
    """How many there are, less the empty ones at the end."""
    return max((place + 1 for place, cell in enumerate(cells) if cell.strip()), default=0)


def _find_header(
    rows: list[Row], delimiter: str, stated: bool | None, known: Collection[str]
) -> tuple[list[str] | None, int]:
    """The names, and the place of the first row of data. What lies above both is a title."""
    data = list(filter(_has_file, rows))
    first_file = rows.index(data[0]) if data else None
    widths = Counter(_filled(cells) for _, cells in data or rows)
    width = max(widths, key=lambda width: (widths[width], width))
    if first_file and not stated and _counts_columns(rows[first_file - 1]):
        return None, first_file
    merits = {}
    for place, row in enumerate(rows[: 20 if first_file is None else first_file]):
        cells = _header_cells(row, delimiter)
        usual = sum(loose_name(cell) in known for cell in cells)
        named = sum(map(bool, cells))
        fits = _filled(cells) >= width and (named > 1 or named == _filled(cells))
        unusual = not (_is_comment(row) or any(map(_like_data, cells)))
        if usual > 1 or (fits and (usual or unusual)):
            # Of equals, the nearest to the files; or the first, where only that tells it from data.
            merits[place] = usual, place if data else -place
    if stated is not False and (merits or stated):
        place = max(merits, key=merits.__getitem__, default=max((first_file or 0) - 1, 0))
        # If the line above would do as well, this one may be a sample, which must not be lost.
        while (
            place - 1 in merits
            and merits[place - 1][0] == merits[place][0]
            and rows[place - 1][0] + 1 == rows[place][0]
        ):
            place -= 1
        return _header_cells(rows[place], delimiter), place + 1
    wide = (place for place, row in enumerate(rows) if _has_file(row) or _is_data(row, width))
    return None, next(wide, 0)


def _counts_columns(row: Row) -> bool:
    """The header that pandas writes for columns without names."""
    numbers = row[1][not row[1][0] :]
    return numbers == [str(place) for place in range(len(numbers))]


def _is_data(row: Row, width: int) -> bool:
    return _filled(row[1]) == width and not _is_comment(row)


def _is_comment(row: Row) -> bool:
    first, *others = row[1]
    if any(map(names_file, others)):  # a caption may start with one
        return first == "#"
    return first.startswith(("# ", "##")) or first == "#" or (first[:1] == "#" and not any(others))


def _is_units(row: Row, below: list[Row]) -> bool:
    """No file, and a word or a sign in a column of numbers, none of which it has itself."""
    cells = [cell.strip() for cell in row[1]]
    if not (below and _has_file(below[0])) or any(map(_like_data, cells)):
        return False
    return any(a and _NUMBER.fullmatch(b.strip()) for a, b in zip(cells, below[0][1], strict=False))


def _is_footer(row: Row, width: int) -> bool:
    filled = [cell.strip() for cell in row[1] if cell.strip()]
    lone_words = width > 1 and _filled(row[1]) == 1 and " " in filled[0]
    return not _has_file(row) and bool(_TOTAL.fullmatch(filled[0]) or lone_words)


def _like_data(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _PATH.search(cell))


def _fitted(row: Row, width: int, delimiter: str, basis: str) -> list[str]:
    line, cells = row
    if width <= len(cells) and _filled(cells) <= width:
        return cells[:width]
    cure = ""
    if len(cells) > width:
        cure = f"; put quotes round a cell that holds {delimiter!r}"
        if delimiter == "," and re.search(r"\d,\d", ",".join(cells)):
            cure += ", such as a number with a decimal comma"
    shown = delimiter.join(cells)
    raise LineError(line, f"it has {len(cells)} cell(s), but {basis} {width}: {shown!r:.100}{cure}")


def read_delimited(
    text: str,
    delimiter: str | None,
    header: bool | None,
    wanted: Collection[str],
    is_file: Callable[[str], bool],
) -> Table:
    """`wanted` are names that a header would hold."""
    if hint := re.match(r'"?sep=(.)"?[^\w\n]*(?=\n)', text, re.IGNORECASE):  # for Excel
        delimiter, text = delimiter or hint[1], text[hint.end() :]
    delimiter = delimiter or _delimiter(text, is_file)
    rows = _rows(text, delimiter, is_file)
    if not (sample := list(islice(rows, _SAMPLE_ROWS))):
        return Table(None, [], [], delimiter)
    known = {*_USUAL_NAMES, *map(loose_name, wanted)}
    names, first = _find_header(sample, delimiter, header, known)
    width, basis = _width(sample[first:]), "most rows have"
    if names is not None:
        names, basis = names[: _filled(names)], "the header has"
        width = len(names)
    body: Iterator[Row] = chain(sample[first:], rows)
    if delimiter == SPACE and (names is None or width == 2) and any(map(_ends_in_words, sample)):
        body, width = _paths_and_texts(text, sample[first][0]), 2
    if first and names is None and _counts_columns(above := sample[first - 1]) and not above[1][0]:
        body, width = ((line, cells[1:]) for line, cells in body), width - 1  # its row numbers
    again = sample[first - 1][1] if names else None  # where files were joined
    data: list[Row] = []
    passed_over: list[tuple[int, str]] = []
    lists_files = any(map(_has_file, sample))
    for row in body:
        if row[1] == again:
            continue
        if row[1][0][:1] != "#" or not _is_comment(row):
            data.append(row)
        elif delimiter != SPACE and len(row[1]) == width > 1 and row[1][0] == "#":
            data.append(row)  # the sign itself, as in a list of characters
        elif not lists_files and len(row[1]) == width > 1 and not passed_over:
            passed_over.append((row[0], "a comment that may be a sample, and any later ones"))
    if names and data and _is_units(data[0], data[1:2]):
        passed_over.append((data.pop(0)[0], "a row of units"))
    while lists_files and data and _is_footer(data[-1], width):
        passed_over.append((data.pop()[0], "a total or a note"))
    kept = [
        row[1] if len(row[1]) == width else _fitted(row, width, delimiter, basis) for row in data
    ]
    columns = [[cells[place].strip() for cells in kept] for place in range(width)]
    return Table(
        names,
        list(columns),
        [line for line, _ in data],
        delimiter,
        sample[first - 1][0],
        passed_over,
    )
