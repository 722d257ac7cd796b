"""The order of `bucket_by`: the same samples, rearranged so that a step's have similar lengths.

An epoch is cut into runs, each one step of all the ranks, and the runs into pools. A pool is sorted
by length, and its runs are then shuffled. What is left after the last whole run stays as it was, so
that `last_batch="drop"` does not always drop the longest.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._base.errors import UsageError
from .._base.random import hashed, stream_key

# The sample ids at an epoch's positions, before bucketing.
Ids = Callable[[int, np.ndarray], np.ndarray]


def checked_lengths(option: str, lengths: Any, count: int) -> np.ndarray:
    try:
        array = np.asarray(lengths)
    except ValueError:
        array = np.array(None)
    if array.shape != (count,) or array.dtype.kind not in "iuf" or not np.isfinite(array).all():
        raise UsageError(
            f"{option} must be a field's name, or one finite length for each of the source's "
            f"{count} samples, not {lengths!r:.60}"
        )
    return array.astype(np.float64)


class Buckets:
    def __init__(self, lengths: np.ndarray, steps: int, run: int) -> None:
        self.lengths = lengths
        self.steps = steps  # runs in a pool
        self.run = run
        self._pools: dict[tuple[int, int], np.ndarray] = {}

    def ids(
        self, plain: Ids, length: int, seed: int | None, epoch: int, positions: np.ndarray
    ) -> np.ndarray:
        """The ids at these positions. Without a `seed`, a pool's runs stay in order of length."""
        size = min(self.run * self.steps, length)
        numbers, places = np.divmod(positions, size)
        ids = np.empty(len(positions), np.int64)
        for number in np.unique(numbers).tolist():
            pool = self._pools.get((epoch, number))
            if pool is None:
                pool = plain(epoch, np.arange(number * size, min((number + 1) * size, length)))
                key = None if seed is None else stream_key(seed, epoch, "buckets", number)
                pool = self._arranged(pool, key)
                # Replaced, never changed, so that threads need no lock.
                self._pools = dict([*self._pools.items(), ((epoch, number), pool)][-4:])
            inside = numbers == number
            ids[inside] = pool[places[inside]]
        return ids

    def settled(self, position: int, length: int) -> int:
        """How much of the order before bucketing settles all that comes before `position`."""
        return min(position + -position % (self.run * self.steps), length)

    def _arranged(self, pool: np.ndarray, key: np.uint64 | None) -> np.ndarray:
        count = len(pool) // self.run
        whole, rest = np.split(pool, [count * self.run])
        runs = whole[self.lengths[whole].argsort(kind="stable")].reshape(count, self.run)
        if key is not None:
            runs = runs[hashed(key, np.arange(count)).argsort()]
        return np.concatenate([runs.reshape(-1), rest])
