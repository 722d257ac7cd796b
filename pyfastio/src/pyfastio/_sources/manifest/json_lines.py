"""JSON Lines, or one JSON array of objects."""

import json
import re
from array import array
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ..._base.json import check_nesting
from ..._base.limits import limit
from ..._system.text_file import LineError, TextFile
from .rows import names_file
from .table import BLOCK_ROWS, RawColumn, Table, column_name

_BETWEEN = re.compile(r"(?:[\s,\x1e\ufeff]+|(?:#|//).*)*")


def is_json(file: TextFile) -> bool:
    start = next(file.blocks(), "")
    return re.match(r'(?:\[\s*)?\{\s*["\'}]', start[_skip(start, 0) :][:1000]) is not None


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
    """The record at `start` and its end. Its depth is checked once the parser has found that."""
    try:
        record, end = decoder.raw_decode(text, start)
    except RecursionError:
        check_nesting(text[start:].encode(errors="replace"))
        raise
    if end - start > 2 * levels:
        check_nesting(text[start:end].encode(errors="replace"))
    return record, end


def _more(blocks: Iterator[str], least: int) -> str:
    """Over `least` characters while there are any, so that a long record takes few attempts."""
    taken = []
    while least >= 0 and (block := next(blocks, "")):
        taken.append(block)
        least -= len(block)
    return "".join(taken)


def _records(blocks: Iterator[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object, with the line on which it starts."""
    decoder = json.JSONDecoder(object_pairs_hook=_unique, strict=False)
    levels = limit("nesting")
    text, end = "", 0  # what has been read, and where the last record ended in it
    line, counted = 1, 0  # the line of the position `counted`
    column = 0  # how much of the line on which `text` starts came before it
    at_start, in_array = True, False
    while True:
        position, fault = _skip(text, end), None
        sign = text[position : position + 1]
        if (in_array and sign == "]") or (at_start and sign == "["):
            at_start, in_array, end = False, sign == "[", position + 1
            continue
        if sign:
            start_line = line + text.count("\n", counted, position)
            try:
                record, end = _decode(decoder, text, position, levels)
            except json.JSONDecodeError as error:
                fault = error  # unless the record goes on in the next block
            except RecursionError:
                raise LineError(start_line, "its JSON is nested too deeply") from None
            except ValueError as error:
                raise LineError(start_line, str(error)) from None
            else:
                at_start, line, counted = False, start_line, position
                if not isinstance(record, dict):
                    raise LineError(line, f"expected an object, as in {{...}}, not {record!r:.40}")
                yield line, record
                continue
        if not (more := _more(blocks, len(text) - end)):
            break
        column = end - last - 1 if (last := text.rfind("\n", 0, end)) >= 0 else column + end
        line += text.count("\n", counted, end)
        text, end, counted = text[end:] + more, 0, 0
    if fault:
        line += text.count("\n", counted, fault.pos)
        place = f"column {fault.colno + column * (fault.lineno == 1)} of line {line}"
        raise LineError(start_line, f"it is not JSON: {fault.msg}, at {place}")
    if in_array:
        raise LineError(line, "the file is cut short: its array does not end")


def _respelled(line: int, record: dict[str, Any], keys: dict[str, str]) -> dict[str, Any]:
    """With each key as it was first written. `keys` holds those spellings, by `column_name`."""
    result = {}
    for key, value in record.items():
        if (first := keys.setdefault(column_name(key), key)) in result:
            raise LineError(line, f"the key {key!r:.60} appears twice, in two spellings")
        result[first] = value
    return result


def read_json(file: TextFile) -> Table:
    """An absent key gives None, as null does."""
    records, lines = _records(file.blocks()), array("q")
    columns: dict[str, RawColumn] = {}
    keys: dict[str, str] = {}
    while block := list(islice(records, BLOCK_ROWS)):
        rows = []
        for line, record in block:
            if not record.keys() <= columns.keys():
                record = _respelled(line, record, keys)
                columns |= {key: _nulls(len(lines)) for key in record if key not in columns}
            if len(columns) > 1000 and len(columns) > 20 * len(record):
                cause = "the rows have different keys; each should name the same columns"
                raise LineError(line, cause)
            rows.append(record)
        lines.extend([line for line, _ in block])
        for key, column in columns.items():
            column.extend([row.get(key) for row in rows])
    if len(lines) == 1 and {"images", "annotations"} <= columns.keys():
        raise LineError(1, "this is a COCO file; open it with fio.Coco(images, annotations)")
    if len(lines) == 1 and any(map(names_file, columns)):
        raise LineError(
            1, 'its keys are files; give each a line, as in {"path": ..., "label": ...}'
        )
    return Table(list(columns), list(columns.values()), lines, None)


def _nulls(count: int) -> RawColumn:
    column = RawColumn()
    for _ in range(count // BLOCK_ROWS):
        column.extend([None] * BLOCK_ROWS)
    return column
