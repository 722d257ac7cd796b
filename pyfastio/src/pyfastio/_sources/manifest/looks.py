"""What cells and rows look like. Every guess about a table's shape rests on these."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from .rows import IsFile, Row, names_file

NUMBER = re.compile(r"[-+]?[\d.,]*\d(?:[eE][-+]?\d+)?")
_PATH = re.compile(r"\w[/\\][^\s/\\]*\d|\w\.[A-Za-z]\w{1,3}\Z")
_CODE = re.compile(r"\S*[\d/]\S*")
TITLE_ROWS = 20
STOPS = (".", "!", "?")
TELLING_COLUMNS = 64  # Judging every column of a wide table would take seconds.
# A row that holds one of these is likely to be the header.
USUAL_NAMES = {
    *("path", "filepath", "file", "filename", "image", "imagepath", "img", "audio", "audiopath"),
    *("label", "class", "target", "category", "id", "text", "caption"),
}


def mostly(test: Callable[[str], object], cells: Sequence[str]) -> bool:
    return 4 * sum(bool(test(cell)) for cell in cells) >= 3 * len(cells) > 0


def like_data(cell: str) -> bool:
    """Whether it is a number or a path."""
    return bool(NUMBER.fullmatch(cell.strip()) or _PATH.search(cell))


def is_code(cell: str) -> bool:
    """Whether it is a number, or an id such as `2008_000123` or `a/abbey`."""
    return _CODE.fullmatch(cell) is not None


def filled(cells: Sequence[str]) -> int:
    """The number of cells, less the empty ones at the end."""
    return max((place + 1 for place, cell in enumerate(cells) if cell.strip()), default=0)


def commonest(counts: Iterable[int]) -> int:
    tally = Counter(counts)
    return max(tally, key=lambda count: (tally[count], count), default=0)


def column(rows: Iterable[Row], place: int) -> list[str]:
    """The cells at one place that are not empty."""
    return [cells[place] for _, cells in rows if place < len(cells) and cells[place]]


def has_file(row: Row) -> bool:
    return any(map(names_file, row[1]))


def like_comment(row: Row) -> bool:
    first, *others = row[1]
    if first[:1] != "#":
        return False
    if any(map(names_file, others)):  # a caption may start with one
        return first == "#"
    return first.startswith(("# ", "##")) or first == "#" or not any(others)


def uncommented(rows: list[Row]) -> list[Row]:
    return [row for row in rows if not like_comment(row)] or rows


def file_rows(rows: list[Row], is_file: IsFile) -> list[Row]:
    """The rows that name a file, if the table lists files. A sentence may end in `.png` too."""
    rows = [row for row in rows if not like_comment(row) or has_file(row)]
    if not (found := list(filter(has_file, rows))):
        return found
    may_have_header = len(rows[0][1]) == len(found[0][1])
    if 2 * len(found) > len(rows) - may_have_header:
        return found
    first = rows.index(found[0])
    if first >= TITLE_ROWS or 2 * len(found) < len(rows) - first:
        return []
    # The rows above may be a title, if they have another shape or the file is there.
    alike = sum(len(cells) == len(found[0][1]) for _, cells in rows[:first])
    paths = list(filter(names_file, found[0][1]))
    is_title = alike < 2 and not any(" " in path for path in paths) and found[0][1][0] in paths
    return found if is_title or any(map(is_file, paths)) else []


def width_of(rows: list[Row], files: list[Row]) -> int:
    """The number of cells that most rows of data have. `files` are the `file_rows`."""
    return commonest(len(cells) for _, cells in files or uncommented(rows))
