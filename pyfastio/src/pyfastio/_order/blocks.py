"""The order of `shuffle="blocks"`: well mixed, yet made of long runs of neighbouring samples.

The samples are cut into blocks, the blocks are shuffled and laid end to end, and that sequence is
cut into equal lanes. Position p takes the next sample of lane p modulo the number of lanes. Ranks
take interleaved positions, so where their number divides that of the lanes, no two share a lane.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._base.random import stream_key

# More than a batch of 256, and a multiple of 3, 6, 8, 12, 16, 24, 32, 48, 64, 96 and 128 ranks.
LANES = 384
_FEWEST_LANES = LANES // 16
_BLOCK_BYTES = 2 << 20
_MAX_BLOCK = 256
OPEN_BYTES = LANES * _BLOCK_BYTES  # what the current blocks of all lanes may take together


def lane_starts(length: int, lanes: int, numbers: np.ndarray) -> np.ndarray:
    """Where the lanes with these numbers begin. The first few may be longer by one."""
    shortest, longer = divmod(length, lanes)
    return np.asarray(numbers * shortest + np.minimum(numbers, longer))


class Blocks(NamedTuple):
    length: int
    block: int  # in samples
    lanes: int

    @classmethod
    def choose(cls, length: int, sample_bytes: int, among: int = 1) -> "Blocks":
        """The lanes are shared `among` so many sources, which are read at the same time."""
        sample_bytes, lanes = max(sample_bytes, 1), LANES
        while lanes * among > LANES and lanes > _FEWEST_LANES:
            lanes //= 2
        per_lane = length // lanes
        # A lane should pass through several blocks, or a few classes would fill the whole epoch.
        block = min(_BLOCK_BYTES // sample_bytes, _MAX_BLOCK, max(per_lane // 8, 32), per_lane)
        block = max(block, 1)
        # Lanes should begin at different places in a block, or all would need a new one at once.
        if per_lane > block:
            sizes = range(block, block * 3 // 4, -1)
            block = min(sizes, key=lambda size: max(math.gcd(size, per_lane * (per_lane + 1)), 2))
        room = min(OPEN_BYTES // (among * lanes * block * sample_bytes), per_lane // (2 * block))
        return cls(length, block, lanes * (4 if room >= 4 else 2 if room >= 2 else 1))

    def identity(self) -> list[Any]:
        return [self.block, self.lanes]

    def slots(
        self,
        seed: int,
        epoch: int,
        positions: np.ndarray,
        permute: Callable[[np.ndarray, int, np.uint64], np.ndarray],
    ) -> np.ndarray:
        length, block, lanes = self
        steps, lane = np.divmod(positions, lanes)
        places = lane_starts(length, lanes, lane) + steps
        blocks, within = np.divmod(places, block)
        whole = blocks < length // block  # a last, shorter block stays last
        blocks[whole] = permute(blocks[whole], length // block, stream_key(seed, epoch, "blocks"))
        # The blocks' borders move from epoch to epoch.
        shift = int(stream_key(seed, epoch, "borders")) % length
        return np.asarray((blocks * block + within + shift) % length)
