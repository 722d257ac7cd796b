"""A .beton file's tables, and checked ways from its cells to its payloads."""

import copy
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import numpy as np

from ..._base import limits
from ..._base.errors import DataError, require
from ..._data.columns import Column, Deferred, resolve
from ..._data.contents import Contents
from ..._data.fields import Image
from ..._media.image.column import IMAGE, Images
from ..._media.image.decoding import check_jpeg_sizes, image_column
from ..._native import NativeError, address, lib
from ..._storage.arrays import StoredArrays
from ..._storage.local import LocalFile
from ..._storage.open_files import keep_open
from ..._storage.parts import fetch_parts, read_parts
from ..._storage.store import Parts, Store
from ..._system.checksum import checksum
from ..._system.file import File
from ..._system.platform import unlimited
from . import layout
from .layout import ALLOCATION, DESCRIPTOR, HEADER, TypeId

IMAGE_KIND = Image(exif=False)  # FFCV ignores EXIF
# Decoding checks a JPEG's recorded size, but only once room has been made for it. Less is trusted
# than in a pack, as no checksum covers the row.
_TRUSTED_PIXELS = 1 << 22


class _BetonStore(LocalFile):
    """The format has no checksums to show a replaced file, so it stays open whatever the budget."""

    checksummed = False

    def _files_to_keep(self) -> list[File]:
        file = keep_open(self.name)
        self._lay_out(self.name, [file.size])
        # The tables say nothing of what the payloads hold, so they cannot stand for the file.
        about = os.stat(unlimited(self.name))
        stamp = os.path.realpath(self.name), about.st_ino, about.st_mtime_ns
        self.digests = [checksum(ascii(stamp).encode())]
        return [file]

    @property
    def file(self) -> File:
        return self._held()[2][0]


class _Padded(Deferred):
    def __init__(self, store: Store, parts: Parts, length: int) -> None:
        self._store, self._parts, self._length = store, parts, length

    @property
    def shapes(self) -> np.ndarray:
        return np.full((len(self._parts.sizes), 1), self._length, np.int64)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.uint8)

    def write(self, out: np.ndarray) -> None:
        assert self._parts.sizes.max() <= self._length
        out[...] = 0
        dests = address(out) + np.arange(len(self._parts.sizes)) * self._length
        read_parts(self._store, self._parts, dests)


class Descriptor(NamedTuple):
    name: str
    type_id: TypeId
    arguments: bytes


# Gives each field's cell, which the file does not record for a custom field.
ChooseCells = Callable[[Sequence[Descriptor]], Sequence[np.dtype[Any]]]


def _descriptors(records: np.ndarray) -> list[Descriptor]:
    found: dict[str, Descriptor] = {}
    for place, record in enumerate(records):
        name = record["name"].tobytes().partition(b"\0")[0].decode("ascii", "replace")
        # FFCV cuts long names, which can make two alike.
        while not name or name in found:
            name = f"{name}_{place}"
        try:
            type_id = TypeId(int(record["type_id"]))
        except ValueError:
            raise ValueError(f"field {name!r} has the unknown type {record['type_id']}") from None
        found[name] = Descriptor(name, type_id, record["arguments"].tobytes())
    return list(found.values())


