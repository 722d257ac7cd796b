"""Rows of a column as an Arrow array, out of pages that pyarrow decodes and a cache keeps."""

import threading
from bisect import bisect_left
from collections import OrderedDict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from ..._base.errors import BadValueError, among_rows, out_of_memory
from ..._data.contents import Contents
from ..._native import lib
from ..._storage.store import Parts, Store
from .claims import Claims
from .leaf import CHUNK_NUMBER, FIRST_ROW, ROWS, Leaf, buffer_of, in_portions, pages_in
from .schema import ARROW_ERRORS, StoredPages

_LARGE_ROW_BYTES = 256
_FEW_ROWS = 64  # For so many, as in a chunk of photos, a slice each costs less than sorting them.


class _Pool:
    def __init__(self) -> None:
        self.arrays: OrderedDict[Hashable, Any] = OrderedDict()
        self.size = 0


class PageCache:
    """The units that were used last.

    Those with small rows have `limit` bytes, and so have the others, which would push them out.
    """

    def __init__(self, limit: int) -> None:
        self._limit, self._lock, self._pools = limit, threading.Lock(), (_Pool(), _Pool())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._limit,)

    def get(self, keys: Sequence[Hashable]) -> list[Any]:
        """None stands for a unit that is not here."""
        found = [None] * len(keys)
        with self._lock:
            for arrays in (pool.arrays for pool in self._pools if pool.arrays):
                for place, key in enumerate(keys):
                    if key in arrays:
                        found[place] = arrays[key]
                        arrays.move_to_end(key)
        return found

    def keep(self, key: Hashable, array: Any) -> None:
        size = array.get_total_buffer_size()
        pool = self._pools[size >= _LARGE_ROW_BYTES * len(array)]
        with self._lock:
            if key not in pool.arrays:
                pool.arrays[key], pool.size = array, pool.size + size
            while pool.size > self._limit and len(pool.arrays) > 1:
                pool.size -= pool.arrays.popitem(last=False)[1].get_total_buffer_size()

    def clear(self) -> None:
        self._pools = _Pool(), _Pool()


def _is_numbers(array: Any) -> bool:
    numeric = pa.types.is_integer(array.type) or pa.types.is_floating(array.type)
    return numeric and not array.null_count


def _taken(array: Any, places: np.ndarray) -> Any:
    """pyarrow's `take` is slow to import, lets go of Python's lock, and lacks some types."""
    if not _is_numbers(array):
        return pa.concat_arrays([array.slice(place, 1) for place in places.tolist()])
    numbers = np.frombuffer(
        array.buffers()[1], f"u{array.type.byte_width}", array.offset + len(array)
    )
    data = pa.py_buffer(numbers[array.offset + places])
    return pa.Array.from_buffers(array.type, len(places), [None, data])


def _piece(array: Any, places: list[int]) -> Any:
    """The rows at these ascending places. It may be a slice."""
    if places[-1] - places[0] == len(places) - 1:
        return array.slice(places[0], len(places))
    return _taken(array, np.array(places))


def _values_in(pages: Any) -> int:
    headers = (page for page, _ in pages_in(pages))
    return sum(page.values for page in headers if page.kind != lib.FASTIO_PAGE_DICTIONARY)


