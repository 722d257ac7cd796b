"""Covering rectangles of an image."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import (
    Chunk,
    ChunkOp,
    DeviceChunk,
    Draws,
    Sizes,
    choice,
    hashed,
    integer,
    starts_of,
)
from pyfastio.fields import Field, Image

from .._on_device.covering import covered
from .._shared.fills import fill_table
from .._shared.linking import by_row
from .._shared.settings import On, interval, numbers, probability, repeats
from .._shared.sheets import Drawing, draw

_MODES = ("const", "rand", "pixel")
_LEVELS = 1 << 16


@functools.cache
def _normal_levels() -> np.ndarray:
    """Evenly spaced quantiles. Picking among them is several times as fast as the polar method."""
    from statistics import NormalDist

    shares = (np.arange(_LEVELS // 2) + 0.5) / _LEVELS
    lower = np.array(list(map(NormalDist().inv_cdf, shares.tolist())), np.float32)
    return np.concatenate([lower, -lower[::-1]])


def _noise(draws: Draws, counts: np.ndarray, picked: bool) -> np.ndarray:
    from .._kernels.noise import normal_noise, picked_noise

    # Hashed again, so that the noise repeats none of the numbers that placed it.
    keys, values = (
        hashed(draws.keys, np.zeros(1, np.uint64)),
        np.empty(counts.sum() + 3, np.float32),
    )
    if picked:
        picked_noise(keys, counts, _normal_levels(), values)
    else:
        normal_noise(keys, counts, values)
    return values[:-3]


class _Layer(NamedTuple):
    """One rectangle for each row, and the draws that its noise follows from."""

    rectangles: np.ndarray  # Top, left, height and width. An empty one covers nothing.
    draws: Draws

    @property
    def areas(self) -> np.ndarray:
        return np.asarray(self.rectangles[:, 2] * self.rectangles[:, 3])


class _Covering(ChunkOp):
    _kinds = (Image,)
    _fills: Mapping[str, np.ndarray]
    _noisy = False

    def _layers(self, chunk: Chunk, sizes: Sizes, draws: Draws) -> Iterator[_Layer]:
        raise NotImplementedError

    def _patches(self, layer: _Layer, fills: np.ndarray) -> np.ndarray:
        """The values inside all the rectangles, back to back, or none if they get the fill."""
        return np.empty(0, fills.dtype)

    def _plan(self, chunk: Chunk, names: Sequence[str], draws: Draws) -> Any:
        return [(n, layer) for n in names for layer in self._layers(chunk, chunk.sizes(n), draws)]

    def _only_chains(self, fields: Mapping[str, Field], names: Sequence[str]) -> bool:
        return not self._noisy

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: Any) -> None:
        from .._kernels.copying import paint, paste

        for name, layer in parameters:
            fills, areas = self._fills[name], layer.areas
            if self._noisy:
                boxes = by_row(np.int64, *layer.rectangles.T, starts_of(areas) * fills.nbytes)
                drawing = Drawing(paste, boxes, self._patches(layer, fills))
            else:
                drawing = Drawing(paint, layer.rectangles, fills)
            draw(chunk, name, drawing._replace(chosen=areas > 0))

    def _check_device(self, fields: Mapping[str, Field], names: Sequence[str]) -> None:
        """A device takes every image that the host does."""

    def _apply_on_device(self, chunk: DeviceChunk, names: Sequence[str], parameters: Any) -> None:
        for name, layer in parameters:
            patches = self._patches(layer, fills := self._fills[name])
            chunk.columns[name] = covered(chunk.sheets(name), layer.rectangles, fills, patches)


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
        mode: timm's ways of covering it. `"const"` uses `value`. `"rand"` draws one standard normal
            value for each channel, and `"pixel"` one for each channel of each pixel. That is like
            `value="random"`, and faster. Both need a float image.
        max_count: As in timm, a sample gets from 1 to this many rectangles, and `scale` is divided
            by their number. It is at most 32.
        on: The field or fields to change. By default every image.

    Example:
        pipeline = [T.CenterCrop(224), T.Normalize(0.45, 0.225), T.RandomErasing(value="random")]
    """

    mode, max_count = "const", 1  # Released pickles lack them.

    def __init__(
        self,
        p: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: float | Sequence[float] | str = 0.0,
        inplace: bool = False,
        *,
        mode: str = "const",
        max_count: int = 1,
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
        self.value, self.mode, self.max_count = value, mode, max_count
        self._check_timms_options()

    def _check_timms_options(self) -> None:
        repeats("max_count", self.max_count)
        if choice("mode", self.mode, _MODES) == "const":
            return
        if isinstance(self.value, str) or any(numbers("value", self.value)):
            raise UsageError(f"mode={self.mode!r} draws its own values; leave out `value`")

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        self._check_timms_options()
        self._noisy = isinstance(self.value, str) or self.mode != "const"
        value = 0 if self._noisy else self.value
        self._fills = {name: fill_table(value, name, fields[name], "value") for name in names}
        for name, fills in self._fills.items():
            if self._noisy and fills.dtype.kind != "f":
                setting = "value='random'" if self.mode == "const" else f"mode={self.mode!r}"
                raise UsageError(
                    f"{setting} is normal noise, which {name!r} cannot hold as {fills.dtype}; put "
                    "this after Normalize"
                )
        return fields

    def _rectangles(self, sizes: Sizes, draws: Draws, count: int) -> np.ndarray:
        scale = [share / count for share in self.scale]
        return draws.rectangles(sizes, scale, np.log(self.ratio), first=3, erasing=True).T

    def _layers(self, chunk: Chunk, sizes: Sizes, draws: Draws) -> Iterator[_Layer]:
        # A draw that is evenly spread below p also says how many rectangles there are.
        bounds = np.linspace(0, self.p, self.max_count + 1)[1:]
        counts = bounds.searchsorted(draws.uniform(2), "right") + 1
        for number in range(self.max_count):
            own = Draws((draws.nested(number),), chunk.positions) if number else draws
            rectangles = np.zeros((len(counts), 4), np.int64)
            for count in set(counts.tolist()).intersection(range(number + 1, self.max_count + 1)):
                np.copyto(
                    rectangles, self._rectangles(sizes, own, count), where=counts[:, None] == count
                )
            yield _Layer(rectangles, own)

    def _patches(self, layer: _Layer, fills: np.ndarray) -> np.ndarray:
        if not self._noisy:
            return super()._patches(layer, fills)
        areas, (planes, channels) = layer.areas, fills.shape
        if self.mode == "rand":
            colours = _noise(layer.draws, np.full_like(areas, fills.size), picked=True)
            values = colours.reshape(-1, channels).repeat(areas.repeat(planes), axis=0).ravel()
        else:
            values = _noise(layer.draws, areas * fills.size, picked=self.mode == "pixel")
        return values.astype(fills.dtype, copy=False)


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

    def _layers(self, chunk: Chunk, sizes: Sizes, draws: Draws) -> Iterator[_Layer]:
        height, width = np.minimum(sizes, integer("crop_size", self.crop_size, 0))
        down, across = draws.uniforms(0, 2)
        top, left = down * (sizes.height - height + 1), across * (sizes.width - width + 1)
        yield _Layer(by_row(np.int64, top, left, height, width), draws)
