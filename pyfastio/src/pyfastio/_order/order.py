"""Which sample stands at each position of an epoch: a pure function, computed on demand."""

import copy
import hashlib
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from .._base import arguments
from .._base.errors import UsageError
from .._base.random import hashed, stream_key, unit_interval
from .._native import lib, pointer
from .blocks import Blocks
from .buckets import Buckets
from .stored_blocks import StoredBlocks

# A Feistel network mixes tiny ranges poorly; up to this size, sort random keys instead.
_SORTED_UP_TO = 1 << 16
# Positions are computed a page at a time, since numpy's cost per call dwarfs its cost per element.
_PAGE = 1 << 13


def permute(
    positions: np.ndarray, length: int, key: np.uint64, sorted_up_to: int = _SORTED_UP_TO
) -> np.ndarray:
    """Where a random permutation of `range(length)` sends `positions`."""
    if length <= sorted_up_to:
        return np.asarray(_sorted_permutation(length, key)[positions])
    values = positions.astype(np.int64)
    lib.fastio_permute(pointer(values, "uint64_t"), len(values), length, int(key))
    return values


@lru_cache(maxsize=4)
def _sorted_permutation(length: int, key: np.uint64) -> np.ndarray:
    # The keys are distinct, so the result does not depend on the sorting algorithm.
    return hashed(key, np.arange(length)).argsort().astype(np.int64)


def _checked_indices(indices: Any, count: int) -> np.ndarray:
    listable = isinstance(indices, Iterable) and not hasattr(indices, "__array__")
    array = np.asarray(list(indices) if listable else indices)
    if array.ndim != 1 or not len(array) or array.dtype.kind not in "iu":
        raise UsageError(
            f"indices must be a non-empty list of sample ids, not {array.dtype} of shape "
            f"{array.shape}; for a mask, pass np.flatnonzero(mask)"
        )
    if len(outside := array[(array < 0) | (array >= count)]):
        raise UsageError(f"indices holds {outside[0]}, but the sample ids are 0 to {count - 1}")
    return array.astype(np.int64)


def _cumulative_weights(weights: Any, length: int) -> np.ndarray:
    array = np.asarray(weights).astype(np.float64)
    if array.shape != (length,):
        raise UsageError(
            f"weights needs one number per sample, or per entry of indices if that is given: "
            f"{length} in all, not shape {array.shape}"
        )
    total = array.cumsum()
    if not (np.isfinite(total[-1]) and array.min() >= 0 and total[-1] > 0):
        raise UsageError("weights must be finite and not negative, and not all zero")
    return np.asarray(total / total[-1])


def checked_shuffle(shuffle: Any) -> Any:
    return arguments.choice("shuffle", shuffle, (False, True, "blocks"))


def digest(array: np.ndarray | None) -> str | None:
    return None if array is None else hashlib.sha256(array.data).hexdigest()[:16]


