"""Where the pages of one leaf lie, through all the files.

A unit is the least that can be decoded alone: a small chunk, or one page of a large chunk, with the
dictionary if it needs that. Large chunks are split as they are met, by their offset index or else
by their pages' headers.
"""

import zlib
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..._base import limits
from ..._base.errors import BadValueError, RowError, among_rows
from ..._data.columns import starts_of
from ..._data.contents import Contents
from ..._native import NativeError, call, ffi, lib, pointer
from ..._storage.parts import fetch_parts
from ..._storage.spans import changes, firsts_of
from ..._storage.store import Parts, Store
from . import thrift
from .files import Files
from .footer import CODED, LARGE_CHUNK
from .schema import ARROW_ERRORS

UNCOMPRESSED, SNAPPY = 0, 1
_CODECS = {SNAPPY: "snappy", 2: "gzip", 4: "brotli", 6: "zstd", 7: "lz4_raw"}
_FIRST_WINDOW, _LARGEST_WINDOW = 16 << 10, 16 << 20
# So many bytes of pages are read at once. From a disk they should stay in the processor's cache,
# and at URLs they should make several requests.
_LOCAL_PORTION, _REMOTE_PORTION = 4 << 20, 16 << 20

# The columns of a table of units. A dictionary lies at the start of its chunk.
FIRST_ROW, ROWS, OFFSET, SIZE, DICTIONARY_SIZE, CHUNK_NUMBER = range(6)


def buffer_of(contents: Contents, place: int) -> Any:
    """One row's bytes, which are valid only while `contents` is held."""
    start = ffi.cast("char *", int(contents.addresses[place]))
    return memoryview(ffi.buffer(start, int(contents.sizes[place])))


def _damaged(error: object) -> BadValueError:
    return BadValueError(f"the header of its page is damaged: {error}")


def pages_in(data: Any) -> Iterator[tuple[Any, Any]]:
    """The header and the stored bytes of each page."""
    while len(data):
        try:
            page = thrift.page_header(data)
        except NativeError as error:
            raise _damaged(error) from None
        end = page.header_size + page.stored_size
        yield page, data[page.header_size : end]
        data = data[end:]


def crcs_match(data: Any) -> bool:
    try:
        return all(
            page.crc == -1 or zlib.crc32(body) == page.crc % 2**32 for page, body in pages_in(data)
        )
    except RowError:
        return False


class _Window:
    """Reads on through one chunk. At a URL each read is longer than the last, to save requests."""

    def __init__(self, store: Store, end: int) -> None:
        self._store, self._end = store, end
        self._start, self._data, self._length = 0, memoryview(b""), _FIRST_WINDOW

    def at(self, offset: int, least: int) -> Any:
        """The bytes from `offset` on: at least so many, unless the chunk ends."""
        if min(offset + least, self._end) > self._start + len(self._data):
            size = min(max(least, self._length), self._end - offset)
            (self._held,) = fetch_parts(self._store, [Parts(np.array([offset]), np.array([size]))])
            self._start, self._data = offset, buffer_of(self._held, 0)
            if self._store.remote:
                self._length = min(4 * self._length, _LARGEST_WINDOW)
        return self._data[offset - self._start :]

    def header(self, offset: int) -> Any:
        least = 1
        while True:  # A header may hold long values, as its page's least and greatest.
            try:
                page = thrift.page_header(data := self.at(offset, least))
            except NativeError as error:
                least, cut = 4 * len(data), error.status == lib.FASTIO_ERROR_END_OF_FILE
                if not cut or offset + len(data) >= self._end:
                    raise _damaged(error) from None
                limits.check("header_bytes", len(data), "the header of its page")
                continue
            if offset + page.header_size + page.stored_size > self._end:
                raise _damaged("the page is longer than its column")
            return page


