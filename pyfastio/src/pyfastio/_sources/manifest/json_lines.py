"""JSON Lines, or one JSON array of objects."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ..._base.json import check_nesting
from ..._base.limits import limit
from .delimited import names_file
from .text import LineError, Table, column_name

_BETWEEN = re.compile(r"(?:[\s,\x1e]+|(?:#|//).*)*")


def is_json(text: str) -> bool:
    return re.match(r'(?:\[\s*)?\{\s*["\'}]', text[_skip(text, 0) :][:1000]) is not None


def _skip(text: str, position: int) -> int:
    match = _BETWEEN.match(text, position)
    assert match
    return match.end()


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(result := dict(pairs)) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"the key {max(result, key=keys.count)!r:.60} appears twice")
    return result


def _decode(decoder: json.JSONDecoder, text: str, start: int, levels: int) -> tuple[Any, int]:
    """A record's depth is known only with its end, which it takes the parser to find."""
    try:
        record, end = decoder.raw_decode(text, start)
    except RecursionError:
        check_nesting(text[start:].encode(errors="replace"))
        raise
    if end - start > 2 * levels:
        check_nesting(text[start:end].encode(errors="replace"))
    return record, end


def _records(text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    decoder = json.JSONDecoder(object_pairs_hook=_unique, strict=False)
    levels = limit("nesting")
    position, line, counted = _skip(text, 0), 1, 0
    if in_array := text.startswith("[", position):
        position = _skip(text, position + 1)
    while position < len(text):
        line, counted = line + text.count("\n", counted, position), position
        if in_array and text[position] == "]":
            in_array, end = False, position + 1
        else:
            try:
                record, end = _decode(decoder, text, position, levels)
            except json.JSONDecodeError as error:
                place = f"column {error.colno} of line {error.lineno}"
                raise LineError(line, f"it is not JSON: {error.msg}, at {place}") from None
            except RecursionError:
                raise LineError(line, "its JSON is nested too deeply") from None
            except ValueError as error:
                raise LineError(line, str(error)) from None
            if not isinstance(record, dict):
                raise LineError(line, f"expected an object, as in {{...}}, not {record!r:.40}")
            yield line, record
        position = _skip(text, end)
    if in_array:
        raise LineError(line, "the file is cut short: its array does not end")


def read_json(text: str) -> Table:
    """An absent key gives None, as null does."""
    lines: list[int] = []
    columns: dict[str, list[Any]] = {}
    by_key: dict[str, list[Any]] = {}
    spellings: dict[str, str] = {}
    for row, (line, record) in enumerate(_records(text)):
        lines.append(line)
        for key, value in record.items():
            if (column := by_key.get(key)) is None:
                name = spellings.setdefault(column_name(key), key)
                column = by_key[key] = columns.setdefault(name, [])
            if len(column) > row:
                raise LineError(line, f"the key {key!r:.60} appears twice, in two spellings")
            if len(column) < row:
                column += [None] * (row - len(column))
            column.append(value)
        if len(columns) > 1000 and len(columns) > 20 * len(record):
            raise LineError(line, "the rows have different keys; each should name the same columns")
    if len(lines) == 1 and {"images", "annotations"} <= columns.keys():
        raise LineError(1, "this is a COCO file; open it with fio.Coco(images, annotations)")
    if len(lines) == 1 and any(map(names_file, columns)):
        raise LineError(
            1, 'its keys are files; give each a line, as in {"path": ..., "label": ...}'
        )
    padded = [column + [None] * (len(lines) - len(column)) for column in columns.values()]
    return Table(list(columns), list(padded), lines, None)
