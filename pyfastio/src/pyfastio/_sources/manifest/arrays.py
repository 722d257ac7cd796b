"""A column's cells as the compact arrays that its field is served from."""

import json
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..._base.urls import is_url
from ..._data.fields import Field, Int, Json, Text, is_scalar
from ..._data.strings import Strings
from ..._media.kinds import codec_of
from ..._system.listing import composed
from . import numbers
from .inference import Reader, file_extension
from .paths import foreign_start, needs_lookup, simplified
from .table import REMEMBERED_CELLS, RawColumn, as_name, is_empty, is_text

_compact_json = json.JSONEncoder(separators=(",", ":")).encode
_NO_ROWS = np.zeros(0, np.int64)
_ID = re.compile(r"[\w./\\-]+")
_JSON_SCALAR = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE]-\d+)?|true|false|NaN")
# ImageNet's solution files give each object's class, which is the same for all, and then its box.
_SYNSET_AND_BOXES = re.compile(r"(n\d{8})(?: \d+){4}(?: \1(?: \d+){4})* ?")


class Values(NamedTuple):
    """One field of every row."""

    cells: Any  # An array of numbers, or `Strings` in UTF-8: paths, text or JSON.
    lacking: np.ndarray  # The rows that have no value, in order.
    to_look_up: np.ndarray | None = None  # For paths only: the rows that `needs_lookup`.


def _strings(blocks: Iterable[list[str]], count: int) -> Strings:
    """From `count` texts in all."""
    data, bounds, row = bytearray(), np.zeros(count + 1, np.int64), 1
    for texts in blocks:
        if (joined := "".join(texts)).isascii():
            sizes = map(len, texts)
        else:
            sizes = map(len, [text.encode(errors="surrogatepass") for text in texts])
        data += joined.encode(errors="surrogatepass")
        bounds[row : row + len(texts)] = np.fromiter(sizes, np.int64, len(texts))
        row += len(texts)
    return Strings(np.frombuffer(data, np.uint8), bounds.cumsum(out=bounds))


def _empty_rows(cells: RawColumn, test: Callable[[Any], bool] = is_empty) -> np.ndarray:
    if cells.filled == len(cells):
        return _NO_ROWS
    return np.flatnonzero(np.fromiter(map(test, cells), bool, len(cells)))


def _numbers(reader: Reader, name: str, cells: RawColumn, whole: bool) -> Values:
    cells = cells.without_blanks()
    parse = reader.parser(name, cells)

    def number(cell: Any) -> Any:
        value = 0 if is_empty(cell) else parse(cell.strip()) if is_text(cell) else cell
        if numbers.fits(value, whole):
            return value
        cure = "declare it as Text, or pass classes='sorted'" if name == "label" else ""
        raise reader.error_at(
            cells.find(lambda other: repr(other) == repr(cell))[0],
            f"{cell!r:.60} in column {name!r} is not {'an int64' if whole else 'a number'}; "
            + (cure or "correct it, or declare another kind in the source's `fields`"),
        )

    convert = lru_cache(REMEMBERED_CELLS)(number) if reader.table.delimiter else number
    values = np.fromiter(map(convert, cells), np.int64 if whole else np.float64, len(cells))
    return Values(values, _empty_rows(cells))


def _texts(reader: Reader, field: Field, cells: RawColumn) -> Values:
    """Text as it is, and JSON for any other kind."""
    plain = isinstance(field, Text)
    if reader.table.delimiter:
        blocks, lacking = cells.blocks(), _NO_ROWS if plain else _empty_rows(cells)
    else:
        blocks = (
            [cell if plain and is_text(cell) else _compact_json(cell) for cell in block]
            for block in cells.blocks()
        )
        lacking = _NO_ROWS if isinstance(field, Json) else _empty_rows(cells, lambda c: c is None)
    return Values(_strings(blocks, len(cells)), lacking)


def _paths(reader: Reader, name: str, cells: RawColumn) -> Values:
    # Under a local root, URLs may stand for copies of their files that lie there.
    as_written = reader.disk.root.remote and any(map(is_url, cells.names))
    as_written = as_written or reader.finds_files(cells)
    start = "" if as_written else foreign_start(cells.names, reader.disk)
    if start is None:
        reader.astray[name] = cells.names
    elif start.strip("/"):
        reader.moved[name] = start
    from_windows = any("\\" in cell for cell in cells.names)
    marks = bytearray()

    def prepared(block: list[Any]) -> list[str]:
        if start is None:
            block = list(map(as_name, block))
        else:
            block = [cell.strip() if isinstance(cell, str) else "" for cell in block]
        if start:
            block = [path.removeprefix(start) for path in block]
        block = simplified(block, reader.disk, from_windows)
        any_marked = needs_lookup("/".join(block))
        marks.extend(map(needs_lookup, block) if any_marked else bytes(len(block)))
        return block

    paths = _strings(map(prepared, cells.blocks()), len(cells))
    lacking = np.flatnonzero(paths.bounds[1:] == paths.bounds[:-1])
    return Values(paths, lacking, np.flatnonzero(np.frombuffer(marks, bool)))


def _is_array_file(cell: Any) -> bool:
    """Whether it names a `.npy` file, with or without that extension, and is no JSON."""
    return is_url(cell) or (
        is_text(cell) and bool(_ID.fullmatch(cell)) and not _JSON_SCALAR.fullmatch(cell)
    )


def values_of(reader: Reader, name: str, field: Field, cells: RawColumn) -> Values:
    codec = codec_of(field)
    if codec.takes_files or file_extension(cells) in codec.extensions:  # such as an Array's .npy
        return _paths(reader, name, cells)
    if codec.extensions and cells.spread and all(map(_is_array_file, cells.spread)):
        return _paths(reader, name, cells)
    if is_scalar(field):
        return _numbers(reader, name, cells, isinstance(field, Int))
    if name == "label":
        reader.check_spellings(cells)
    return _texts(reader, field, cells)


def _class_name(cell: Any) -> str:
    if not isinstance(cell, str):
        return "" if cell is None else json.dumps(cell)
    return match[1] if (match := _SYNSET_AND_BOXES.fullmatch(cell)) else composed(cell)


def numbered_labels(
    reader: Reader, cells: RawColumn, classes: list[str] | None
) -> tuple[Values, list[str]]:
    """Each label's place among `classes`, or else among those that there are, sorted."""
    names = RawColumn()
    for block in cells.blocks():
        padless = map(str.strip, block) if reader.table.delimiter else block
        names.extend(list(map(_class_name, padless)))
    if classes is None:
        reader.check_spellings(names)
        classes = sorted(set(names.texts()))
    places = {"": 0} | {composed(name): place for place, name in enumerate(classes)}
    if unknown := next((name for name in names.texts() if name not in places), None):
        cause = f"the label {unknown!r:.60} is not in `classes`"
        raise reader.error_at(names.row_of(unknown), cause)
    values = np.fromiter(map(places.__getitem__, names), np.int64, len(names))
    return Values(values, _empty_rows(names)), classes
