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


def check_stored_bytes(file: PackedFile, index: int) -> None:
    """Check a sample's row, each of its parts, and the padding after each."""
    row = file._rows(np.array([index]))
    for prefix in part_prefixes(file):
        field, _, side = prefix.rpartition("/")
        what = f"the {side.rstrip('.')} side data" if side else "the data"
        with BlameField(field):
            part = parts_in(row, prefix, file._table_offset)
            offset, size = int(part.offsets[0]), int(part.sizes[0])
            try:
                data = file._store.read_bytes(offset, size + -size % ALIGNMENT)
            except NativeError as error:
                raise BadValueError(file._store.cause(error, offset, what)) from None
            if checksum(data[:size]) != row[prefix + "checksum"][0]:
                raise BadValueError(f"{what} is damaged: its checksum does not match")
            if data[size:].any():
                raise BadValueError(f"the padding after {what} is damaged: it is not zero")


def unclaimed_bytes(file: PackedFile) -> int:
    """How much lies before the table that no part accounts for, and so nothing checks."""
    claimed = HEADER.size
    for rows in table_blocks(file):
        for prefix in part_prefixes(file):
            sizes = rows[prefix + "size"]
            claimed += int((sizes + -sizes % ALIGNMENT).sum())
    return int(file._table_offset) - claimed
