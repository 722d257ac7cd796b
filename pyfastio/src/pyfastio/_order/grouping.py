"""Rearranging an epoch into batches that each come from one group.

The order is walked once. Each sample waits with the others of its group, and they leave as a batch
once there are enough. What still waits at the end makes the last batches. So the number of batches
depends only on how many samples each group has, and a full batch on nothing that comes after it.
"""

from typing import NamedTuple

import numpy as np

from .._base.random import hashed

# A budget's batches may have any number of rows up to this, and above it numbers 3% apart.
_FINENESS = 32
_MOST_ROWS = 1 << 24


class Arrangement(NamedTuple):
    places: np.ndarray  # Where each sample was before.
    borders: np.ndarray  # Where each batch starts, and where the last one ends.
    full: int  # The samples in full batches, which come first.


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The numbers from each start, as many as its count, one range after another."""
    numbers = (starts - (counts.cumsum() - counts)).repeat(counts)
    numbers += np.arange(len(numbers))
    return np.asarray(numbers)


def _merged(groups: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The sizes of batches of samples in these ascending groups. A batch's first sample rules."""
    sizes, start = [], 0
    while start < len(groups):
        sizes.append(min(int(rows[groups[start]]), len(groups) - start))
        start += sizes[-1]
    return np.array(sizes, np.int64)


def arrange(
    groups: np.ndarray, rows: np.ndarray, merging: bool, key: np.uint64 | None
) -> Arrangement:
    """Make batches of `rows[g]` samples of group `g`.

    With `merging`, a sample may also fill up a last batch of an earlier group. A `key` shuffles the
    last batches.
    """
    by_group = groups.argsort(kind="stable")
    counts = np.bincount(groups, minlength=len(rows))
    batches, left = np.divmod(counts, rows)
    ends = counts.cumsum()
    sizes = rows.repeat(batches)
    starts = (ends - counts).repeat(batches) + ranges(np.zeros_like(batches), batches) * sizes
    turns = by_group[starts + sizes - 1].argsort()
    starts, sizes = starts[turns], sizes[turns]

    waiting = by_group[ranges(ends - left, left)]
    last_sizes = _merged(groups[waiting], rows) if merging else left[left > 0]
    last_starts = last_sizes.cumsum() - last_sizes
    if key is not None:
        turns = hashed(key, np.arange(len(last_sizes))).argsort()
        last_starts, last_sizes = last_starts[turns], last_sizes[turns]
    places = by_group[ranges(starts, sizes)], waiting[ranges(last_starts, last_sizes)]
    borders = np.concatenate([[0], sizes, last_sizes]).cumsum()
    return Arrangement(np.concatenate(places), borders, len(places[0]))


def length_classes(lengths: np.ndarray, total: float) -> tuple[np.ndarray, np.ndarray]:
    """Each length's group, and each group's rows, so that rows times length is at most `total`.

    The longest are in the first group. Those of no length go with the shortest.
    """
    shortest = lengths.min(where=lengths > 0, initial=total)
    sizes = [1]
    while (size := sizes[-1] + max(sizes[-1] // _FINENESS, 1)) * shortest <= total:
        if size > _MOST_ROWS:
            break
        sizes.append(size)
    rows = np.array(sizes, np.int64)
    longest = total / rows
    longest = np.where(longest * rows > total, np.nextafter(longest, 0), longest)
    groups = len(rows) - 1 - longest[:0:-1].searchsorted(lengths)
    return groups.astype(np.uint16), rows
