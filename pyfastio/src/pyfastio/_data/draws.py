"""The random numbers of operations. Golden tests pin every value."""

from typing import Any

import numpy as np

from .._base.random import hashed, stream_key
from .._native import address, brief, ffi, lib
from .moves import Sizes

_ATTEMPTS = 10
_uniforms, _rectangles = brief(lib.fastio_draw_uniforms), brief(lib.fastio_draw_rectangles)


class Draws:
    """One operation's random numbers for the rows of a chunk.

    A draw is asked for by number rather than in sequence, so that what one sample needs never
    shifts what another gets.
    """

    def __init__(self, stream: tuple[int | str, ...], positions: np.ndarray) -> None:
        self._stream = stream
        self._positions = positions

    @property
    def keys(self) -> np.ndarray:
        """One uint64 per row, from which all its draws follow."""
        return hashed(stream_key(*self._stream), self._positions)

    def of_rows(self, rows: np.ndarray) -> "Draws":
        return Draws(self._stream, self._positions[rows])

    def nested(self, branch: int | str) -> str:
        """A seed for the operations that this one holds, which gives them streams of their own."""
        return "/".join(map(str, (*self._stream, branch)))

    def _draw(self, function: Any, *arguments: int) -> None:
        positions = self._positions.astype(np.uint64, order="C", copy=False)
        function(int(stream_key(*self._stream)), address(positions), len(positions), *arguments)

    def uniforms(self, first: int, count: int) -> np.ndarray:
        """Draws `first` to `first + count - 1`, as `(count, rows)` floats in [0, 1)."""
        values = np.empty((count, len(self._positions)))
        self._draw(_uniforms, first, count, address(values))
        return values

    def uniform(self, draw: int) -> np.ndarray:
        values: np.ndarray = self.uniforms(draw, 1)[0]
        return values

    def rectangles(
        self, sizes: Sizes, areas: Any, log_ratios: Any, *, first: int, erasing: bool = False
    ) -> np.ndarray:
        """Tops, lefts, heights and widths, as `fastio_rectangle_rule` describes them.

        Each is the first of ten attempts that fits its picture, or else is empty.
        """
        # With a fixed ratio, the last bit of numpy's exponential can decide how a side is rounded.
        members = *areas, *log_ratios, np.exp(log_ratios[0]), _ATTEMPTS, erasing, first
        rule = ffi.buffer(ffi.new("fastio_rectangle_rule *", members))
        boxes = np.empty((4, len(self._positions)), np.int64)
        boxes[2], boxes[3] = sizes
        self._draw(_rectangles, address(rule), address(boxes))
        return boxes
