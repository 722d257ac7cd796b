"""The samples that a folder's metadata describes, by the convention of Hugging Face's folders.

A row is a sample. Its `file_name`, or each `*_file_name`, is a path from its table's folder.
"""

import posixpath
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..._base.doubts import warn
from ..._base.errors import DataError, UsageError
from ..._data.fields import Field, Int, Text
from ..._media.kinds import codec_of, extension_of
from ..._system.listing import Listing, checked_classes, composed, with_classes
from ..._system.text_file import LineError
from ..manifest.arrays import Values, numbered_labels, values_of
from ..manifest.columns import ColumnCells, Numbers, cells_of
from ..manifest.inference import Reader, file_extension
from ..manifest.paths import Disk
from ..manifest.source import checked_label_classes
from ..manifest.table import Table, as_name
from ..roots import Root
from .metadata_request import Request
from .metadata_tables import Lines, Rows, read_rows
from .pairing import report_unpaired, some_of
from .parts import inner_folder
from .sample_files import file_kind

_FILE_NAME = "file_name"


class Described(NamedTuple):
    fields: dict[str, Field]
    files: dict[str, list[str]]  # For each field of files, their names.
    cells: dict[str, ColumnCells]  # For the other fields.
    classes: list[str] | None
    lines: Lines


def _file_columns(root: Root, rows: Rows, own: str) -> dict[str, str]:
    """The column of each field of files, with the folder's `own` field first."""
    found = {own: _FILE_NAME} if _FILE_NAME in rows.columns else {}
    ending = f"_{_FILE_NAME}"
    for column in (column for column in rows.columns if column.endswith(ending)):
        if found.setdefault(name := column.removesuffix(ending), column) != column:
            raise DataError(f"{root.title}: {_FILE_NAME!r} and {column!r} both give {name!r}")
    if not found:
        raise DataError(
            f"{root.title}: {rows.lines.names[0]} has no column {_FILE_NAME!r}, only "
            f"{list(rows.columns)!r:.300}. fio.Manifest reads a table with any names"
        )
    for name in found.keys() & rows.columns.keys():
        raise DataError(
            f"{root.title}: the columns {found[name]!r} and {name!r} both give the field {name!r}; "
            "read the table with fio.Manifest, which keeps their names"
        )
    return found


class _Locator:
    def __init__(self, root: Root, files: Iterable[str]) -> None:
        self._root, self._known = root, {composed(name): name for name in files}

    def name(self, folder: str, cell: Any) -> str | None:
        """The file that a cell means, if it is there."""
        path = f"{folder}/{as_name(cell)}" if folder else as_name(cell)
        if name := self._known.get(composed(path)):
            return name
        written = as_name(cell).replace("\\", "/")
        if not written or written.startswith(("/", "~/")) or ":" in written or "\0" in written:
            return None
        path = posixpath.normpath(posixpath.join(folder, written))
        # The listing lacks what is hidden, or lies outside the folder.
        return self._known.get(composed(path)) or (path if self._root.is_file(path) else None)


def _faults(
    rows: Rows, found: Mapping[str, list[Any]], files: Iterable[str], extensions: Collection[str]
) -> Iterator[str]:
    """`found` has the file of each row, by column."""
    for column, names in found.items():
        if absent := names.count(None):
            cells = enumerate(zip(names, rows.columns[column], strict=True))
            some = (
                f"{cell!r:.200} (line {rows.lines[n]})" for n, (name, cell) in cells if not name
            )
            yield (
                f"{absent:,} row(s) have no file for {column!r}: {some_of(absent, some)}, where "
                "a path must be relative to its table's folder"
            )
    named = set().union(*found.values())
    if spare := [name for name in files if name not in named and extension_of(name) in extensions]:
        yield f"{len(spare):,} file(s) have no row in the metadata: {some_of(len(spare), spare)}"


def _file_kind(name: str, names: list[str], request: Request) -> Field:
    extension = Counter(map(extension_of, names)).most_common(1)[0][0]
    kind = file_kind(name, extension, getattr(request.kind, "exif", True))
    return request.kind if name == request.name or type(kind) is type(request.kind) else kind


