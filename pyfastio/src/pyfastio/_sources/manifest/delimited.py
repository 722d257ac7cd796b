"""CSV and its kin, as people save them: finding the delimiter, and making a table of the rows."""

import re
from array import array
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from ..._system.text_file import LineError, TextFile
from .header import Header, HeaderFinder
from .looks import (
    NUMBER,
    STOPS,
    TITLE_ROWS,
    USUAL_NAMES,
    file_rows,
    filled,
    is_code,
    like_comment,
    mostly,
    uncommented,
    width_of,
)
from .options import Options
from .rows import SPACE, WHOLE_LINES, IsFile, Row, names_file, paths_and_texts, rows_of
from .sieve import COMMENTS, Sieve
from .suffixes import LIST_SUFFIXES
from .table import RawColumn, Table, loose_name

_DELIMITERS = ("\t", ";", ",", "|", SPACE)  # the likelier to be inside a cell, the later
_SAMPLE_ROWS = 200
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[^\w\r\n]*(?=[\r\n])', re.IGNORECASE)
_TITLE = "as a title; pass header=True if the row below names the columns, and they are no samples"
_UNFIT = "above the first sample, which do not fit the table"
_MAY_BE_SAMPLES = "above the header, which may be samples; name the columns in the first row"
_HEADER = "as the header, on a guess; pass header=True, or header=False if it is a sample"


def _ends_in_words(row: Row) -> bool:
    """Whether a path is followed by a class name of several words, or by a transcript."""
    path, *rest = row[1]
    words = len(rest) > 1 and not NUMBER.fullmatch(rest[0])
    return words and names_file(path) and not any(map(names_file, rest))


def _with_its_sign_apart(row: Row) -> Row:
    """So that `#a note` is a comment, as `# a note` is."""
    line, (first, *rest) = row
    return (line, ["#", first[1:], *rest]) if re.match(r"#\w", first) else row


def _sample(text: str, delimiter: str, is_file: IsFile) -> tuple[list[Row], bool]:
    """The first rows, and whether they were read without a fault."""
    rows: list[Row] = []
    try:
        for row in islice(rows_of(lambda: [text], delimiter, is_file, is_file), _SAMPLE_ROWS):
            rows.append(row)
    except LineError:
        return rows, False  # If this is the delimiter, reading the whole text will say why.
    return rows, True


def _usual_names(rows: list[Row]) -> int:
    return sum(loose_name(cell) in USUAL_NAMES for _, cells in rows for cell in cells)


def _is_prose(rows: list[Row], delimiter: str) -> bool:
    """Whether what divides the lines of a table without files is only part of their sentences."""
    rows = uncommented(rows)
    ends, first = [cells[-1] for _, cells in rows], rows[0][1]
    if all(loose_name(cell) in USUAL_NAMES for cell in first):
        return len(first) == 1
    if mostly(lambda cell: is_code(cell) and not cell.endswith(STOPS), ends):
        return False
    if delimiter == SPACE and mostly(lambda cell: cell.endswith(STOPS), ends):
        return True
    is_uneven = len({len(cells) for _, cells in rows}) > 1
    return is_uneven and (delimiter == SPACE or not _usual_names(rows[:TITLE_ROWS]))


def _delimiter(start: str, is_list: bool, is_file: IsFile) -> str:
    samples = {delimiter: _sample(start, delimiter, is_file) for delimiter in _DELIMITERS}

    def merit(delimiter: str) -> tuple[bool, bool, float, bool]:
        rows, is_sound = samples[delimiter]
        files = file_rows(rows, is_file)
        width = width_of(rows, files)
        data = files or uncommented(rows)
        even = sum(len(cells) == width for _, cells in data) / max(len(data), 1)
        header = min(_usual_names(rows[:TITLE_ROWS]), 2)
        # Spaces are everywhere, so they count only where nothing else divides the rows.
        fit = -1 if delimiter == SPACE else round(even, 1) + header
        return bool(files), width > 1, fit, is_sound

    merits = {delimiter: merit(delimiter) for delimiter in _DELIMITERS}
    best = max(merits, key=merits.__getitem__)
    has_files, divides, *_ = merits[best]
    if has_files:
        return best if divides else "\t"
    in_sentences = best == SPACE or (is_list and best in ",;")
    if divides and not (in_sentences and _is_prose(samples[best][0], best)):
        return best
    is_bare = is_list and "\t" not in start and not _usual_names(samples["\t"][0][:1])
    return WHOLE_LINES if is_bare else "\t"


def _fitted(row: Row, width: int, delimiter: str, basis: str) -> list[str]:
    line, cells = row
    if width <= len(cells) and filled(cells) <= width:
        return cells[:width]
    cure = ""
    if len(cells) > width:
        cure = f"; put quotes round a cell that holds {delimiter!r}"
        if delimiter == "," and re.search(r"\d,\d", ",".join(cells)):
            cure += ", such as a number with a decimal comma"
    if cells[0].startswith("#"):
        cure = "; if it is a comment, pass comments=True"
    shown = delimiter.join(cells)
    raise LineError(line, f"it has {len(cells)} cell(s), but {basis} {width}: {shown!r:.100}{cure}")


