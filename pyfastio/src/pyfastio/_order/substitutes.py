"""Which samples stand in for a bad one."""

import math
from collections.abc import Iterator

import numpy as np

from .._base.random import stream_key
from .order import Order

_SUBSTITUTES_TRIED = 100


def substitutes(order: Order, seed: int, epoch: int, position: int) -> Iterator[int]:
    """The samples to try at a position. They are the epoch's own, so a subset stays a subset.

    A golden test pins them. They lie far apart, because damage tends to come in runs.
    """
    length = order.length
    first = int(stream_key(seed, epoch, "substitute", position))
    stride = length * 618 // 1000
    while math.gcd(stride, length) != 1:  # so that a small epoch is tried in full
        stride += 1
    for attempt in range(min(length, _SUBSTITUTES_TRIED)):
        yield int(order.ids(epoch, np.array([(first + attempt * stride) % length]))[0])
