"""Views of a whole .fio file, including the bytes that no loader reads."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..._base.errors import BadValueError, BlameField, RowError
from ..._native import NativeError
from ..._storage.store import ALIGNMENT
from ..._system.checksum import checksum
from ..source import Source
from .cells import parts_in
from .file import PackedFile
from .layout import HEADER

_ROWS_AT_ONCE = 1 << 14


def packed_files(source: Source) -> Sequence[PackedFile]:
    """The .fio files that hold a source's samples, in order."""
    return source._files() if isinstance(source, PackedFile) else []


def part_prefixes(file: PackedFile) -> list[str]:
    """Every kind of part that a row points to, even side data that this release does not know."""
    types = {name: dtype for name, dtype, *_ in file._schema.row.descr}
    stems = (name.removesuffix("offset") for name in types if name.endswith("offset"))
    cells, wanted = ("offset", "size", "checksum"), ["<i8", "<i8", "<u8"]
    return [stem for stem in stems if [types.get(stem + cell) for cell in cells] == wanted]


def table_blocks(file: PackedFile) -> Iterator[np.ndarray]:
    for start in range(0, len(file), _ROWS_AT_ONCE):
        try:
            yield file._rows(np.arange(start, min(start + _ROWS_AT_ONCE, len(file))))
        except RowError as error:
            raise file._data_error(start + error.row, error) from None


def _is_shared(file: PackedFile, prefix: str) -> bool:
    return prefix.rpartition("/")[0] in file._cut


def part_sizes(file: PackedFile) -> Iterator[tuple[str, np.ndarray]]:
    """The sizes of all parts, some at a time, by their prefix. A shared part comes once."""
    seen: dict[str, set[int]] = {p: set() for p in part_prefixes(file) if _is_shared(file, p)}
    for rows in table_blocks(file):
        for prefix in part_prefixes(file):
            sizes = rows[prefix + "size"]
            if prefix in seen:
                parts = dict(zip(rows[prefix + "offset"].tolist(), sizes.tolist(), strict=True))
                sizes = np.array([parts[at] for at in parts.keys() - seen[prefix]], np.int64)
                seen[prefix].update(parts)
            yield prefix, sizes


class Audit:
    """Checks every stored byte of a file's samples. A part that they share is read only once."""

    def __init__(self, file: PackedFile) -> None:
        self._file = file
        self._shared_faults: dict[tuple[int, int, int], str | None] = {}

    def _fault(self, offset: int, size: int, expected: int, what: str) -> str | None:
        store = self._file._store
        try:
            data = store.read_bytes(offset, size + -size % ALIGNMENT)
        except NativeError as error:
            raise BadValueError(store.cause(error, offset, what)) from None
        if checksum(data[:size]) != expected:
            return f"{what} is damaged: its checksum does not match"
        return f"the padding after {what} is damaged: it is not zero" if data[size:].any() else None

    def check(self, index: int) -> None:
        """Check a sample's row, each of its parts, and the padding after each."""
        file = self._file
        row = file._rows(np.array([index]))
        for prefix in part_prefixes(file):
            field, _, side = prefix.rpartition("/")
            what = f"the {side.rstrip('.')} side data" if side else "the data"
            faults = self._shared_faults if _is_shared(file, prefix) else {}
            with BlameField(field):
                offsets, sizes, _ = parts_in(row, prefix, file._table_offset)
                part = int(offsets[0]), int(sizes[0]), int(row[prefix + "checksum"][0])
                if part not in faults:
                    faults[part] = self._fault(*part, what)
                if fault := faults[part]:
                    raise BadValueError(fault)


def unclaimed_bytes(file: PackedFile) -> int:
    """How much lies before the table that no part accounts for, and so nothing checks."""
    claimed = sum(int((sizes + -sizes % ALIGNMENT).sum()) for _, sizes in part_sizes(file))
    return int(file._table_offset) - HEADER.size - claimed