def filled_columns(
    blocks: Iterable[list[Row]], width: int, delimiter: str, basis: str
) -> tuple[list[RawColumn], "array[int]"]:
    """The columns of rows that must each have `width` cells, and the rows' lines."""
    lines, columns = array("q"), [RawColumn() for _ in range(width)]
    for block in blocks:
        lines.extend([line for line, _ in block])
        fitted = [
            r[1] if len(r[1]) == width else _fitted(r, width, delimiter, basis) for r in block
        ]
        for column, cells in zip(columns, zip(*fitted, strict=True), strict=False):
            column.extend(list(cells))
    return columns, lines


def _count_top(
    sieve: Sieve, titles: list[Row], header: Header | None, line: int, options: Options
) -> None:
    """Count the rows above the data that are left out on a guess. `line` is the header's."""
    for row in titles:
        is_comment = like_comment(row) and options.comments is not False
        if is_comment and options.comments:
            continue
        if header and options.header:
            if filled(row[1]) == filled(header.names) or not header.is_sure:
                sieve.pass_over(row[0], COMMENTS if is_comment else _MAY_BE_SAMPLES)
        else:
            sieve.pass_over(row[0], COMMENTS if is_comment else _TITLE if header else _UNFIT)
    if header and not (header.is_sure or options.header):
        sieve.pass_over(line, _HEADER)


def read_delimited(file: TextFile, options: Options, is_file: IsFile) -> Table:
    """`is_file` is asked about the first rows, and about those that may be no samples."""
    start, delimiter = next(file.whole_lines()), options.delimiter
    if hint := _EXCEL_HINT.match(start):
        delimiter, start = delimiter or hint[1], start[hint.end() :]

    def blocks() -> Iterator[str]:
        return chain([start], islice(file.whole_lines(), 1, None))

    is_list = file.path.lower().endswith(LIST_SUFFIXES)
    delimiter = delimiter or _delimiter(start, is_list, is_file)
    sample: list[Row] = []

    def is_one_path(line: str) -> bool:
        """The disk is asked only about the first rows, which then show the table's width."""
        return width == 1 if sample else is_file(line)

    rows = rows_of(blocks, delimiter, is_file, is_one_path)
    if options.comments and delimiter == SPACE:
        rows = map(_with_its_sign_apart, rows)
    if not (sample := list(islice(rows, _SAMPLE_ROWS))):
        return Table(None, [], [], delimiter)
    files = file_rows(sample, is_file)
    wanted = [*(options.fields or ()), *options.rename.values()]
    finder = HeaderFinder(sample, files, delimiter, wanted, is_list)
    header = finder.find(options.header)
    if header and options.comments and not options.header and like_comment(sample[header.place]):
        header = header if filled(header.names) == width_of(sample, files) else None
    numbers_row = None if header else finder.numbers_row()
    if header:
        first, names = header.place + 1, header.names[: filled(header.names)]
        width, basis = len(names), "the header has"
    else:
        first, names = next((p for p, row in enumerate(sample) if finder.is_data(row)), 0), None
        first = first if numbers_row is None else numbers_row + 1
        data = sample[first:]
        width, basis = width_of(data, file_rows(data, is_file)), "most rows have"
    header_line, above = sample[first - 1]
    is_numbered = numbers_row is not None
    has_texts = (
        delimiter == SPACE and (not header or width == 2) and any(map(_ends_in_words, files))
    )
    has_index = is_numbered and not above[0]
    width = 2 if has_texts else width - has_index
    sieve = Sieve(
        sample[first:], header and above, width, delimiter, bool(files), options.comments, is_file
    )

    def is_sample(row: Row) -> bool:
        if like_comment(row):
            return sieve.keeps_comment(row)
        return options.header is False and not files and len(row[1]) == width

    if not (header or is_numbered):
        first = next((place for place in range(first) if is_sample(sample[place])), first)
    _count_top(sieve, sample[: first - bool(header or is_numbered)], header, header_line, options)
    body: Iterator[Row] = chain(sample[first:], rows)
    if has_texts:
        body = paths_and_texts(blocks, header_line + 1 if header else sample[first][0])
    if has_index:  # Its row numbers go. A lone cell is a note, and not one of them.
        body = ((line, cells[1:] or cells) for line, cells in body)
    columns, lines = filled_columns(sieve.samples(body), width, delimiter, basis)
    if width == 1 and not options.delimiter and file.path.lower().endswith(".csv"):
        delimiter = ","  # which tells how to take a comma between digits
    return Table(names, columns, lines, delimiter, header_line, sieve.passed_over)