class Decoder:
    """Reads some leaves of one top-level column."""

    def __init__(self, column: str, leaves: Sequence[Leaf], cache: PageCache) -> None:
        self._column, self.leaves, self._cache = column, leaves, cache
        self._key = tuple(leaf.number for leaf in leaves)
        self._claims = Claims()

    def _units(self, rows: np.ndarray, store: Store | None) -> np.ndarray:
        """Each row's unit in the first leaf. Several leaves go by chunks, as their pages differ."""
        leaf = self.leaves[0]
        if len(self.leaves) > 1:
            return np.asarray(leaf.whole_chunks[leaf.chunks_of(rows)])
        return leaf.units(rows, store)

    def _units_by_leaf(self, units: np.ndarray) -> Iterator[tuple[Leaf, np.ndarray]]:
        yield self.leaves[0], units
        for leaf in self.leaves[1:]:
            yield leaf, leaf.whole_chunks[units[:, CHUNK_NUMBER]]

    def _keys(self, units: np.ndarray) -> list[Hashable]:
        return [(self._key, unit[FIRST_ROW], unit[ROWS]) for unit in units.tolist()]

    def parts(self, rows: np.ndarray) -> list[Parts]:
        units = self._units(rows, None)
        _, firsts, inverse = np.unique(units[:, FIRST_ROW], return_index=True, return_inverse=True)
        kept = self._cache.get(self._keys(units[firsts]))
        lacking = np.array([array is None for array in kept], bool)[inverse]
        every = [parts for leaf, own in self._units_by_leaf(units) for parts in leaf.parts(own)]
        return [Parts(offsets, sizes * lacking) for offsets, sizes, _ in every]

    def rows_in_first_unit(self, store: Store) -> int:
        return int(self._units(np.zeros(1, np.int64), store)[0, ROWS])

    def _decoded(self, unit: np.ndarray, fetched: list[list[Contents]], place: int) -> Any:
        chunk, rows, pages = unit[CHUNK_NUMBER], int(unit[ROWS]), {}
        for leaf, contents in zip(self.leaves, fetched, strict=True):
            pieces = [buffer_of(each, place) for each in contents]
            values = _values_in(pieces[-1]) if leaf.type_in(chunk).max_repetition else rows
            pages[leaf.number] = StoredPages(
                pieces, max(int(leaf.chunks["codec"][chunk]), 0), values
            )
        try:
            array = leaf.files.schemas[leaf.file_numbers[chunk]].decode(self._column, rows, pages)
            array.validate()
        except MemoryError as error:
            raise out_of_memory(0, error, "its page") from error
        except ARROW_ERRORS as error:
            raise BadValueError(f"its page cannot be decoded: {error}") from None
        if len(array) != rows:
            raise BadValueError(f"its page is damaged: it has {len(array)} rows, not {rows}")
        return array

    def _decoded_anew(self, store: Store, unit: np.ndarray, error: BadValueError) -> Any:
        """The network may have done the damage, which the caches would then keep."""
        for view in store.base.second_opinions():
            fetched = [leaf.fetch(view, own) for leaf, own in self._units_by_leaf(unit[None])]
            with suppress(BadValueError):
                return self._decoded(unit, fetched, 0)
        raise error

    def _fresh_pieces(self, store: Store, units: np.ndarray, places: list[list[int]]) -> list[Any]:
        """The rows at each unit's places, which the cache lacked. A RowError counts units."""
        keys, pieces = self._keys(units), []
        with self._claims.of(keys):
            arrays = self._cache.get(keys)  # Another thread may have decoded some.
            lacking = [number for number, array in enumerate(arrays) if array is None]
            with among_rows(lacking):
                by_leaf = self._units_by_leaf(units[lacking]) if lacking else ()
                fetched = [leaf.fetch(store, own) for leaf, own in by_leaf]
            for number, array in enumerate(arrays):
                if array is None:
                    unit = units[number]
                    with among_rows([number]):
                        try:
                            array = self._decoded(unit, fetched, bisect_left(lacking, number))
                        except BadValueError as error:
                            array = self._decoded_anew(store, unit, error)
                    self._cache.keep(keys[number], array)
                # A slice would keep the whole unit in memory, whatever the cache lets go.
                pieces.append(pa.concat_arrays([_piece(array, places[number])]))
        return pieces

    def rows(self, store: Store, rows: np.ndarray) -> Any:
        units = self._units(rows, store)
        if len(rows) <= _FEW_ROWS:
            arrays = self._cache.get(self._keys(units))
            if all(array is not None for array in arrays):
                own = zip(arrays, (rows - units[:, FIRST_ROW]).tolist(), strict=True)
                return pa.concat_arrays([array.slice(place, 1) for array, place in own])
        return self._unit_by_unit(store, rows, units)

    def _unit_by_unit(self, store: Store, rows: np.ndarray, units: np.ndarray) -> Any:
        distinct, origins, order = np.unique(rows, return_index=True, return_inverse=True)
        units = units[origins]
        within = (distinct - units[:, FIRST_ROW]).tolist()
        firsts = np.diff(units[:, FIRST_ROW], prepend=-1).nonzero()[0]
        places = [within[start:end] for start, end in pairwise([*firsts.tolist(), len(within)])]
        arrays = self._cache.get(self._keys(units := units[firsts]))
        pieces = {n: _piece(kept, places[n]) for n, kept in enumerate(arrays) if kept is not None}
        for portion in in_portions(store, units, [n for n in range(len(units)) if n not in pieces]):
            with among_rows(origins[firsts[portion]]):
                fresh = self._fresh_pieces(store, units[portion], [places[n] for n in portion])
            pieces.update(zip(portion.tolist(), fresh, strict=True))
        whole = pa.concat_arrays([pieces[n] for n in range(len(units))])
        return whole if np.array_equal(distinct, rows) else _taken(whole, order)
