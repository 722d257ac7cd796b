"""Keeping a file's cells in a sidecar, so that no page has to be read to find them."""

from collections.abc import Iterator

import numpy as np

from ..._base.errors import RowError
from ..._base.urls import title_of
from ..._storage.sequential import ScanningStore
from ..._storage.sidecar import DamagedFileError, Indexing, Learnt, Reading, Sidecar
from ..._storage.store import Store
from .cell_index import CELL, find_cells, has_cells, is_located
from .files import Files
from .footer import FooterReader
from .leaf import DICTIONARY_SIZE, ROWS, SIZE, Leaf
from .schema import BYTE_ARRAY, Schema

_WORTHWHILE_CELL = 128  # In bytes, on average. A sidecar takes 32 for each.
_FILES_AT_ONCE = 64
# Each cell has a checksum, which finds what the two ends of a file do not show.
_SIDECAR = Sidecar("cells", version=1, ends_only=True)


def has_large_cells(leaf: Leaf) -> bool:
    """Whether it is a column of strings of bytes that are worth finding one by one."""
    if not has_cells(leaf, slice(None)).any():
        return False
    type, size = leaf.type_in(0), leaf.chunks["full_size"].sum()
    flat = type.type == BYTE_ARRAY and not type.max_repetition
    return bool(flat and size >= _WORTHWHILE_CELL * leaf.files.rows)


def _all_cells(leaf: Leaf, store: Store, reading: Reading) -> np.ndarray:
    cells, row = np.zeros(leaf.files.rows, CELL), 0
    while row < len(cells):
        (unit,) = units = leaf.units(rows := np.array([row]), store)
        if has_cells(leaf, leaf.chunks_of(rows))[0]:
            cells[row:][: unit[ROWS]] = find_cells(leaf, store, units)
        row += int(unit[ROWS])
        reading.advance(int(unit[SIZE] + unit[DICTIONARY_SIZE]))
    return cells


def _build(reading: Reading) -> Learnt:
    """It has every column that is worth it, so that one sidecar serves any `fields`."""
    volume, title = reading.volume, title_of(reading.file.path)
    (footer,) = FooterReader(volume).read([reading.file], None)
    files = Files(title, volume, [(footer, Schema(footer))])
    leaves = filter(has_large_cells, (Leaf(files, number) for number in footer.chunks))
    store = ScanningStore(files.store) if volume.remote else files.store
    try:
        cells = {str(leaf.number): _all_cells(leaf, store, reading).view("<i8") for leaf in leaves}
    except RowError as error:
        raise DamagedFileError(f"cannot index {title}: {error.cause}") from None
    return Learnt(cells, {"footer": f"{footer.digest:016x}"})


def indexing(files: Files) -> list[Indexing]:
    return _SIDECAR.tasks(files.volume, [footer.file for footer in files.footers], _build)


def _cells_in(learnt: Learnt | None, leaf: Leaf, number: int) -> np.ndarray | None:
    footer = leaf.files.footers[number]
    if learnt is None or learnt.notes != {"footer": f"{footer.digest:016x}"}:
        return None
    words = learnt.arrays.get(str(leaf.number))
    if not isinstance(words, np.ndarray) or words.nbytes != footer.rows * CELL.itemsize:
        return None
    cells = words.reshape(-1).view(CELL).copy()
    offsets, sizes = cells["offset"], cells["stored_size"]
    sound = (offsets >= 0) & (sizes >= 0) & (sizes <= footer.file.size - offsets)
    sound &= (cells["size"] >= 0) & (cells["size"] // 32 <= sizes)  # Snappy gains less than that.
    cells["offset"] += leaf.files.starts[number]
    cells["state"] *= sound & is_located(cells)  # The others are looked for in their pages.
    return cells


def saved_cells(leaf: Leaf, numbers: list[int]) -> Iterator[np.ndarray | None]:
    """The leaf's cells in each of these files that has a sidecar."""
    for start in range(0, len(numbers), _FILES_AT_ONCE):
        some = numbers[start : start + _FILES_AT_ONCE]
        found = _SIDECAR.look(leaf.files.volume, [leaf.files.footers[n].file for n in some])
        yield from (_cells_in(learnt, leaf, n) for learnt, n in zip(found, some, strict=True))