class Container:
    """Holds the rows and the allocation table in memory, as nothing orders the latter on disk.

    Its reading methods take a chunk's sample ids and their cells, and raise RowError.
    """

    def __init__(self, path: str, choose_cells: ChooseCells) -> None:
        self.store = _BetonStore(path)
        self.payloads: Store = self.store  # It may have layers in front of it.
        try:
            with self._opening():
                self._read_header()
            cells = choose_cells(self.descriptors)
            with self._opening():
                self._read_rows(layout.row_dtype(cells))
                self._read_allocations()
        except BaseException:
            self.store.close()
            raise

    def through(self, store: Store) -> Self:
        """The same tables, with payloads that are read by way of another store."""
        view = copy.copy(self)
        view.payloads = store
        return view

    @contextmanager
    def _opening(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, NativeError) as error:
            raise DataError(f"cannot open {self.store.name}: {error}") from None

    def _records(self, offset: int, count: int, dtype: np.dtype[Any]) -> np.ndarray:
        if offset + count * dtype.itemsize > self.store.size:
            raise ValueError("the file is cut short" if self.store.size else "the file is empty")
        records = np.frombuffer(self.store.read_bytes(offset, count * dtype.itemsize).data, dtype)
        records.flags.writeable = False
        return records

    def _read_header(self) -> None:
        self.header = self._records(0, 1, HEADER)[0]
        version, field_count, self.page_size, self.count, self._pages_end = self.header.tolist()
        if version != layout.VERSION:
            raise ValueError(f"it is not a .beton file of version 2: it gives version {version}")
        if not field_count or self.page_size not in layout.PAGE_SIZES:
            raise ValueError("its header is damaged")
        if not self._pages_end:
            raise ValueError("it is unfinished: its writer failed, or is still at work")
        if self._pages_end > self.store.size:
            raise ValueError(
                f"the file is cut short: it has {self.store.size} of over {self._pages_end} bytes"
            )
        limits.check("header_bytes", layout.rows_offset(field_count), "its header")
        self.descriptor_records = self._records(HEADER.itemsize, field_count, DESCRIPTOR)
        self.descriptors = _descriptors(self.descriptor_records)
        custom = any(field.type_id is TypeId.CUSTOM for field in self.descriptors)
        self._doubt = "; is the custom fields' layout right?" if custom else ""

    def _read_rows(self, row: np.dtype[Any]) -> None:
        start = layout.rows_offset(len(self.descriptors))
        end = start + self.count * row.itemsize
        self._pages_start = layout.pages_offset(end, self.page_size)
        paged = self._pages_end >= self._pages_start and not self._pages_end % self.page_size
        if not row.itemsize or not (paged or self._pages_end == end):
            raise ValueError(f"its {self.count} rows do not fit its length{self._doubt}")
        self.rows = self._records(start, self.count, row)
        self._paged = self._pages_end > end

    def _read_allocations(self) -> None:
        count, rest = divmod(self.store.size - self._pages_end, ALLOCATION.itemsize)
        expected = self.count * sum(field.type_id in layout.PAGED for field in self.descriptors)
        if rest or count < expected or (self._paged and self.count and not count):
            raise ValueError("the file is cut short: its allocation table is incomplete")
        table = self.allocations_as_stored()
        if count and table["sample_id"].max() >= self.count:
            raise ValueError("its allocation table names samples that its header does not count")
        # An empty payload can share its pointer with a real one, which must be found first.
        order = (table["ptr"] << np.uint64(1) | (table["size"] == 0)).argsort(kind="stable")
        self.owners, self.pointers, self.sizes = (
            table[column].take(order).view(np.int64) for column in ("sample_id", "ptr", "size")
        )
        inside = (self.pointers >= self._pages_start) & (self.pointers <= self._pages_end)
        inside &= (self.sizes > 0) & (self.sizes <= self._pages_end - self.pointers)
        if not (inside | (self.sizes == 0)).all():
            raise ValueError(f"its allocation table points outside its pages{self._doubt}")

    def allocations_as_stored(self) -> np.ndarray:
        count = (self.store.size - self._pages_end) // ALLOCATION.itemsize
        try:
            return self._records(self._pages_end, count, ALLOCATION)
        except NativeError as error:
            raise DataError(f"cannot read {self.store.name}: {error}") from None

    def digest(self) -> str:
        tables = self.descriptor_records, self.rows, self.pointers, self.sizes
        sums = np.array([checksum(table.view(np.uint8)) for table in tables], "<u8")
        return f"{checksum(sums):016x}"

    def parts(self, ids: np.ndarray, pointers: np.ndarray, sizes: Any = None) -> Parts:
        """The payloads at `pointers`, whose `sizes` are checked where they are known.

        A size below zero is not known. The table is the only second opinion that the format has.
        """
        pointers = pointers.astype(np.int64)
        sizes = np.broadcast_to(-1 if sizes is None else sizes, len(ids))
        valid, found = sizes == 0, sizes
        if len(self.pointers):
            places = self.pointers.searchsorted(pointers).clip(max=len(self.pointers) - 1)
            listed = (self.pointers[places] == pointers) & (self.owners[places] == ids)
            found = np.where(valid, 0, self.sizes[places])
            valid |= listed & ((sizes < 0) | (sizes == found))
        require(valid, f"its row and the allocation table disagree{self._doubt}")
        return Parts(np.where(found, pointers, 0), found)

    def span_parts(self, ids: np.ndarray, cells: np.ndarray) -> Parts:
        sizes = cells["size"].astype(np.int64)
        require(sizes >= 0, "its row holds an impossible length")
        return self.parts(ids, cells["ptr"], sizes)

    def padded(self, ids: np.ndarray, cells: np.ndarray, length: int) -> Deferred:
        """Payloads as uint8 rows of one length, which is the longest of the file's."""
        parts = self.span_parts(ids, cells)
        if length > self.page_size:
            raise DataError(f"{self.store.name} is damaged: a row gives a length of {length}")
        return _Padded(self.payloads, parts, length)

    def array_parts(
        self, ids: np.ndarray, pointers: np.ndarray, dtype: np.dtype[Any], shape: Sequence[int]
    ) -> Parts:
        return self.parts(ids, pointers, min(math.prod(shape) * dtype.itemsize, self.store.size))

    def arrays(
        self, ids: np.ndarray, pointers: np.ndarray, dtype: np.dtype[Any], shape: Sequence[int]
    ) -> Column:
        parts = self.array_parts(ids, pointers, dtype, shape)
        shapes = np.full((len(ids), len(shape)), shape, np.int64)
        stored = StoredArrays(self.payloads, parts, shapes, dtype)
        if dtype.isnative:
            return stored
        return np.asarray(resolve(stored)).astype(dtype.newbyteorder("="))

    def image_parts(self, ids: np.ndarray, cells: np.ndarray) -> Parts:
        pixels, raw = cells["height"].astype(np.int64) * cells["width"], cells["mode"] == layout.RAW
        require((cells["mode"] <= layout.RAW) & (pixels > 0), "its row describes no image")
        return self.parts(ids, cells["data_ptr"], np.where(raw, 3 * pixels, -1))

    def image_structs(self, ids: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, Contents]:
        """`fastio_image` structs, and the memory that they point into."""
        (files,) = fetch_parts(self.payloads, [self.image_parts(ids, cells)])
        pixels, raw = cells["height"].astype(np.int64) * cells["width"], cells["mode"] == layout.RAW
        images = np.zeros(len(ids), IMAGE)
        images["data"], images["size"], images["orientation"] = files.addresses, files.sizes, 1
        images["height"], images["width"] = cells["height"], cells["width"]
        images["encoding"] = np.where(raw, lib.FASTIO_ENCODING_RAW, lib.FASTIO_ENCODING_JPEG)
        if pixels.max() > _TRUSTED_PIXELS:
            check_jpeg_sizes(images)
        return images, files

    def images(self, ids: np.ndarray, cells: np.ndarray) -> Images:
        images, files = self.image_structs(ids, cells)
        return image_column(IMAGE_KIND, images, list(files.owners))
