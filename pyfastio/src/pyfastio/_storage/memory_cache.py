"""The memory cache: stored bytes in shared memory, which a machine's processes find by a key."""

import copy
import hashlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.errors import FastioError
from .._data.columns import starts_of
from .._data.contents import Contents
from .._native import NativeError, address, call, ffi, lib, pointer
from .._system.keyed_memory import reserved_for
from .._system.memory import AllocationError
from .._system.platform import use_huge_pages
from .store import Layer, Parts, Store, among_items, check_rows, row_ranges

_SMALL_SAMPLE = 16 << 10  # below this, finding a page is much of the cost of copying a sample
_LARGEST_FETCH = 16 << 20  # Unchecked parts that are longer are loaded in pieces.
_ALIGNMENT = 64
# Up to this many stores have a segment each, which loaders of other combinations can share. More
# get one together, since a segment keeps a file open.
_MOST_SEGMENTS = 16


class _Wanted(NamedTuple):
    """The image that a store needs."""

    key: str
    size: int
    title: str
    small_reads: bool


class _Segment:
    """Shared memory for one image or many. A process that unpickles them attaches to it once."""

    def __init__(self, key: str, size: int, title: str, small_reads: bool) -> None:
        self._arguments = key, size, title, small_reads
        try:
            self.shared = reserved_for(key, size)
        except AllocationError as error:
            raise AllocationError(f"{title} is too large for cache='memory': {error}") from None
        except OSError as error:
            raise FastioError(f"cannot set up cache='memory' for {title}: {error}") from None
        if small_reads:
            use_huge_pages(self.shared.array)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _record_size(size: int) -> int:
    """The room before an image, for the bits that say which of its grains are there."""
    record_size: int = 8 * (size // (64 * lib.FASTIO_CACHE_GRAIN) + 1)
    return record_size + -record_size % _ALIGNMENT


class MemoryCache:
    """An image of `size` bytes that fills as they are read.

    It has a segment of its own, unless `place` gives one and an offset in it.
    """

    def __init__(
        self,
        key: str,
        size: int,
        title: str,
        small_reads: bool = False,
        place: tuple[_Segment, int] | None = None,
    ) -> None:
        self._arguments, self._place = (key, size, title, small_reads), place
        record_size = _record_size(size)
        segment, offset = place or (_Segment(key, record_size + size, title, small_reads), 0)
        start, cache = address(segment.shared.array) + offset, ffi.new("fastio_cache *")
        cache.known = ffi.cast("uint64_t *", start)
        cache.data, cache.size = ffi.cast("uint8_t *", start + record_size), size
        # The memory lasts as long as this pointer, which a call in progress holds.
        self._cache = ffi.gc(cache, lambda _: segment)

    @property
    def image(self) -> Any:
        """The `fastio_cache`, whose `data` stays valid for as long as this is held."""
        return self._cache

    def release(self) -> None:
        self._cache = ffi.new("fastio_cache *")  # of no size, so it holds nothing
        self._place = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (*self._arguments, self._place)

    def read(self, ranges: np.ndarray) -> np.ndarray:
        """Fill the ranges that are here and have a `dest`. Returns the places of those not here."""
        missing = np.empty(len(ranges), np.int64)
        wanted, places = pointer(ranges, "fastio_range"), pointer(missing, "int64_t")
        return missing[: lib.fastio_cache_read(self._cache, wanted, len(ranges), places)]

    def peek(self, ranges: np.ndarray) -> None:
        """Fill ranges with whatever the image holds."""
        wanted, cache = pointer(ranges, "fastio_range"), self._cache
        call(lib.fastio_gather, cache.data, cache.size, wanted, len(ranges))

    def keep(self, ranges: np.ndarray, mark: bool = True) -> None:
        lib.fastio_cache_keep(self._cache, pointer(ranges, "fastio_range"), len(ranges), mark)


class CachedStore(Layer):
    """Keeps what it has read, once any checksum has been verified. `cached_stores` makes them."""

    _cache: MemoryCache

    def __init__(self, inner: Store, samples: int) -> None:
        super().__init__(inner)
        identity, self._lengths = inner.survey()
        # A file that many samples name is kept once.
        originals = inner.base.originals()
        self._lengths = self._lengths[originals]
        room = self._lengths + -self._lengths % lib.FASTIO_CACHE_GRAIN
        self._places = starts_of(room * (originals == np.arange(len(room))))[originals]
        size = int((self._places + self._lengths).max(initial=0))
        key = _digest(identity)
        self._wanted = _Wanted(key, size, inner.name, size < samples * _SMALL_SAMPLE)

    def _units(self, parts: Parts) -> Parts:
        """What is read and kept for each part. The cache records only whole grains."""
        if self.checksummed or self.whole_files:  # These start on a grain, and share none.
            return parts
        ends = parts.offsets + parts.sizes
        file_ends = (self.starts + self.sizes)[self.files_of(parts.offsets)]
        ends = np.maximum(np.minimum(ends + -ends % lib.FASTIO_CACHE_GRAIN, file_ends), ends)
        starts = parts.offsets - parts.offsets % lib.FASTIO_CACHE_GRAIN
        return Parts(starts, np.where(parts.sizes > 0, ends - starts, 0))

    def _in_image(self, parts: Parts) -> Parts:
        if not self.whole_files:
            return parts
        files = self.base.files_of(parts.offsets)
        return Parts(self._places[files], self._lengths[files])

    def _missing(self, units: Parts) -> np.ndarray:
        return self._cache.read(self._in_image(units).ranges())

    def _load(self, units: Parts) -> None:
        if not self.checksummed and units.sizes.max() > _LARGEST_FETCH:
            for item, (offset, size, _) in enumerate(units.ranges().tolist()):
                starts = np.arange(offset, offset + size, _LARGEST_FETCH)
                pieces = Parts(starts, np.minimum(offset + size - starts, _LARGEST_FETCH))
                with among_items(np.array([item])):
                    for piece in self._missing(pieces).tolist():
                        self._load(pieces.of(slice(piece, piece + 1)))
            return
        contents = self.inner.fetch(units)
        ranges = self._in_image(units).ranges(contents.addresses)
        self._cache.keep(ranges[ranges["size"] == contents.sizes])  # A file may have been edited.

    def lend(self, parts: Parts) -> Contents | None:
        image, units = self._cache.image, self._units(parts)  # Held, in case it is released.
        if len(missing := self._missing(units)):
            with among_items(missing):
                self._load(units.of(missing))
            missing = missing[self._missing(units.of(missing))]
        offsets, sizes, _ = self._in_image(parts)
        addresses, owners = int(ffi.cast("uintptr_t", image.data)) + offsets, [image]
        if not self.whole_files:
            return None if len(missing) else Contents(addresses, sizes, owners)
        # A file has no place here if it was empty or absent, or has changed in size since.
        if len(missing) or not sizes.all():
            with among_items(rest := np.union1d(missing, (sizes == 0).nonzero()[0])):
                addresses[rest], sizes[rest], more = self.inner.fetch(parts.of(rest))
            owners += more
        return Contents(addresses, sizes, owners)

    def fetch(self, parts: Parts) -> Contents:
        return self.lend(parts) or self.inner.fetch(parts)

    def read(self, ranges: np.ndarray, checksums: np.ndarray | None) -> None:
        if checksums is not None:
            self._read_missing(ranges, self.inner.read, checksums)
        elif self.checksummed:  # What is read without its checksum must not be kept.
            self.inner.read(ranges, None)
        else:
            self.fetch(Parts(ranges["offset"], ranges["size"])).copy_to(ranges["dest"])

    def read_blocks(self, ranges: np.ndarray, checksums: np.ndarray, seeds: np.ndarray) -> None:
        self._read_missing(ranges, self.inner.read_blocks, checksums, seeds)

    def _read_missing(
        self, ranges: np.ndarray, read: Callable[..., None], *checks: np.ndarray
    ) -> None:
        if len(missing := self._cache.read(ranges)):
            with among_items(missing):
                read(rest := ranges[missing], *(values[missing] for values in checks))
            self._cache.keep(rest)

    def image_with(self, ranges: np.ndarray) -> Any:
        image = self._cache.image  # This is taken first, in case it is released meanwhile.
        return None if len(self._cache.read(ranges)) else image

    def read_rows(self, offsets: np.ndarray, seeds: np.ndarray, rows: np.ndarray) -> None:
        # Rows share grains, so they are not marked: one that is not here fails its own checksum.
        ranges = row_ranges(offsets, rows)
        try:
            self._cache.peek(ranges)
            check_rows(rows, seeds)
        except NativeError:
            self.inner.read_rows(offsets, seeds, rows)
            self._cache.keep(ranges, mark=False)

    def needed(self, parts: Parts) -> Parts:
        units = self._units(parts)
        # Many samples may share one long part, which is looked up only once.
        _, firsts, inverse = np.unique(units.offsets, return_index=True, return_inverse=True)
        lacking = np.zeros(len(firsts), bool)
        lacking[self._missing(units.of(firsts))] = True
        return self.inner.needed(Parts(units.offsets, units.sizes * lacking[inverse]))

    def around(self, wrap: Callable[[Store], Store]) -> Store:
        view = copy.copy(self)
        view.inner = wrap(self.inner)
        return view

    def release(self) -> None:
        """Give up the memory. Later reads go to the storage."""
        self._cache.release()


def _places_in_one_segment(images: list[_Wanted], title: str) -> list[tuple[_Segment, int]]:
    distinct = sorted({(each.key, each.size) for each in images})  # Equal data is kept once.
    rooms = np.array([_record_size(size) + size + -size % _ALIGNMENT for _, size in distinct])
    offsets = dict(zip(distinct, starts_of(rooms).tolist(), strict=True))
    small_reads = any(each.small_reads for each in images)
    segment = _Segment(_digest(repr(distinct).encode()), int(rooms.sum()), title, small_reads)
    return [(segment, offsets[each.key, each.size]) for each in images]


def cached_stores(stores: Sequence[tuple[Store, int]], title: str) -> list[CachedStore]:
    """A cache for each store and its number of samples. `title` names them together."""
    caches = [CachedStore(*each) for each in stores]
    images = [cache._wanted for cache in caches]
    places = _places_in_one_segment(images, title) if len(caches) > _MOST_SEGMENTS else None
    for number, cache in enumerate(caches):
        cache._cache = MemoryCache(*cache._wanted, places[number] if places else None)
    return caches