def cut_into_blocks(
    count: int,
    sample_bytes: int,
    borders: np.ndarray | None,
    indices: np.ndarray | None = None,
    among: int = 1,
) -> Blocks | StoredBlocks:
    """The blocks of a source, or of its ascending `indices`, if `among` are read at once."""
    length = count if indices is None else len(indices)
    if borders is None:
        return Blocks.choose(length, sample_bytes, among)
    slots = borders if indices is None else indices.searchsorted(borders)
    return StoredBlocks(length, slots, among * count * sample_bytes // max(len(borders), 1))


class Runs(NamedTuple):
    """How positions are dealt. A resumed epoch keeps the runs that it began with."""

    step: int = 0  # The positions that all ranks take in one step.
    ranks: int = 1  # Those that take turns.


class Order:
    buckets: Buckets | None = None
    may_be_reweighted = False  # Whether a state can change what the rest of its epoch holds.

    def __init__(
        self,
        count: int,
        shuffle: Any,
        seed: int,
        indices: Any,
        weights: Any,
        sample_bytes: int = 1,
        borders: np.ndarray | None = None,
    ) -> None:
        """If samples are stored in groups, `borders` holds the id at which each begins."""
        self.shuffle = checked_shuffle(shuffle)
        self.seed = seed
        self._indices = None if indices is None else _checked_indices(indices, count)
        self.length = count if self._indices is None else len(self._indices)
        self._cumulative = None if weights is None else _cumulative_weights(weights, self.length)
        if shuffle == "blocks" and weights is not None:
            raise UsageError("weights draw each sample by itself, so they cannot go with 'blocks'")
        if shuffle == "blocks" and self._indices is not None:
            self._indices.sort()  # so that a block's samples lie close together
        self._blocks = None
        if shuffle == "blocks":
            self._blocks = cut_into_blocks(count, sample_bytes, borders, self._indices)
        self._pages: dict[tuple[int, ...], np.ndarray] = {}

    @property
    def is_random(self) -> bool:
        return bool(self.shuffle) or self._cumulative is not None

    @property
    def same_every_epoch(self) -> bool:
        """Whether all epochs hold the same samples."""
        return self._cumulative is None

    @property
    def _costly(self) -> bool:
        return self.is_random

    def possible_ids(self) -> np.ndarray | slice:
        """An index into the source's samples of those that an epoch may hold."""
        return slice(None) if self._indices is None else self._indices

    def in_runs_of(self, runs: Runs) -> "Order":
        """The order for positions that are dealt so. For most orders it makes no difference."""
        # A state from between two epochs has no step.
        if self.buckets is None or runs.step in (0, self.buckets.run):
            return self
        other = copy.copy(self)
        other.buckets = Buckets(self.buckets.lengths, self.buckets.steps, runs.step)
        return other

    def without_caches(self) -> Self:
        """For a copy that was changed, and would otherwise give the ids of its original."""
        self._pages = {}
        if buckets := self.buckets:
            self.buckets = Buckets(buckets.lengths, buckets.steps, buckets.run)
        return self

    def state(self, epoch: int, runs: Runs) -> dict[str, Any]:
        """What a state in this epoch has to hold beside its position."""
        return {"run": runs.step} if self.buckets else {}

    def saved_runs(self, state: Mapping[str, Any]) -> Runs:
        run = state.get("run", 0)
        if self.buckets and (type(run) is not int or run < (state["position"] > 0)):
            raise UsageError(f"the state is damaged: run {run!r}")
        return Runs(run)

    def as_saved(self, state: Mapping[str, Any]) -> "Order":
        """The order of the loader that saved a state."""
        return self

    @property
    def reweighted(self) -> bool:
        """Whether this is `as_saved`, by a loader that had other weights."""
        return False

    def with_own_weights(self, position: int) -> "Order":
        """The order that follows the saved one up to `position` of its epoch."""
        return self

    def identity(self) -> dict[str, Any]:
        """What must match for a saved position to mean the same samples."""
        buckets = self.buckets
        return {
            "seed": self.seed,
            "shuffle": self.shuffle,
            "indices": digest(self._indices),
            "weights": digest(self._cumulative),
            **({"blocks": self._blocks.identity()} if self._blocks else {}),
            **({"buckets": [digest(buckets.lengths), buckets.steps]} if buckets else {}),
        }

    def ids(self, epoch: int, positions: np.ndarray) -> np.ndarray:
        """`positions` never decreases."""
        if self.buckets is None:
            return self._plain_ids(epoch, positions)
        seed = self.seed if self.is_random else None
        return self.buckets.ids(self._plain_ids, self.length, seed, epoch, positions)

    def _plain_ids(self, epoch: int, positions: np.ndarray) -> np.ndarray:
        slots = None
        if self._costly and len(positions) <= _PAGE // 8:
            slots = self._from_a_page(epoch, positions)
        if slots is None:
            slots = self._slots(epoch, positions)
        return slots if self._indices is None else np.asarray(self._indices[slots])

    def _from_a_page(self, epoch: int, positions: np.ndarray) -> np.ndarray | None:
        """A page holds only one rank's positions, or its cost would grow with the ranks."""
        stride = max(int(positions[1] - positions[0]), 1) if len(positions) > 1 else 1
        rank, places = int(positions[0]) % stride, positions
        if stride > 1:
            places, ranks = np.divmod(positions, stride)
            if (ranks != rank).any():
                return None
        if (number := int(places[0]) // _PAGE) != int(places[-1]) // _PAGE:
            return None
        return np.asarray(self._page(epoch, rank, stride, number)[places - number * _PAGE])

    def _page(self, epoch: int, rank: int, stride: int, number: int) -> np.ndarray:
        page = self._pages.get(key := (epoch, rank, stride, number))
        if page is None:
            first = rank + number * _PAGE * stride
            positions = np.arange(first, min(first + _PAGE * stride, self.length), stride)
            page = self._slots(epoch, positions)
            # Replaced, never changed, so that threads need no lock.
            self._pages = dict([*self._pages.items(), (key, page)][-4:])
        return page

    def _slots(self, epoch: int, positions: np.ndarray) -> np.ndarray:
        if self._cumulative is not None:
            draws = unit_interval(hashed(stream_key(self.seed, epoch, "weights"), positions))
            return self._cumulative.searchsorted(draws, side="right").astype(np.int64)
        if self._blocks:
            return self._blocks.slots(self.seed, epoch, positions, permute)
        if self.shuffle:
            return permute(positions, self.length, stream_key(self.seed, epoch, "order"))
        return positions.copy()
