"""Reading footers, which say where each column's chunks lie."""

from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ..._base import limits
from ..._base.errors import DataError
from ..._base.urls import title_of
from ..._native import NativeError, lib
from ..._storage.sidecar import DamagedFileError
from ..._storage.volume import Entry, Request, Volume
from ..._system.checksum import checksum
from . import thrift
from .recognising import MAGIC

# A chunk of more bytes than this, once decompressed, is taken a page at a time.
LARGE_CHUNK = 2 << 20
CODED = (lib.FASTIO_PARQUET_PLAIN_DICTIONARY, lib.FASTIO_PARQUET_RLE_DICTIONARY)

CHUNK = np.dtype(
    [
        ("rows", np.int64),
        ("offset", np.int64),
        ("size", np.int64),
        ("full_size", np.int64),  # It is the size once decompressed.
        ("codec", np.int64),
        ("coded_pages", np.int64),  # So many use the dictionary, and come first. -1 is unknown.
        ("index_offset", np.int64),
        ("index_size", np.int64),  # It is 0 if there is no offset index, or no need for one.
    ]
)

_ENDING = 8  # The footer's size, and the magic.
_FIRST_TAIL, _LONGEST_TAIL = 16 << 10, 1 << 20
_FILES_AT_ONCE = 256
_TAIL_BYTES_AT_ONCE = 32 << 20
_MOST_ROWS = 1 << 40  # It keeps any number of row groups from overflowing an id.


class Footer(NamedTuple):
    file: Entry
    digest: int
    elements: tuple[bytes, ...]  # Parquet's own schema, depth first.
    notes: tuple[bytes, ...]  # Keys and values, such as Arrow's schema and the Hub's features.
    rows: int
    chunks: dict[int, np.ndarray]  # By leaf, a CHUNK for each row group that has rows.
    # The bytes of those chunks' offset indexes, from which their `index_offset` counts.
    indexes: bytes = b""


def invalid(file: Entry, cause: object) -> DataError:
    """A file that is only over a limit is not damaged, so it is never skipped."""
    kind = DataError if isinstance(cause, limits.OverLimitError) else DamagedFileError
    return kind(f"cannot open {title_of(file.path)}: {cause}")


def _footer_size(file: Entry, tail: bytes) -> int:
    if tail.startswith(b"version https://git-lfs"):
        raise invalid(file, "it is only a Git LFS pointer; fetch the file with `git lfs pull`")
    if tail.endswith(b"PARE"):
        raise invalid(file, "it is encrypted")
    if len(tail) < len(MAGIC) + _ENDING or not tail.endswith(MAGIC):
        raise invalid(file, "it does not end with PAR1, so it is cut short or is not Parquet")
    size = int.from_bytes(tail[-_ENDING : -len(MAGIC)], "little")
    if len(MAGIC) + size + _ENDING > file.size:
        raise invalid(file, f"its footer claims {size:,} bytes, which is more than the file has")
    try:
        limits.check("header_bytes", size, "its footer")
    except limits.OverLimitError as error:
        raise invalid(file, error) from None
    return size


def _structs(data: bytes, field: int) -> tuple[bytes, ...]:
    found = thrift.table(data, [field])
    return tuple(map(data.__getitem__, map(slice, found["start"].tolist(), found["end"].tolist())))


def _coded_pages(data: bytes, chunk_starts: np.ndarray) -> np.ndarray:
    stats = thrift.table(data, [4, 1, 3, 13], kind=[1], encoding=[2], count=[3])
    owners = chunk_starts.searchsorted(stats["start"]) - 1
    coded = (stats["kind"] != lib.FASTIO_PAGE_DICTIONARY) & np.isin(stats["encoding"], CODED)
    counts = np.full(len(chunk_starts), -1)
    counts[owners] = 0
    np.add.at(counts, owners[coded], stats["count"][coded])
    return counts


def _chunks(file: Entry, data: bytes) -> np.ndarray:
    """A row for each row group that has rows, and a column for each leaf."""
    groups = thrift.table(data, [4], rows=[3])
    found = thrift.table(
        data,
        [4, 1],
        elsewhere=[1],
        codec=[3, 4],
        values=[3, 5],
        full_size=[3, 6],
        size=[3, 7],
        offset=[3, 9],
        dictionary=[3, 11],
        index_offset=[4],
        index_size=[5],
    )
    counts = np.diff(found["start"].searchsorted(groups["end"]), prepend=0)
    if not len(counts):
        return np.empty((0, 0), CHUNK)
    if (found["elsewhere"] > 0).any():
        raise invalid(file, "it only describes other files; open those instead")
    if (counts != counts[0]).any() or not 0 <= groups["rows"].min() <= groups["rows"].max():
        raise invalid(file, "its footer is damaged: the row groups do not have the same columns")
    chunks = np.empty(counts.sum(), CHUNK)
    for name in ("offset", "size", "full_size", "codec", "index_offset", "index_size"):
        chunks[name] = found[name]
    rows = chunks["rows"] = groups["rows"].repeat(counts)
    chunks["coded_pages"] = _coded_pages(data, found["start"])
    # Some writers give 0 for a dictionary that is absent.
    first = (found["dictionary"] > 0) & (found["dictionary"] < found["offset"])
    chunks["offset"][first] = found["dictionary"][first]
    room = file.size - _ENDING - len(data)
    if not (_lies_within(chunks["offset"], chunks["size"], room) | (rows == 0)).all():
        raise invalid(file, "its footer places a column outside it, so it is cut or damaged")
    if (rows > found["values"]).any() or sum(groups["rows"].tolist()) > _MOST_ROWS:
        raise invalid(file, "its footer is damaged: a row group has more rows than values")
    indexed = _lies_within(chunks["index_offset"], chunks["index_size"], room)
    chunks["index_size"] *= indexed & (chunks["full_size"] > LARGE_CHUNK)
    return chunks.reshape(len(counts), counts[0])[groups["rows"] > 0]


