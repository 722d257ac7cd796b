"""A field's values: decoded by pyarrow, or read by byte range."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from ..._base.errors import RowError, among_rows, map_rows
from ..._data.columns import Column
from ..._data.contents import Contents
from ..._media.codec import Codec
from ..._native import address, lib
from ..._storage.store import Parts, Store
from ..arrow.origin import Origin
from ..arrow.values import column_of, no_file, values_of
from ..cells import Cells
from .cell_index import CellIndex, is_located, read_cells
from .decoding import Decoder
from .sidecar import saved_cells


class Reader(Protocol):
    """Gives rows of a top-level column, which may be pruned to the leaves that are needed."""

    def parts(self, rows: np.ndarray) -> list[Parts]: ...
    def rows(self, store: Store, rows: np.ndarray) -> Any: ...


class ArrowCells(Cells):
    def __init__(self, origin: Origin, reader: Reader) -> None:
        self._origin, self._reader = origin, reader

    def parts(self, rows: np.ndarray) -> list[Parts]:
        return self._reader.parts(rows)

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        return values_of(self._origin, codec, self._reader.rows(store, rows))

    def column(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> Column:
        return column_of(self._origin, codec, self._reader.rows(store, rows))


class RangeReader:
    """Reads strings of bytes by range, and leaves to the decoder the pages that do not allow it."""

    def __init__(self, origin: Origin, decoder: Decoder) -> None:
        self._origin, self._decoder = origin, decoder
        (self._leaf,) = decoder.leaves
        self.index = CellIndex(self._leaf, saved_cells)

    def parts(self, rows: np.ndarray) -> list[Parts]:
        """A row's cell if that is known, and else all that must be read to find or decode it."""
        cells = self.index.known(rows)
        states = cells["state"]
        found = [
            Parts(cells["offset"].copy(), cells["stored_size"] * is_located(cells).astype(int))
        ]
        if (unseen := states == lib.FASTIO_CELL_UNSEEN).any():
            found += _spread(self._leaf.parts(self._leaf.units(rows[unseen])), unseen)
        if (others := states == lib.FASTIO_CELL_OTHER).any():
            found += _spread(self._decoder.parts(rows[others]), others)
        return found

    def _decoded(self, store: Store, rows: np.ndarray) -> list[bytes | None]:
        array = self._origin.pick(self._decoder.rows(store, rows))
        if pa.types.is_struct(array.type):
            (array,) = array.flatten()
        return array.cast(pa.large_binary()).to_pylist()  # type: ignore[no-any-return]

    def contents(self, store: Store, rows: np.ndarray) -> tuple[Contents, np.ndarray]:
        """Each row's bytes, and whether it has any."""
        cells = self.index.found(store, rows)
        if (present := is_located(cells)).all():
            return read_cells(store, cells), present
        addresses, sizes = np.zeros((2, len(rows)), np.int64)
        owners: list[Any] = []
        if len(places := present.nonzero()[0]):
            with among_rows(places):
                addresses[places], sizes[places], held = read_cells(store, cells[places])
            owners += held
        if len(places := (cells["state"] == lib.FASTIO_CELL_OTHER).nonzero()[0]):
            with among_rows(places):
                values = self._decoded(store, rows[places])
            addresses[places], sizes[places], held = Contents.of_bytes([v or b"" for v in values])
            present[places] = [value is not None for value in values]
            owners += held
        return Contents(addresses, sizes, owners), present

    def rows(self, store: Store, rows: np.ndarray) -> Any:
        """The rows as bare strings of bytes, or as text."""
        contents, present = self.contents(store, rows)
        bounds = np.concatenate([[0], contents.sizes.cumsum()])
        data = np.empty(bounds[-1], np.uint8)
        contents.copy_to(address(data) + bounds[:-1])
        buffers = np.packbits(present, bitorder="little"), bounds, data
        type = pa.large_binary() if self._origin.holds_files else pa.large_string()
        return pa.Array.from_buffers(type, len(rows), list(map(pa.py_buffer, buffers)))


def _spread(groups: Sequence[Parts], chosen: np.ndarray) -> list[Parts]:
    """Parts for all rows, out of those for the chosen ones."""
    spread = [Parts(*np.zeros((2, len(chosen)), np.int64)) for _ in groups]
    for every, some in zip(spread, groups, strict=True):
        every.offsets[chosen], every.sizes[chosen] = some.offsets, some.sizes
    return spread


class Paths(Cells):
    """The `path` of each `{bytes, path}` struct."""

    def __init__(self, origin: Origin, decoder: Decoder) -> None:
        self._origin, self._decoder = origin, decoder

    def parts(self, rows: np.ndarray) -> list[Parts]:
        return self._decoder.parts(rows)

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        return self.of(store, rows)

    def of(self, store: Store, rows: np.ndarray) -> list[str | None]:
        paths = self._origin.pick(self._decoder.rows(store, rows)).cast(pa.large_binary())
        return [path.decode(errors="replace") if path else None for path in paths.to_pylist()]


class StoredFiles(Cells):
    """Each row's value is a file, which goes to its codec with no Python for each."""

    def __init__(self, reader: RangeReader, paths: Paths | None) -> None:
        self._reader, self._paths = reader, paths

    def parts(self, rows: np.ndarray) -> list[Parts]:
        return self._reader.parts(rows)

    def _files(self, store: Store, rows: np.ndarray) -> Contents:
        files, present = self._reader.contents(store, rows)
        if not present.all():
            raise self._absence(store, rows, int(present.argmin()))
        return files

    def _absence(self, store: Store, rows: np.ndarray, row: int) -> RowError:
        with among_rows([row]):
            path = self._paths.of(store, rows[row : row + 1])[0] if self._paths else None
        return no_file(row, path)

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        return map_rows(codec.from_file, self._files(store, rows).each())

    def column(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> Column:
        return codec.files_column(self._files(store, rows))
