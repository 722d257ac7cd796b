"""Parsing a file for each image into one table, which a sidecar keeps if they are many."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..._base import limits
from ..._base.errors import DataError, RowError
from ..._data.columns import starts_of
from ..._storage.parts import fetch_parts
from ..._storage.sidecar import Learnt, Sidecar
from ..._storage.whole_files import FileList, WholeFiles
from ..._system.text_file import LineError

_MANY_FILES, _MANY_BYTES = 2000, 4 << 20
_FILES_AT_ONCE = 64


class Parser(Protocol):
    """Takes a format's files one at a time."""

    name: str
    version: int  # It must change with the arrays, and with what parsing accepts.
    options: dict[str, Any]  # All that the result depends on, besides the files.

    def add(self, place: int, data: bytes) -> int:
        """Keep a file's objects, and count them. A bad file is a LineError, and adds nothing."""

    def finish(self, files: int) -> Learnt: ...


class Table(NamedTuple):
    """Most arrays have a row for each object, and those of a file lie together."""

    paths: Sequence[str]
    counts: np.ndarray  # Of each file's objects.
    faults: dict[int, str]  # What is wrong, by a file's place. Such a file has no objects.
    arrays: dict[str, Any]
    notes: dict[str, Any]

    def path_of(self, object_place: int) -> str:
        return self.paths[int(starts_of(self.counts).searchsorted(object_place, "right")) - 1]


def _parse(paths: Sequence[str], store: WholeFiles, sizes: np.ndarray, parser: Parser) -> Learnt:
    counts, faults = np.zeros(len(sizes), np.int64), {}
    large = sizes > limits.limit("header_bytes")
    for place in np.flatnonzero(large).tolist():
        try:
            limits.check("header_bytes", int(sizes[place]), "it")
        except limits.OverLimitError as error:
            faults[place] = str(error)
    others = np.flatnonzero(~large)
    for start in range(0, len(others), _FILES_AT_ONCE):
        places = others[start : start + _FILES_AT_ONCE]
        try:
            files = fetch_parts(store, [store.parts(0, places)])[0]
        except RowError as error:  # It may pass, so it is no fault for a sidecar to keep.
            raise DataError(f"cannot read {paths[places[error.row]]}: {error.cause}") from None
        for place, data in zip(places.tolist(), files.each(), strict=True):
            try:
                counts[place] = parser.add(place, data)
            except LineError as error:
                faults[place] = str(error)
    arrays, notes = parser.finish(len(sizes))
    return Learnt({**arrays, "counts": counts}, {**notes, "faults": list(faults.items())})


def read_table(paths: Sequence[str], parser: Parser) -> Table:
    store = WholeFiles(parser.name, [FileList.of("", paths)])
    digest, sizes = store.survey() if paths else (b"", np.zeros(0, np.int64))
    if len(paths) < _MANY_FILES and sizes.sum() < _MANY_BYTES:
        arrays, notes = _parse(paths, store, sizes, parser)
    else:
        # The sidecar is the first file's. The digest covers every file's name, size and date.
        bounds = {name: limits.limit(name) for name in ("header_bytes", "nesting")}
        options = {**parser.options, **bounds, "files": digest.hex()}
        sidecar = Sidecar(parser.name, parser.version, options=options)
        arrays, notes = sidecar.get(paths[0], lambda *_: _parse(paths, store, sizes, parser))
    faults = {place: f"cannot use {paths[place]}: {cause}" for place, cause in notes["faults"]}
    return Table(paths, np.asarray(arrays["counts"]), faults, arrays, notes)
