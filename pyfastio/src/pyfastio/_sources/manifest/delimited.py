"""CSV and its kin, as people save them: finding the delimiter, the header and the rows."""

import re
from array import array
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain, islice

from ..._system.text_file import LineError, TextFile
from .rows import SPACE, Row, names_file, paths_and_texts, rows_of
from .table import BLOCK_ROWS, RawColumn, Table, loose_name

_DELIMITERS = ("\t", ";", ",", "|", SPACE)  # the likelier to be inside a cell, the later
_SAMPLE_ROWS = 200
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[^\w\n]*(?=\n)', re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?[\d.,]*\d(?:[eE][-+]?\d+)?")
_PATH = re.compile(r"\w[/\\][^\s/\\]*\d|\w\.[A-Za-z]\w{1,3}\Z")
_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum|summe|gesamt|totale|count|average|mean):?", re.I)
_COMMENT = "a comment that may be a sample, and any later ones"
_HEADER_CURE = "name the columns in the first row and pass header=True"
_USUAL_NAMES = {
    *("path", "filepath", "file", "filename", "image", "imagepath", "img", "audio", "audiopath"),
    *("label", "class", "target", "category", "id", "text", "caption"),
}


def _has_file(row: Row) -> bool:
    return any(map(names_file, row[1]))


def _ends_in_words(row: Row) -> bool:
    """Whether a path is followed by a class name of several words, or by a transcript."""
    path, *rest = row[1]
    words = len(rest) > 1 and not _NUMBER.fullmatch(rest[0])
    return words and names_file(path) and not any(map(names_file, rest))


def _sample(text: str, delimiter: str, is_file: Callable[[str], bool]) -> list[Row]:
    rows: list[Row] = []
    try:
        for row in islice(rows_of(lambda: [text], delimiter, is_file), _SAMPLE_ROWS):
            rows.append(row)
    except LineError:
        pass  # if this is the delimiter, reading the whole text will say so
    return rows


def _width(rows: list[Row]) -> int:
    """The number of cells that most rows of data have."""
    widths = Counter(len(row[1]) for row in list(filter(_has_file, rows)) or rows)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _delimiter(start: str, is_file: Callable[[str], bool]) -> str:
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
    """The number of cells, less the empty ones at the end."""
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
        if stated and merits and not data:  # A sample may hold a word such as "image" too.
            place = min(merits)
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


def _possible_samples(titles: list[Row], width: int, names: list[str] | None) -> list[int]:
    """The lines of those rows above the data of a table without files that have a row's shape."""
    count = _filled if names else len
    return [row[0] for row in titles if count(row[1]) == width > 1 and not _is_comment(row)]


def _counts_columns(row: Row) -> bool:
    """Whether it is the header that pandas writes for columns without names."""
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
    """Whether it has no file or number, and has a word or a sign above a number."""
    cells = [cell.strip() for cell in row[1]]
    if not (below and _has_file(below[0])) or any(map(_like_data, cells)):
        return False
    return any(a and _NUMBER.fullmatch(b.strip()) for a, b in zip(cells, below[0][1], strict=False))


def _is_footer(row: Row, width: int) -> bool:
    first = next(filter(None, map(str.strip, row[1])), "")
    lone_words = width > 1 and _filled(row[1]) == 1 and " " in first
    return not _has_file(row) and bool(_TOTAL.fullmatch(first) or lone_words)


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


def _samples(
    rows: Iterable[Row],
    header: list[str] | None,
    width: int,
    delimiter: str,
    lists_files: bool,
    passed_over: list[tuple[int, str]],
) -> Iterator[list[Row]]:
    """The rows that are samples, in blocks. Others that may be samples go into `passed_over`."""

    def is_sample(row: Row) -> bool:
        line, cells = row
        if cells == header:  # where files were joined
            return False
        if cells[0][:1] != "#" or not _is_comment(row):
            return True
        if delimiter != SPACE and len(cells) == width > 1 and cells[0] == "#":
            return True  # the sign itself, as in a list of characters
        if (
            not lists_files
            and len(cells) == width > 1
            and _COMMENT not in dict(passed_over).values()
        ):
            passed_over.append((line, _COMMENT))
        return False

    rows = filter(is_sample, rows)
    held = list(islice(rows, BLOCK_ROWS))
    if header and held and _is_units(held[0], held[1:2]):
        passed_over.append((held.pop(0)[0], "a row of units"))
    while len(more := list(islice(rows, BLOCK_ROWS))) == BLOCK_ROWS:
        yield held
        held = more
    held += more
    while lists_files and held and _is_footer(held[-1], width):
        passed_over.append((held.pop()[0], "a total or a note"))
    yield held


def read_delimited(
    file: TextFile,
    delimiter: str | None,
    header: bool | None,
    wanted: Collection[str],
    is_file: Callable[[str], bool],
) -> Table:
    """`wanted` are names that a header would hold. `is_file` is asked about the first rows only."""
    start = next(file.whole_lines())
    if hint := _EXCEL_HINT.match(start):
        delimiter, start = delimiter or hint[1], start[hint.end() :]

    def blocks() -> Iterator[str]:
        return chain([start], islice(file.whole_lines(), 1, None))

    delimiter = delimiter or _delimiter(start, is_file)
    sample: list[Row] = []
    rows = rows_of(blocks, delimiter, lambda line: width == 1 if sample else is_file(line))
    if not (sample := list(islice(rows, _SAMPLE_ROWS))):
        return Table(None, [], [], delimiter)
    known = {*_USUAL_NAMES, *map(loose_name, wanted)}
    names, first = _find_header(sample, delimiter, header, known)
    width, basis = _width(sample[first:]), "most rows have"
    if names is not None:
        names, basis = names[: _filled(names)], "the header has"
        width = len(names)
    header_line, above = sample[first - 1]
    body: Iterator[Row] = chain(sample[first:], rows)
    if delimiter == SPACE and (names is None or width == 2) and any(map(_ends_in_words, sample)):
        body, width = paths_and_texts(blocks, header_line + 1 if names else sample[first][0]), 2
    if first and names is None and _counts_columns(sample[first - 1]) and not above[0]:
        # Its row numbers go. A lone cell is a note, and not one of them.
        body, width = ((line, cells[1:] or cells) for line, cells in body), width - 1
    lines, columns = array("q"), [RawColumn() for _ in range(width)]
    passed_over: list[tuple[int, str]] = []
    has_files = any(map(_has_file, sample))
    if not has_files and (
        lines_above := _possible_samples(sample[: first - bool(names)], width, names)
    ):
        what = f"{len(lines_above)} row(s) as a title; if they are samples, {_HEADER_CURE}"
        passed_over.append((lines_above[0], what))
    for block in _samples(body, above if names else None, width, delimiter, has_files, passed_over):
        lines.extend([line for line, _ in block])
        fitted = [
            r[1] if len(r[1]) == width else _fitted(r, width, delimiter, basis) for r in block
        ]
        for column, cells in zip(columns, zip(*fitted, strict=True), strict=False):
            column.extend(list(map(str.strip, cells)))
    return Table(names, columns, lines, delimiter, header_line, passed_over)
