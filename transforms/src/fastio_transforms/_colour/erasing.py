"""Covering a rectangle of an image."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import Chunk, ChunkOp, DeviceChunk, Draws, Sizes, hashed, integer, starts_of
from pyfastio.fields import Field, Image

from .._on_device.covering import covered
from .._shared.fills import fill_table
from .._shared.linking import by_row
from .._shared.settings import On, interval, probability
from .._shared.sheets import Drawing, draw


def _noise(keys: np.ndarray, counts: np.ndarray, dtype: np.dtype[Any]) -> np.ndarray:
    from .._kernels.blending import normal_noise

    values = np.empty(counts.sum(), np.float32)
    # Hashed again, so that the noise repeats none of the numbers that placed it.
    normal_noise(hashed(keys, np.zeros(1, np.uint64)), counts, values)
    return values.astype(dtype, copy=False)


class _Covering(ChunkOp):
    _kinds = (Image,)
    _fills: Mapping[str, np.ndarray]
    _noisy = False

    def _rectangles(self, sizes: Sizes, draws: Draws) -> np.ndarray:
        raise NotImplementedError

    def _plan(self, chunk: Chunk, names: Sequence[str], draws: Draws) -> Any:
        return {name: self._rectangles(chunk.sizes(name), draws) for name in names}, draws

    def _only_chains(self, fields: Mapping[str, Field], names: Sequence[str]) -> bool:
        return not self._noisy

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: Any) -> None:
        rectangles, draws = parameters
        for name in names:
            self._cover(chunk, name, rectangles[name], draws)

    def _patches(self, name: str, rectangles: np.ndarray, draws: Draws) -> np.ndarray:
        """The values inside all the rectangles, back to back, or none if they get the fill."""
        fills = self._fills[name]
        if not self._noisy:
            return np.empty(0, fills.dtype)
        return _noise(draws.keys, rectangles[:, 2] * rectangles[:, 3] * fills.size, fills.dtype)

    def _cover(self, chunk: Chunk, name: str, rectangles: np.ndarray, draws: Draws) -> None:
        from .._kernels.copying import paint, paste

        fills, areas = self._fills[name], rectangles[:, 2] * rectangles[:, 3]
        if self._noisy:
            boxes = by_row(np.int64, *rectangles.T, starts_of(areas) * fills.nbytes)
            drawing = Drawing(paste, boxes, self._patches(name, rectangles, draws))
        else:
            drawing = Drawing(paint, rectangles, fills)
        draw(chunk, name, drawing._replace(chosen=areas > 0))

    def _check_device(self, fields: Mapping[str, Field], names: Sequence[str]) -> None:
        """A device takes every image that the host does."""

    def _apply_on_device(self, chunk: DeviceChunk, names: Sequence[str], parameters: Any) -> None:
        rectangles, draws = parameters
        for name in names:
            own, fills = rectangles[name], self._fills[name]
            patches = self._patches(name, own, draws)
            chunk.columns[name] = covered(chunk.sheets(name), own, fills, patches)


class RandomErasing(_Covering):
    """With probability `p`, cover a rectangle of random area and shape.

    If ten random rectangles do not fit, the image stays as it is.

    Args:
        p: The probability that a sample is changed.
        scale: The range `(low, high)` of the rectangle's area, as a share of the image's.
        ratio: The range `(low, high)` of its height divided by its width.
        value: What covers it: a number, one per channel, or `"random"` for standard normal noise,
            which needs a float image.
        inplace: Only there to match torchvision. It changes nothing.
        on: The field or fields to change. By default every image.

    Example:
        pipeline = [T.CenterCrop(224), T.Normalize(0.45, 0.225), T.RandomErasing(value="random")]
    """

    def __init__(
        self,
        p: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: float | Sequence[float] | str = 0.0,
        inplace: bool = False,
        *,
        on: On = None,
    ) -> None:
        super().__init__(on=on)
        self.p = probability(p)
        self.scale, self.ratio = interval("scale", scale), interval("ratio", ratio)
        if self.scale[0] < 0 or self.scale[1] > 1 or self.ratio[0] <= 0:
            raise UsageError(
                f"scale must be between 0 and 1 and ratio positive, not {scale} and {ratio}"
            )
        if isinstance(value, str) and value != "random":
            raise UsageError(f"value must be 'random', a number or one per channel, not {value!r}")
        self.value = value

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        self._noisy = isinstance(self.value, str)
        value = 0 if self._noisy else self.value
        self._fills = {name: fill_table(value, name, fields[name], "value") for name in names}
        for name, fills in self._fills.items():
            if self._noisy and fills.dtype.kind != "f":
                raise UsageError(
                    f"value='random' is normal noise, which {name!r} cannot hold as "
                    f"{fills.dtype}; put this after Normalize"
                )
        return fields

    def _rectangles(self, sizes: Sizes, draws: Draws) -> np.ndarray:
        boxes = draws.rectangles(sizes, self.scale, np.log(self.ratio), first=3, erasing=True)
        erased = draws.uniform(2) < self.p
        return by_row(np.int64, boxes[0], boxes[1], boxes[2] * erased, boxes[3] * erased)


class Cutout(_Covering):
    """Cover one square at a random place that lies wholly inside the image, as FFCV does.

    Args:
        crop_size: The square's side, in pixels. It is cut down if the image is smaller.
        fill: What covers it: a number or one per channel, on the image's current scale.
        on: The field or fields to change. By default every image.

    Example:
        pipeline = [T.RandomCrop(32, padding=4), T.Cutout(8, fill=(125, 123, 114))]
    """

    def __init__(self, crop_size: int, fill: float | Sequence[float] = 0, *, on: On = None) -> None:
        super().__init__(on=on)
        self.crop_size = integer("crop_size", crop_size, 0)
        self.fill = fill

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        self._fills = {name: fill_table(self.fill, name, fields[name]) for name in names}
        return fields

    def _rectangles(self, sizes: Sizes, draws: Draws) -> np.ndarray:
        height, width = np.minimum(sizes, integer("crop_size", self.crop_size, 0))
        down, across = draws.uniforms(0, 2)
        top, left = down * (sizes.height - height + 1), across * (sizes.width - width + 1)
        return by_row(np.int64, top, left, height, width)
