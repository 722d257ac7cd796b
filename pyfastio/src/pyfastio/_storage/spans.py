"""Merging many small reads into few large ones, and serving the small ones from those."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._native import address, lib, pointer

MAX_SPAN = 4 << 20  # unless one range is longer
_MAX_GAP = 1 << 20  # a request of its own is cheaper than more waste than this
_FREE_GAP = 64  # padding


def bridged(gaps: np.ndarray, spare: int) -> np.ndarray:
    """Which gaps to read through: the smallest, for as long as they add up to `spare`."""
    bridges: np.ndarray = gaps <= _FREE_GAP
    candidates = (~bridges & (gaps <= _MAX_GAP)).nonzero()[0]
    candidates = candidates[gaps[candidates].argsort(kind="stable")]
    bridges[candidates[gaps[candidates].cumsum() <= spare]] = True
    return bridges


def changes(values: np.ndarray) -> np.ndarray:
    """Whether each value but the first differs from the one before."""
    return np.asarray(values[1:] != values[:-1])


def firsts_of(cuts: np.ndarray) -> np.ndarray:
    """Where each run begins, given whether there is a cut before each element but the first."""
    return np.concatenate([[0], cuts.nonzero()[0] + 1])


def per_run(values: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Each element's value less the least in its run."""
    least = np.minimum.reduceat(values, firsts_of(cuts))
    return np.asarray(values - least[np.concatenate([[0], cuts.cumsum()])])


class Spans(NamedTuple):
    """Stretches of a store, in ascending order."""

    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def covering(
        cls, offsets: np.ndarray, sizes: np.ndarray, file_starts: np.ndarray, spare: int
    ) -> "Spans":
        """Few spans that hold all these ranges, none of which is empty."""
        order = offsets.argsort()
        starts, ends = offsets[order], np.maximum.accumulate((offsets + sizes)[order])
        gaps = starts[1:] - ends[:-1]
        cuts = ~bridged(gaps, spare) | changes(file_starts.searchsorted(starts, "right"))
        cuts |= changes(per_run(starts, cuts) // MAX_SPAN) & (gaps >= 0)
        firsts = firsts_of(cuts)
        return cls(starts[firsts], np.maximum.reduceat(ends, firsts))

    def pairs(self) -> list[tuple[int, int]]:
        return list(zip(self.starts.tolist(), self.ends.tolist(), strict=True))

    def of(self, offsets: np.ndarray) -> np.ndarray:
        """The span that each offset would lie in."""
        return self.starts.searchsorted(offsets, "right") - 1

    def locate(self, ranges: np.ndarray, buffers: Sequence[Any]) -> np.ndarray:
        """The addresses of ranges in the spans' contents."""
        spans = self.of(ranges["offset"])
        within = ranges["offset"] - self.starts[spans]
        lengths = np.array([len(buffer) for buffer in buffers])[spans]
        assert ((within >= 0) & (within + ranges["size"] <= lengths) | (ranges["size"] == 0)).all()
        bases = np.array([address(buffer) for buffer in buffers], np.int64)
        return np.asarray(bases[spans] + within)

    def fill(self, ranges: np.ndarray, buffers: Sequence[Any]) -> None:
        """Copy ranges out of the spans' contents."""
        sources, wanted = self.locate(ranges, buffers), pointer(ranges, "fastio_range")
        lib.fastio_copy_ranges(pointer(sources, "int64_t"), wanted, len(ranges))
