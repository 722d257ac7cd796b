"""From a manifest and its options to fields and arrays, by way of the sidecar."""

import os
import sys
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._base.errors import DataError, UsageError, escaped
from ..._base.limits import limit
from ..._data.fields import INDEX, KINDS, NAME, VALID, Field, Int, Text, checked_fields, is_scalar
from ..._media.kinds import FILE_EXTENSIONS, declared_fields
from ..._storage.sidecar import Indexing, Learnt, Sidecar, Stamp, Warn
from ..._system.text_file import LineError, TextFile
from ..roots import Root
from .arrays import Values, numbered_labels, values_of
from .cutting import TIMES, stretch_times
from .delimited import read_delimited
from .inference import Reader, is_prose, may_be_ids
from .json_lines import is_json, read_json
from .locating import Clues
from .options import Options
from .paths import Disk
from .speech_lists import read_speech_list
from .suffixes import JSON_SUFFIXES, is_kaldi_list
from .table import RawColumn, Table, column_name, loose_name

_SIDECAR_VERSION = 8  # Raise it with any change to a guess, a warning or the arrays.
_SIDECAR_FROM_BYTES = 4 << 20
_Columns = dict[str, RawColumn]


class Parsed(NamedTuple):
    """What the manifest itself says. No file that it names has been read."""

    fields: dict[str, Field]
    values: dict[str, Values]
    lines: np.ndarray
    classes: list[str] | None
    clues: Clues
    cut: dict[str, np.ndarray]  # For each field to cut, the rows' offsets and durations.


def read_table(
    path: str, contents: bytes | None, options: Options, disk: Disk, warn: Warn
) -> Table:
    file = TextFile(path, options.encoding, contents)
    if doubt := file.doubt():
        warn(f"{path}: {doubt}")
    if options.delimiter is None and (path.lower().endswith(JSON_SUFFIXES) or is_json(file)):
        table = read_json(file)
    else:
        table = read_speech_list(file, options, disk.is_file, warn) or read_delimited(
            file, options, disk.is_file
        )
    has_cells = any(cells.filled for cells in table.columns)
    if not table.lines or not (table.names or has_cells):
        raise DataError(f"cannot open {path}: it lists no samples")
    for line, what in table.passed_over:
        warn(f"{path}, line {line}: passed over {what}")
    return table


def named_columns(reader: Reader, declared: Mapping[str, Field] | None) -> _Columns:
    table = reader.table
    if table.names is None:
        columns = [cells for cells in table.columns if cells.filled]
        if declared and len(declared) != len(columns):
            cause = (
                f"there is no header, so `fields` must name all {len(columns)} columns, in order"
            )
            raise reader.error_at(0, cause)
        return dict(zip(declared or reader.usual_names(columns), columns, strict=True))
    named: _Columns = {}
    for place, (written, cells) in enumerate(zip(table.names, table.columns, strict=True)):
        # pandas and R write their row numbers under no name.
        if not (name := column_name(written)) and (place == 0 or not any(cells)):
            continue
        if name in named:
            raise LineError(table.header_line, f"the header names {name!r} twice")
        if name not in (NAME, INDEX, VALID):
            named[name or f"field{place}"] = cells
    return named


def _find(columns: _Columns, name: str, path: str) -> RawColumn:
    for spelling in (column_name, loose_name):
        if len(found := [c for n, c in columns.items() if spelling(n) == spelling(name)]) == 1:
            return found[0]
    raise DataError(
        f"cannot open {path}: it has no column {name!r}, only {list(columns)!r:.300}; pass "
        f"rename={{{name!r}: ...}}, or header=False if those are values"
    )


def _chosen_columns(reader: Reader, options: Options, path: str) -> _Columns:
    """The column of each field, under the field's name."""
    columns, rename = named_columns(reader, options.fields), options.rename
    if options.fields and reader.table.names is None:
        return columns
    if options.fields:
        return {name: _find(columns, rename.get(name, name), path) for name in options.fields}
    renamed = {name: _find(columns, old, path) for name, old in rename.items()}
    chosen: _Columns = {}
    for old, cells in columns.items():
        names = [name for name in renamed if renamed[name] is cells]
        chosen |= dict.fromkeys(names or ([] if old in renamed else [old]), cells)
    return chosen


