"""Dealing positions to sources, so that each gets an exact number of them, evenly spread.

The sources are the leaves of a tree. At each fork the positions are cut into as many equal
stretches as the smaller side has to get, and one position of each goes to that side. Which one is
left to chance: with a fixed pattern, ranks that take turns could each see only one source.
"""

import heapq
from collections.abc import Sequence

import numpy as np

from .._base.random import hashed

MOST_POSITIONS = 1 << 50  # Up to here, a float's guess at a quotient is nearly right.


def _scaled(values: np.ndarray, numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    """`values * numerators // denominators`, though the product may not fit in 64 bits."""
    guesses = (values * (numerators / denominators)).astype(np.int64)
    # Both products may wrap around, but their difference is small, and so is right.
    return np.asarray(guesses + (values * numerators - guesses * denominators) // denominators)


class _Tree:
    """The first nodes are the sources. The smallest are joined first, so large ones lie high."""

    def __init__(self, counts: Sequence[int]) -> None:
        self._sources = len(counts)
        sizes, sides = list(counts), [(0, 0)] * len(counts)
        heap = sorted((count, node) for node, count in enumerate(counts) if count)
        while len(heap) > 1:
            (fewer, small), (more, large) = heapq.heappop(heap), heapq.heappop(heap)
            heapq.heappush(heap, (fewer + more, len(sizes)))
            sizes.append(fewer + more)
            sides.append((small, large))
        self.length, self._root = heap[0] if heap else (0, 0)
        self._sizes = np.array(sizes, np.int64)
        self._small, self._large = np.array(sides, np.int64).T

    def _fork(
        self, key: np.uint64, nodes: np.ndarray, places: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """How many earlier places go to each node's smaller side, and whether this one does."""
        sizes, few = self._sizes[nodes], self._sizes[self._small[nodes]]
        stretches = _scaled(places, few, sizes)
        starts, ends = -_scaled(-stretches, sizes, few), -_scaled(-stretches - 1, sizes, few)
        draws = hashed(hashed(key, nodes), stretches) >> np.uint64(1)
        chosen = starts + draws.view(np.int64) % (ends - starts)
        return stretches + (chosen < places), chosen == places

    def deal(self, key: np.uint64, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        nodes, places = np.full(len(places), self._root), places.copy()
        while len(rows := (nodes >= self._sources).nonzero()[0]):
            forks, at = nodes[rows], places[rows]
            before, small = self._fork(key, forks, at)
            nodes[rows] = np.where(small, self._small[forks], self._large[forks])
            places[rows] = np.where(small, before, at - before)
        return nodes, places

    def dealt(self, key: np.uint64, places: int) -> np.ndarray:
        counts, nodes = np.zeros(len(self._sizes), np.int64), np.array([self._root])
        counts[nodes] = places
        while len(nodes := nodes[nodes >= self._sources]):
            small, large = self._small[nodes], self._large[nodes]
            counts[small] = self._fork(key, nodes, counts[nodes])[0]
            counts[large] = counts[nodes] - counts[small]
            nodes = np.concatenate([small, large])
        return counts[: self._sources]


class Interleaving:
    """Source `i` gets `counts[i]` places, `run` at a time. What is left over comes last."""

    def __init__(self, counts: Sequence[int], run: int) -> None:
        self._run = run
        self._runs = _Tree([count // run for count in counts])
        self._rest = _Tree([count % run for count in counts])
        self._in_runs = np.array(counts, np.int64) // run * run
        self._end_of_runs = self._runs.length * run

    def deal(self, key: np.uint64, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The source of each ascending place, and how many earlier places that source has."""
        early, late = np.split(places, [places.searchsorted(self._end_of_runs)])
        runs, within = np.divmod(early, self._run)
        sources, before = self._runs.deal(key, runs)
        others, after = self._rest.deal(key, late - self._end_of_runs)
        earlier = before * self._run + within, self._in_runs[others] + after
        return np.concatenate([sources, others]), np.concatenate(earlier)

    def dealt(self, key: np.uint64, places: int) -> np.ndarray:
        """How many of the first `places` each source has."""
        if places >= self._end_of_runs:
            return np.asarray(self._in_runs + self._rest.dealt(key, places - self._end_of_runs))
        runs, within = divmod(places, self._run)
        whole = self._runs.dealt(key, runs)
        return np.asarray(whole * self._run + within * (self._runs.dealt(key, runs + 1) - whole))