class _Outline(NamedTuple):
    """The units of a large chunk. Unless it is `complete`, the last stands for all the rest."""

    units: np.ndarray
    complete: bool

    def lacks(self, row: int) -> bool:
        return not self.complete and row >= self.units[-1, FIRST_ROW]


class Leaf:
    def __init__(self, files: Files, number: int) -> None:
        self.files, self.number = files, number
        tables = [files.chunks(place, number) for place in range(len(files.footers))]
        self.chunks = np.concatenate(tables)
        self.file_numbers = np.arange(len(tables)).repeat(list(map(len, tables)))
        self.chunks["offset"] += files.starts[self.file_numbers]
        self.first_rows = starts_of(self.chunks["rows"])
        columns = self.first_rows, self.chunks["rows"], self.chunks["offset"], self.chunks["size"]
        numbers = np.arange(len(self.chunks))
        self.whole_chunks: np.ndarray = np.stack([*columns, 0 * numbers, numbers], axis=1)
        self._is_large = self.chunks["full_size"] > LARGE_CHUNK
        self._outlines: dict[int, _Outline] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_outlines": {}}

    def type_in(self, chunk: int) -> Any:
        return self.files.schemas[self.file_numbers[chunk]].leaves[self.number]

    def chunks_of(self, rows: np.ndarray) -> np.ndarray:
        return self.first_rows.searchsorted(rows, "right") - 1

    def units(self, rows: np.ndarray, store: Store | None = None) -> np.ndarray:
        """Each row's unit. Without a store to read headers from, some may be longer than needed."""
        numbers = self.chunks_of(rows)
        units: np.ndarray = self.whole_chunks[numbers]
        if not len(large := self._is_large[numbers].nonzero()[0]):
            return units
        large = large[numbers[large].argsort(kind="stable")]
        for start, end in pairwise([*firsts_of(changes(numbers[large])).tolist(), len(large)]):
            places = large[start:end]
            chunk = int(numbers[places[0]])
            outline, own = self._outline(chunk), rows[places]
            if store is not None and outline.lacks(last := own.max()):
                with among_rows(places[own.argmax() :]):
                    outline = self._outlines[chunk] = self._walked(store, outline, int(last))
            found = outline.units[:, FIRST_ROW].searchsorted(own, "right") - 1
            units[places] = outline.units[found]
        return units

    def borders(self) -> np.ndarray:
        """The rows at which pages begin by the offset index, or else chunks."""
        indexed = map(self._indexed, self.chunks["index_size"].nonzero()[0].tolist())
        pages = [units[:, FIRST_ROW] for units in indexed if units is not None]
        return np.unique(np.concatenate([self.first_rows, *pages]))

    def parts(self, units: np.ndarray) -> list[Parts]:
        """Where the units' dictionaries lie, and where their pages do."""
        dictionaries = self.chunks["offset"][units[:, CHUNK_NUMBER]]
        return [
            Parts(dictionaries, units[:, DICTIONARY_SIZE].copy()),
            Parts(units[:, OFFSET].copy(), units[:, SIZE].copy()),
        ]

    def fetch(self, store: Store, units: np.ndarray) -> list[Contents]:
        """The contents of `parts`. A RowError counts units."""
        return fetch_parts(store, self.parts(units))

    def _outline(self, chunk: int) -> _Outline:
        if (outline := self._outlines.get(chunk)) is None:
            if (units := self._indexed(chunk)) is None:
                outline = _Outline(self.whole_chunks[[chunk]], False)
            else:
                outline = _Outline(units, True)
            self._outlines[chunk] = outline
        return outline

    def _indexed(self, chunk: int) -> np.ndarray | None:
        """A chunk's units by its offset index, if it has one that fits."""
        rows, offset, size, _, _, coded, index_offset, index_size = self.chunks[chunk].item()
        file = self.file_numbers[chunk]
        index = self.files.footers[file].indexes[index_offset : index_offset + index_size]
        try:
            pages = thrift.table(index, [1], offset=[1], size=[2], row=[3])
        except NativeError:
            return None
        starts, firsts = pages["offset"] + self.files.starts[file], pages["row"]
        counts, sizes = np.diff(firsts, append=rows), np.diff(starts, append=offset + size)
        if not (len(starts) and firsts[0] == 0 and starts[0] >= offset):
            return None
        if (counts < 0).any() or (pages["size"] <= 0).any() or (pages["size"] != sizes).any():
            return None
        dictionaries = (starts[0] - offset) * ((np.arange(len(starts)) < coded) | (coded < 0))
        columns = counts, starts, sizes, dictionaries, np.full_like(starts, chunk)
        return np.stack([firsts + self.first_rows[chunk], *columns], axis=1)[counts > 0]

    def _rows_in(self, chunk: int, page: Any, window: _Window, offset: int) -> tuple[int, bool]:
        """How many rows begin in a page, and whether it begins with one."""
        most = self.type_in(chunk).max_repetition
        if not most or not page.values:
            return page.values, True
        data = window.at(offset, page.header_size + page.stored_size)
        data = data[page.header_size :][: page.stored_size]
        levels = np.empty(page.values, np.uint32)
        try:
            if page.kind == lib.FASTIO_PAGE_DATA:
                if codec := self.chunks["codec"][chunk]:
                    data = pa.Codec(_CODECS[codec]).decompress(data, page.size)
                data = memoryview(data)[4:]  # The levels follow their size.
            runs = pointer(data, "uint8_t"), len(data), most.bit_length()
            call(lib.fastio_parquet_runs, *runs, pointer(levels, "uint32_t"), len(levels))
        except (*ARROW_ERRORS, NativeError) as error:
            raise BadValueError(f"its page is damaged: {error}") from None
        return int((levels == 0).sum()), not levels[0]

    def _walked(self, store: Store, outline: _Outline, row: int) -> _Outline:
        """The outline, continued past `row` by reading headers."""
        first, left, offset, size, dictionary, chunk = outline.units[-1].tolist()
        repeated = self.type_in(chunk).max_repetition
        if repeated and self.chunks["codec"][chunk] not in (UNCOMPRESSED, *_CODECS):
            return outline._replace(complete=True)
        end, window = offset + size, _Window(store, offset + size)
        units: list[list[int]] = []
        # A row of lists may run on into the next page, so that must be seen too.
        while offset < end and (repeated or first <= row):
            page = window.header(offset)
            length = page.header_size + page.stored_size
            if page.kind == lib.FASTIO_PAGE_DICTIONARY:
                dictionary = length
            else:
                rows, begins = self._rows_in(chunk, page, window, offset)
                if begins and rows and first > row:
                    break
                if rows > left:
                    raise _damaged("the column has more rows than its row group")
                if (begins and rows) or not units:
                    units.append([first, 0, offset, 0, 0, chunk])
                units[-1][ROWS] += rows
                units[-1][SIZE] += length
                if page.encoding in CODED:
                    units[-1][DICTIONARY_SIZE] = dictionary
                first, left = first + rows, left - rows
            offset += length
        if first <= row:
            raise _damaged("the column has fewer rows than its row group")
        if left:
            units.append([first, left, offset, end - offset, dictionary, chunk])
        return _Outline(np.concatenate([outline.units[:-1], units]), not left)


def in_portions(store: Store, units: np.ndarray, places: Sequence[int]) -> Iterator[np.ndarray]:
    """These places in `units`, a few at a time, so that little is in memory at once."""
    if not places:
        return
    portion: list[int] = []
    total, most = 0, _REMOTE_PORTION if store.remote else _LOCAL_PORTION
    for place, size in zip(places, units[places][:, [SIZE, DICTIONARY_SIZE]].sum(1), strict=True):
        if portion and total + size > most:
            yield np.array(portion)
            portion, total = [], 0
        portion.append(place)
        total += size
    yield np.array(portion)