def _parse(root: Root, options: Options, contents: bytes | None, path: str, warn: Warn) -> Learnt:
    disk = Disk(root)
    table = read_table(path, contents, options, disk, warn)
    reader = Reader(table, path, options.decimal, disk, warn)
    columns, numbered = _chosen_columns(reader, options, path), options.classes is not None
    if not (fields := options.fields or reader.kinds(columns, numbered, options.exif)):
        raise DataError(f"cannot open {path}: it has no column that most rows fill")
    if numbered and checked_fields(fields).get("label") != Int():
        raise UsageError(
            f"classes needs an Int field 'label', and {path} gives {list(fields)}; "
            "name its column as in rename={'label': 'species'}"
        )
    arrays: dict[str, Any] = {"lines": np.asarray(table.lines, np.int64)}
    classes = None
    for name, field in fields.items():
        if name == "label" and numbered:
            given = options.classes if isinstance(options.classes, list) else None
            values, classes = numbered_labels(reader, columns[name], given)
        else:
            values = values_of(reader, name, field, columns[name])
        arrays |= {f"{part}/{name}": a for part, a in values._asdict().items() if a is not None}
    unread = named_columns(reader, options.fields)
    unread |= {new: _find(unread, old, path) for new, old in options.rename.items() if new in TIMES}
    cut, times = stretch_times(reader, fields, unread | columns, options.cut)
    if cut:
        arrays["times"] = times
        for name in (name for name in TIMES if name in fields and is_scalar(fields[name])):
            arrays[f"lacking/{name}"] = np.zeros(0, np.int64)  # A row without one gets 0.
    kinds = [(name, type(field).__name__) for name, field in fields.items()]
    ids = {
        name: columns[name].names
        for place, (name, field) in enumerate(fields.items())
        if may_be_ids(name, field, columns[name], place == 0)
    }
    prose = any(is_prose(columns[name]) for name, field in fields.items() if field == Text())
    clues = Clues(reader.astray, reader.moved, reader.unopened, ids, bool(table.names), prose)
    notes = {"kinds": kinds, "classes": classes, "clues": clues, "cut": cut, "disk": disk.answers()}
    return Learnt(arrays, notes)


def _parse_in_memory(build: Callable[[str, Warn], Learnt], path: str) -> Learnt:
    messages: list[str] = []
    try:
        return build(path, messages.append)
    finally:
        for message in messages:
            warnings.warn(escaped(message), stacklevel=4)


def _disk_agrees(root: Root, learnt: Learnt, stamp: Stamp) -> bool:
    return Disk(root).gives(learnt.notes["disk"])


def _sidecar(path: str, root: Root, options: Options) -> Sidecar:
    key = {
        "options": repr(options),
        "nesting": limit("nesting"),
        "extensions": sorted(FILE_EXTENSIONS),
        "name": os.path.basename(path),  # Some formats are known by it.
        "file names": sys.getfilesystemencoding(),
    }
    # The root is not in the key, since it matters only through what the disk answers.
    return Sidecar(
        "rows",
        _SIDECAR_VERSION,
        options=key,
        # Kaldi's rows also come from the lists beside the file, whose changes would go unseen.
        min_size=sys.maxsize if is_kaldi_list(path) else _SIDECAR_FROM_BYTES,
        is_valid=partial(_disk_agrees, root),
    )


def indexing(path: str, root: Root, options: Options) -> list[Indexing]:
    return _sidecar(path, root, options).tasks_for(path, partial(_parse, root, options, None))


def parsed(path: str, root: Root, options: Options, contents: bytes | None = None) -> Parsed:
    """Its warnings point at whoever called the caller. Given `contents`, it keeps no sidecar."""
    build = partial(_parse, root, options, contents)
    try:
        if contents is None:
            arrays, notes = _sidecar(path, root, options).get(path, build, stacklevel=3)
        else:
            arrays, notes = _parse_in_memory(build, path)
    except LineError as error:
        raise DataError(f"cannot open {path}: {error}") from None
    kinds = options.fields or {name: KINDS[kind]() for name, kind in notes["kinds"]}
    fields = declared_fields(kinds, options.exif)
    assert fields
    values = {
        name: Values(
            arrays[f"cells/{name}"], arrays[f"lacking/{name}"], arrays.get(f"to_look_up/{name}")
        )
        for name in fields
    }
    cut = dict.fromkeys(notes["cut"], arrays["times"]) if notes["cut"] else {}
    return Parsed(fields, values, arrays["lines"], notes["classes"], Clues(*notes["clues"]), cut)
