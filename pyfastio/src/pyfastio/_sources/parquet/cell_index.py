"""Where each row's string of bytes lies, learnt from its page when that is first met."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..._base.errors import RowError, among_rows
from ..._data.columns import starts_of
from ..._data.contents import Contents
from ..._native import NativeError, address, call_rows, lib, pointer, struct_dtype
from ..._storage.store import Parts, Store
from ..._system.buffers import scratch
from .claims import Claims
from .leaf import (
    CHUNK_NUMBER,
    FIRST_ROW,
    ROWS,
    SNAPPY,
    UNCOMPRESSED,
    Leaf,
    buffer_of,
    crcs_match,
    in_portions,
)

CELL = struct_dtype("fastio_parquet_cell")
_TASK = struct_dtype("fastio_parquet_task")
_WORDS = CELL.itemsize // 8  # numpy copies rows of numbers much faster than it does structs.
_MOST_CELLS = 1 << 25


def has_cells(leaf: Leaf, chunks: np.ndarray | slice) -> np.ndarray:
    """Whether these chunks have a codec that allows reading a part of a page."""
    codecs = leaf.chunks["codec"][chunks]
    return np.asarray((codecs == UNCOMPRESSED) | (codecs == SNAPPY))


def find_cells(leaf: Leaf, store: Store, units: np.ndarray) -> np.ndarray:
    """The cells of all the rows of these units. A RowError counts units."""
    fetched, chunks = leaf.fetch(store, units), units[:, CHUNK_NUMBER]
    cells, firsts = np.empty(units[:, ROWS].sum(), CELL), starts_of(units[:, ROWS])
    tasks = np.zeros(len(units), _TASK)
    for name, parts, contents in zip(
        ("dictionary", "pages"), leaf.parts(units), fetched, strict=True
    ):
        own = tasks[name]
        own["data"], own["size"], own["offset"] = contents.addresses, parts.sizes, parts.offsets
    tasks["snappy"] = leaf.chunks["codec"][chunks] == SNAPPY
    tasks["max_definition"] = [leaf.type_in(chunk).max_definition for chunk in chunks.tolist()]
    tasks["cells"], tasks["rows"] = address(cells) + firsts * CELL.itemsize, units[:, ROWS]
    call_rows(lib.fastio_parquet_cells, pointer(tasks, "fastio_parquet_task"), len(tasks))
    for place in tasks["has_crc"].nonzero()[0].tolist():
        if not all(crcs_match(buffer_of(contents, place)) for contents in fetched):
            cells["state"][firsts[place] :][: units[place, ROWS]] = lib.FASTIO_CELL_OTHER
    return cells


def is_located(cells: np.ndarray) -> np.ndarray:
    states = cells["state"]
    return np.asarray((states == lib.FASTIO_CELL_PLAIN) | (states == lib.FASTIO_CELL_SNAPPY))


def _fetched(store: Store, parts: Parts) -> Contents:
    try:
        return store.fetch(parts)
    except NativeError as error:
        cause = store.cause(error, int(parts.offsets[error.item]))
        if error.status == lib.FASTIO_ERROR_CORRUPT:
            cause = "its file has changed since it was opened or indexed"
            if store.remote:
                cause += (
                    ", or else the download at that time was damaged. Open it again, after "
                    "deleting any sidecar that fio.index made for it"
                )
        raise RowError(error.item, cause) from None


def _stored_bytes(store: Store, cells: np.ndarray) -> Contents:
    offsets, sizes = cells["offset"].copy(), cells["stored_size"].astype(np.int64)
    parts = Parts(offsets, sizes, cells["checksum"].astype(np.uint64))
    if not (shared := offsets[1:] == offsets[:-1]).any():
        return _fetched(store, parts)
    # Neighbours that lie in one snappy block share its read.
    fresh = np.concatenate([[True], ~shared | (sizes[1:] != sizes[:-1])])
    with among_rows(fresh.nonzero()[0]):
        return _fetched(store, parts.of(fresh)).of(fresh.cumsum() - 1)


def read_cells(store: Store, cells: np.ndarray) -> Contents:
    """The values of cells that are located."""
    stored = _stored_bytes(store, cells)
    if (cells["state"] == lib.FASTIO_CELL_PLAIN).all():
        return stored
    sizes = cells["size"].astype(np.int64)
    arena = scratch(int(sizes.sum()), np.dtype(np.uint8))
    dests = address(arena) + starts_of(sizes)
    places = pointer(stored.addresses.astype(np.int64), "int64_t"), pointer(dests, "int64_t")
    call_rows(
        lib.fastio_parquet_rebuild, pointer(cells, "fastio_parquet_cell"), *places, len(cells)
    )
    return Contents(dests, sizes, [arena])


class CellIndex:
    """A table of cells that takes memory only as it fills.

    Past `_MOST_CELLS` rows, several share a slot, and the one that was met last has it.
    """

    def __init__(self, leaf: Leaf, saved: Callable[[Leaf, list[int]], Iterator[Any]]) -> None:
        """`saved` gives, for each of some files' numbers, the cells in its sidecar or None."""
        self._leaf, self._saved = leaf, saved
        self._slots = max(min(leaf.files.rows, _MOST_CELLS), 1)
        self._lock, self._loading = threading.Lock(), threading.Lock()
        self._claims = Claims()
        self.clear()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._leaf, self._saved)

    def clear(self) -> None:
        with self._lock:
            self._table = np.zeros((self._slots, _WORDS), np.int64)
            self._rounds = np.zeros(self._slots, np.uint32)  # Which of its rows has each slot.
            self._looked = np.zeros(len(self._leaf.files.footers), bool)

    def _keep(self, rows: np.ndarray, cells: np.ndarray) -> None:
        rounds, slots = np.divmod(rows, self._slots)
        with self._lock:
            self._table[slots], self._rounds[slots] = (
                cells.view(np.int64).reshape(-1, _WORDS),
                rounds,
            )

    def _load_sidecars(self, rows: np.ndarray) -> None:
        files = self._leaf.files
        with self._loading:
            numbers = files.numbers_of(rows)
            numbers = np.unique(numbers[~self._looked[numbers]]).tolist()
            for number, cells in zip(numbers, self._saved(self._leaf, numbers), strict=True):
                if cells is not None:
                    self._keep(files.first_rows[number] + np.arange(len(cells)), cells)
                self._looked[number] = True

    def _kept(self, rows: np.ndarray) -> np.ndarray:
        rounds, slots = np.divmod(rows, self._slots)
        with self._lock:
            words = self._table[slots] * (self._rounds[slots] == rounds)[:, None]
        cells: np.ndarray = words.view(CELL).reshape(-1)
        return cells

    def known(self, rows: np.ndarray) -> np.ndarray:
        """The rows' cells. One whose page has not been read yet has the state UNSEEN."""
        cells = self._kept(rows)
        if not cells["state"].all():
            usable = has_cells(self._leaf, self._leaf.chunks_of(rows))
            if not self._looked[self._leaf.files.numbers_of(rows[usable])].all():
                self._load_sidecars(rows[usable])
                cells = self._kept(rows)
            cells["state"][~usable] = lib.FASTIO_CELL_OTHER
        return cells

    def found(self, store: Store, rows: np.ndarray) -> np.ndarray:
        """The rows' cells, after reading the pages of those that are not known."""
        cells = self.known(rows)
        if not len(unseen := (cells["state"] == lib.FASTIO_CELL_UNSEEN).nonzero()[0]):
            return cells
        with among_rows(unseen):
            units = self._leaf.units(rows[unseen], store)
        # In the order of the rows, threads that need the same units start on different ones.
        sharing = defaultdict(list)
        for place, key in enumerate(keys := units[:, FIRST_ROW].tolist()):
            sharing[key].append(place)
        for portion in in_portions(store, units, [places[0] for places in sharing.values()]):
            with self._claims.of(claimed := [keys[place] for place in portion]):
                served = unseen[[place for key in claimed for place in sharing[key]]]
                cells[served] = self._kept(rows[served])  # Another thread may have found them.
                served = served[cells["state"][served] == lib.FASTIO_CELL_UNSEEN]
                if len(served):
                    with among_rows(served):
                        own = units[unseen.searchsorted(served)]
                        cells[served] = self._learnt(store, rows[served], own)
        return cells

    def _learnt(self, store: Store, rows: np.ndarray, units: np.ndarray) -> np.ndarray:
        """The rows' cells, from their units, all of whose cells are kept."""
        firsts = np.unique(units[:, FIRST_ROW], return_index=True)[1]
        with among_rows(firsts):
            cells = find_cells(self._leaf, store, units := units[firsts])
        shifts = (units[:, FIRST_ROW] - starts_of(units[:, ROWS])).repeat(units[:, ROWS])
        self._keep(every := np.arange(len(cells)) + shifts, cells)
        return np.asarray(cells.take(every.searchsorted(rows)))
