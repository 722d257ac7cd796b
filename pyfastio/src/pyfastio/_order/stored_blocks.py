"""`shuffle="blocks"` for samples that are stored in groups, such as the pages of a Parquet file.

A group can only be fetched whole, so each is a block. The shuffled blocks are laid end to end and
cut into equal lanes, as in `blocks`. Where that cuts a block in two, both lanes should need it at
the same time, or it would be held for a whole epoch. So every second lane takes its blocks from the
last to the first.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._base.random import stream_key
from .._system.checksum import checksum
from .blocks import LANES, OPEN_BYTES, lane_starts

_FEWEST_LANES = LANES // 32
# The ranks at both ends of a lane fetch the block that they share, so a lane should have several.
_BLOCKS_PER_LANE = 4
_LANES_TO_MIX = LANES // 8  # With fewer, a batch would draw on too few blocks.


def _lanes(blocks: int, block_bytes: int) -> int:
    lanes = LANES
    while lanes > _LANES_TO_MIX and lanes * _BLOCKS_PER_LANE > blocks:
        lanes //= 2
    while lanes > _FEWEST_LANES and min(lanes, blocks) * block_bytes > OPEN_BYTES:
        lanes //= 2
    return lanes


class StoredBlocks:
    def __init__(self, length: int, borders: np.ndarray, block_bytes: int) -> None:
        """Each block begins at one of the `borders`."""
        self._starts = np.union1d(0, borders[borders < length]).astype("<i8")
        self._sizes = np.diff(self._starts, append=length)
        self._length, self._lanes = length, _lanes(len(self._starts), block_bytes)
        self._layouts: dict[tuple[int, int], tuple[np.ndarray, np.ndarray]] = {}

    def identity(self) -> list[Any]:
        return [f"{checksum(self._starts.view(np.uint8)):016x}", self._lanes]

    def _layout(
        self, seed: int, epoch: int, permute: Callable[[np.ndarray, int, np.uint64], np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The blocks in this epoch's order, and the place at which each ends."""
        if (layout := self._layouts.get((seed, epoch))) is None:
            count = len(self._starts)
            blocks = permute(np.arange(count), count, stream_key(seed, epoch, "blocks"))
            layout = blocks, self._sizes[blocks].cumsum()
            # It is replaced, never changed, so that threads need no lock.
            self._layouts = dict([*self._layouts.items(), ((seed, epoch), layout)][-2:])
        return layout

    def slots(
        self,
        seed: int,
        epoch: int,
        positions: np.ndarray,
        permute: Callable[[np.ndarray, int, np.uint64], np.ndarray],
    ) -> np.ndarray:
        blocks, ends = self._layout(seed, epoch, permute)
        steps, lane = np.divmod(positions, self._lanes)
        first = lane_starts(self._length, self._lanes, lane)
        last = lane_starts(self._length, self._lanes, lane + 1) - 1
        backward = lane % 2 == 1
        places = np.where(backward, last - steps, first + steps)
        found = ends.searchsorted(places, "right")
        end, block = ends[found], blocks[found]
        start = end - self._sizes[block]
        # Within a block every lane runs forward, as its reads then merge.
        mirrored = np.maximum(start, first) + np.minimum(end - 1, last) - places
        return np.asarray(self._starts[block] + np.where(backward, mirrored, places) - start)
