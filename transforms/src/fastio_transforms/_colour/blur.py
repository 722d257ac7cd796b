"""Blurring."""

from collections.abc import Mapping, Sequence

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import Chunk, ChunkOp, Draws, integer
from pyfastio.fields import Field, Image

from .._shared.settings import On, as_list, between, fixed_or_interval
from .._shared.sheets import BLENDABLE, Drawing, blend


def _kernel_size(value: int | Sequence[int]) -> tuple[int, int]:
    sides = [integer("kernel_size", side, 1) for side in as_list(value)]
    if len(sides) not in (1, 2) or not all(side % 2 for side in sides):
        raise UsageError(f"kernel_size must be an odd number, or two for (x, y), not {value!r}")
    return sides[0], sides[-1]


def _sigma_range(value: float | Sequence[float]) -> tuple[float, float]:
    low, high = fixed_or_interval("sigma", value)
    if low <= 0:
        raise UsageError(f"sigma must be positive, not {value!r}")
    return low, high


class GaussianBlur(ChunkOp):
    """Blur with a random `sigma`, mirroring the image at its edges.

    The cost follows the `sigma` that is drawn, so a large kernel is cheap.

    Args:
        kernel_size: The kernel's side in pixels, which must be odd: one number, or `(x, y)`.
        sigma: The standard deviation in pixels: a number, or `(low, high)` to draw from.
        on: The field or fields to change. By default every image.

    Example:
        pipeline = [T.RandomResizedCrop(224), T.RandomApply([T.GaussianBlur(23)], p=0.5)]
    """

    _kinds = (Image,)

    def __init__(
        self,
        kernel_size: int | Sequence[int],
        sigma: float | Sequence[float] = (0.1, 2.0),
        *,
        on: On = None,
    ) -> None:
        super().__init__(on=on)
        self.kernel_size, self.sigma = _kernel_size(kernel_size), _sigma_range(sigma)

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        self._sigmas = _sigma_range(self.sigma)
        self._reach = np.array([side // 2 for side in _kernel_size(self.kernel_size)], np.int64)
        return fields

    def _plan(self, chunk: Chunk, names: Sequence[str], draws: Draws) -> np.ndarray:
        return np.asarray(between(draws.uniform(0), self._sigmas))

    def _only_chains(self, fields: Mapping[str, Field], names: Sequence[str]) -> bool:
        return all(getattr(fields[name], "dtype", None) in BLENDABLE for name in names)

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: np.ndarray) -> None:
        from .._kernels.blending import blur

        for name in names:
            blend(chunk, name, Drawing(blur, parameters, self._reach, chunk.sizes(name)))