def _lies_within(offsets: np.ndarray, sizes: np.ndarray, end: int) -> np.ndarray:
    return np.asarray((offsets >= len(MAGIC)) & (sizes > 0) & (sizes <= end - offsets))


def _parsed(file: Entry, data: bytes, leaves: Container[int] | None) -> Footer:
    try:
        elements, notes, chunks = _structs(data, 2), _structs(data, 5), _chunks(file, data)
    except NativeError as error:
        raise invalid(file, f"its footer is damaged: {error}") from None
    kept = [leaf for leaf in range(chunks.shape[1]) if leaves is None or leaf in leaves]
    by_leaf = {leaf: chunks[:, leaf].copy() for leaf in kept}
    return Footer(file, checksum(data), elements, notes, int(chunks["rows"][:, :1].sum()), by_leaf)


def _index_range(footer: Footer) -> Request:
    """Where the offset indexes lie that are needed. Writers put them just before the footer."""
    start, end = footer.file.size, 0
    for chunks in footer.chunks.values():
        if len(indexed := chunks[chunks["index_size"] > 0]):
            start = min(start, int(indexed["index_offset"].min()))
            end = max(end, int((indexed["index_offset"] + indexed["index_size"]).max()))
    if not 0 < end - start <= limits.limit("header_bytes"):  # Pages can be found without them.
        start = end = footer.file.size
    return Request(footer.file, start, end)


def _with_indexes(footer: Footer, where: Request, data: Any) -> Footer:
    for chunks in footer.chunks.values():
        chunks["index_offset"] -= where.start
        chunks["index_size"] *= len(data) > 0
    return footer._replace(indexes=bytes(data))


class FooterReader:
    """Files that belong together end alike, so it learns how much of their tails to ask for."""

    def __init__(self, volume: Volume, lenient: bool = False) -> None:
        self._volume, self._lenient, self._tail = volume, lenient, _FIRST_TAIL
        self.damage: list[str] = []  # What is wrong with each file that was skipped.

    @contextmanager
    def skipping(self) -> Iterator[None]:
        """If it is lenient, pass over the damage of one file."""
        try:
            yield
        except DamagedFileError as error:
            if not self._lenient:
                raise
            self.damage.append(str(error))

    def read(self, files: Sequence[Entry], leaves: Container[int] | None) -> Iterator[Footer]:
        """The footers, with the chunks of these leaves, or else of all."""
        done = 0
        while done < len(files):
            count = min(_TAIL_BYTES_AT_ONCE // self._tail + 1, _FILES_AT_ONCE)
            some, earlier = files[done : done + count], len(self.damage)
            footers = self._side_by_side(some, leaves)
            # Damage that the network did would make this rank skip a file that the others have.
            if self.damage[earlier:] and self._volume.remote:
                del self.damage[earlier:]
                footers = self._side_by_side(some, leaves)
            yield from footers
            done += count

    def _bytes(self, wanted: Sequence[Request], tails: Mapping[Entry, bytes]) -> list[bytes]:
        """What was asked for, of which only what lies before each file's tail is read."""
        heads, rests = [], []
        for file, start, end in wanted:
            border = file.size - len(tail := tails.get(file, b""))
            heads.append(Request(file, start, min(end, border)))
            rests.append(tail[max(start - border, 0) : max(end - border, 0)])
        lacking = [head for head in heads if head.start < head.end]
        found = dict(zip(lacking, self._volume.read(lacking), strict=True))
        return [bytes(found.get(head, b"")) + rest for head, rest in zip(heads, rests, strict=True)]

    def _side_by_side(self, files: Sequence[Entry], leaves: Container[int] | None) -> list[Footer]:
        ends = [Request(file, max(file.size - self._tail, 0), file.size) for file in files]
        tails = dict(zip(files, self._bytes(ends, {}), strict=True))
        places, footers, indexes, needs = [], [], [], []
        for file in files:
            with self.skipping():
                end = file.size - _ENDING
                places.append(Request(file, end - _footer_size(file, tails[file]), end))
        for (file, start, _), data in zip(places, self._bytes(places, tails), strict=True):
            with self.skipping():
                footers.append(_parsed(file, data, leaves))
                indexes.append(_index_range(footers[-1]))
                needs.append(file.size - min(start, indexes[-1].start))
        if needs:
            usual = sorted(needs)[len(needs) * 9 // 10]
            self._tail = min(usual + usual // 5 + 256, _LONGEST_TAIL)
        return list(map(_with_indexes, footers, indexes, self._bytes(indexes, tails)))