def _class_folders(title: str, names: list[str], request: Request) -> Listing | None:
    """The labels that the files' folders give, unless those are only splits or parts."""
    tops = [name.partition("/")[0] for name in names]
    classes = sorted(set(tops), key=composed) if all("/" in name for name in names) else None
    places = {name: place for place, name in enumerate(classes or ())}
    listing = Listing(names, classes, [places[top] for top in tops] if classes else [])
    if request.classes is not None:
        return with_classes(title, "files", listing, checked_classes(request.classes))
    return listing if len(places) > 1 and ".." not in places and not inner_folder(listing) else None


def _columns(
    root: Root, rows: Rows, request: Request
) -> tuple[dict[str, Field], dict[str, Values], list[str] | None]:
    """The kinds and values of the columns that name no files, and any classes."""
    columns = rows.columns
    # Only the columns that say so name files.
    texts = {name: Text() for name, cells in columns.items() if file_extension(cells)}
    table = Table(list(columns), list(columns.values()), rows.lines, rows.delimiter, kinds=texts)
    reader = Reader(table, root.title, None, Disk(root), warn)
    numbered = request.classes is not None and "label" in columns
    guessed = {name: cells for name, cells in columns.items() if name not in request.fields}
    kinds = reader.kinds(guessed, numbered, exif=True) | dict(request.fields)
    kinds = {name: kinds[name] for name in columns if name in kinds}
    values, classes = {}, None
    for name, kind in kinds.items():
        if codec_of(kind).takes_files:
            raise UsageError(f"{name!r} holds no files, unless its column is '{name}_{_FILE_NAME}'")
        if name == "label" and numbered:
            if kind != Int():
                raise UsageError(f"classes needs an Int field 'label', not {type(kind).__name__}")
            given = checked_label_classes(request.classes)
            stated = given if isinstance(given, list) else None
            values[name], classes = numbered_labels(reader, columns[name], stated)
        else:
            values[name] = values_of(reader, name, kind, columns[name])
        if len(lacking := values[name].lacking):
            warn(
                f"{root.title}, line {rows.lines[lacking[0]]}: {len(lacking)} row(s), from this "
                f"one on, have no value for {name!r}; reading that field of one is an error"
            )
    return kinds, values, classes


def described(root: Root, request: Request) -> Described:
    listed = root.visible_files()
    rows = read_rows(root, listed)
    file_columns = _file_columns(root, rows, request.name)
    locate, folders = _Locator(root, listed).name, rows.folders()
    found = {c: list(map(locate, folders, rows.columns[c])) for c in file_columns.values()}
    faults = list(_faults(rows, found, listed, codec_of(request.kind).extensions))
    kept = np.array([list(map(bool, names)) for names in found.values()]).all(axis=0)
    if not kept.any():
        raise DataError(f"cannot open {root.title}: {faults[0]}")
    report_unpaired(root.title, faults, request.unpaired)
    files = {
        name: [file or "" for file, keep in zip(found[column], kept, strict=True) if keep]
        for name, column in file_columns.items()
    }
    rows = rows._replace(columns={n: c for n, c in rows.columns.items() if n not in found})
    rows = rows if kept.all() else rows.only(kept)
    try:
        kinds, values, classes = _columns(root, rows, request)
    except LineError as error:
        raise DataError(f"cannot open {root.title}: {error}") from None
    fields = {name: _file_kind(name, names, request) for name, names in files.items()} | kinds
    cells = {name: cells_of(own, root, {}) for name, own in values.items()}
    if "label" not in fields:
        if listing := _class_folders(root.title, next(iter(files.values())), request):
            fields["label"], classes = Int(), listing.classes
            cells["label"] = Numbers(np.array(listing.labels, np.int64), np.zeros(0, np.int64))
    if unknown := [name for name in request.fields if name not in fields]:
        raise UsageError(f"fields declares {unknown[0]!r}, but {root.title} has {list(fields)}")
    return Described(fields | dict(request.fields), files, cells, classes, rows.lines)
