"""Rearranging an epoch into batches of similar lengths that fit a total.

Lengths are sorted into classes by how many of them fit. A batch is ruled by its longest sample, and
may be filled up from the classes that follow.
"""

import numpy as np

from .._base.random import hashed
from .grouping import Arrangement, Sorted, ranges

# A batch may have any number of rows up to this, and above it numbers that lie 3% apart.
_FINENESS = 32
_MOST_ROWS = 1 << 24
_POOL_BATCHES = 64  # With fewer there is more padding, and with more a new weight comes later.


def length_classes(lengths: np.ndarray, total: float) -> tuple[np.ndarray, np.ndarray]:
    """Each length's class, and each class's rows, so that rows times length is at most `total`.

    The longest are in the first class. Those of no length go with the shortest.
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
    classes = len(rows) - 1 - longest[:0:-1].searchsorted(lengths)
    return classes.astype(np.uint16), rows


def _cut(classes: np.ndarray, rows: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The borders of the batches in runs of ascending `classes`, which stop at `ends`."""
    found, reached = [np.zeros(1, np.int64)], np.append(0, ends[:-1])
    while (going := reached < ends).any():
        reached, ends = reached[going], ends[going]
        reached = np.minimum(reached + rows[classes[reached]], ends)
        found.append(reached)
    return np.sort(np.concatenate(found))


def _by_turns(
    places: np.ndarray, starts: np.ndarray, sizes: np.ndarray, key: np.uint64 | None
) -> tuple[np.ndarray, np.ndarray]:
    """The places and borders once each batch stands where one of its samples stood.

    That sample is drawn by chance, so that no length is early or late on average.
    """
    drawn = starts
    if key is not None:
        drawn = starts + (hashed(key, places[starts]) % sizes.astype(np.uint64)).astype(np.int64)
    turns = places[drawn].argsort()
    return places[ranges(starts[turns], sizes[turns])], np.append(0, sizes[turns].cumsum())


def over_the_epoch(classes: np.ndarray, rows: np.ndarray, key: np.uint64 | None) -> Arrangement:
    """The number of batches depends only on how many samples each class has."""
    places, starts, sizes, rest_starts, rest_sizes = Sorted.by(classes, rows)
    rest = places[ranges(rest_starts, rest_sizes)]
    cuts = _cut(classes[rest], rows, np.array([len(rest)]))
    starts, sizes = np.append(starts, cuts[:-1] + len(places)), np.append(sizes, np.diff(cuts))
    places, borders = _by_turns(np.concatenate([places, rest]), starts, sizes, key)
    return Arrangement(places, borders, borders[:1])


def in_pools(classes: np.ndarray, rows: np.ndarray, key: np.uint64 | None) -> Arrangement:
    """No sample leaves its pool of neighbours, so what comes after a pool may still change."""
    shares = (_MOST_ROWS // rows)[classes]  # Of a batch, in whole numbers so that sums are exact.
    pools = (shares.cumsum() - shares) // (_MOST_ROWS * _POOL_BATCHES)
    del shares
    ends = np.bincount(pools).cumsum()
    # numpy sorts integers of up to 16 bits several times as fast as wider ones.
    pools, places = pools.astype(np.min_scalar_type(len(ends))), classes.argsort(kind="stable")
    places = places[pools[places].argsort(kind="stable")]
    cuts = _cut(classes[places], rows, ends)
    return Arrangement(*_by_turns(places, cuts[:-1], np.diff(cuts), key), np.append(0, ends))
