"""Mirroring."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyfastio._ops import Chunk, Draws, Flip, Move, Reach, Sizes

from .._shared.settings import On, probability
from .base import GeometricOp
from .conditioning import mirror_offsets


class _RandomFlip(GeometricOp):
    _size_independent = True
    _mirrors = True
    _decoder_move = "flip"
    _reach = Reach.SHIFTS

    def __init__(self, p: float = 0.5, *, on: On = None) -> None:
        super().__init__(on=on)
        self.p = probability(p)

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: Any) -> None:
        super()._apply(chunk, names, parameters)
        for members, sizes, (flip,) in parameters:
            mirror_offsets(chunk, members, flip, sizes)


class RandomHorizontalFlip(_RandomFlip):
    """Mirror left to right, with probability `p`.

    Keypoint `i` becomes keypoint `flip_order[i]`, if the field has a `flip_order`.

    Args:
        p: The probability that a sample is mirrored.
        on: The field or fields to move. By default every image, mask, boxes and keypoints field.

    Example:
        pipeline = [T.RandomResizedCrop(224), T.RandomHorizontalFlip()]
    """

    def _moves(self, sizes: Sizes, draws: Draws) -> Sequence[Move]:
        chosen = draws.uniform(0) < self.p
        return [Flip(chosen, np.zeros(len(chosen), bool))]


class RandomVerticalFlip(_RandomFlip):
    """Mirror top to bottom, with probability `p`.

    Keypoint `i` becomes keypoint `flip_order[i]`, if the field has a `flip_order`.

    Args:
        p: The probability that a sample is mirrored.
        on: The field or fields to move. By default every image, mask, boxes and keypoints field.

    Example:
        pipeline = [T.RandomResizedCrop(224), T.RandomVerticalFlip()]
    """

    def _moves(self, sizes: Sizes, draws: Draws) -> Sequence[Move]:
        chosen = draws.uniform(0) < self.p
        return [Flip(np.zeros(len(chosen), bool), chosen)]
