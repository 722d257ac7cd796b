"""Rearranging an epoch into batches that each come from one group.

The order is walked once. Each sample waits with the others of its group, and they leave as a batch
once there are enough. What still waits at the end makes the last batches. So the number of batches
depends only on how many samples each group has, and a full batch on nothing that comes after it.
"""

from typing import NamedTuple

import numpy as np

from .._base.random import hashed


class Arrangement(NamedTuple):
    places: np.ndarray  # Where each sample was before.
    borders: np.ndarray  # Where each batch starts, and where the last one ends.
    # The borders before which nothing depends on samples that were later than all of those there.
    closed: np.ndarray


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The numbers from each start, as many as its count, one range after another."""
    numbers = (starts - (counts.cumsum() - counts)).repeat(counts)
    numbers += np.arange(len(numbers))
    return np.asarray(numbers)


class Sorted(NamedTuple):
    """Places that are sorted by group, and cut into each group's full batches and its rest."""

    places: np.ndarray
    starts: np.ndarray  # Of the full batches, in `places`.
    sizes: np.ndarray
    rest_starts: np.ndarray
    rest_sizes: np.ndarray

    @classmethod
    def by(cls, groups: np.ndarray, rows: np.ndarray) -> "Sorted":
        """A full batch of group `g` has `rows[g]` samples."""
        counts = np.bincount(groups, minlength=len(rows))
        batches, left = np.divmod(counts, rows)
        ends, sizes = counts.cumsum(), rows.repeat(batches)
        starts = (ends - counts).repeat(batches) + ranges(np.zeros_like(batches), batches) * sizes
        rest = (ends - left)[left > 0], left[left > 0]
        return cls(groups.argsort(kind="stable"), starts, sizes, *rest)


def in_groups(groups: np.ndarray, rows: np.ndarray, key: np.uint64 | None) -> Arrangement:
    """A `key` shuffles the last batches. The full ones end at the last of `closed`."""
    places, starts, sizes, rest_starts, rest_sizes = Sorted.by(groups, rows)
    turns, last_turns = places[starts + sizes - 1].argsort(), np.arange(len(rest_sizes))
    if key is not None:
        last_turns = hashed(key, last_turns).argsort()
    starts = np.concatenate([starts[turns], rest_starts[last_turns]])
    sizes = np.concatenate([sizes[turns], rest_sizes[last_turns]])
    borders = np.append(0, sizes.cumsum())
    return Arrangement(places[ranges(starts, sizes)], borders, borders[: len(turns) + 1])
