"""RandAugment and TrivialAugmentWide: random picks from one list of fourteen changes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import Chunk, Draws, Sizes, integer
from pyfastio.fields import Field, Image

from .._geometry.warping import Warp, WarpingOp, about, linear_map, middle
from .._kernels import adjustments as adjust
from .._shared.linking import by_row
from .._shared.settings import On
from .jitter import Adjustments, recolour, white_level

# A pick is an index into this. The first six: nothing, shear x and y, shift x and y, rotate.
_PICKS = np.array(
    [adjust.NONE] * 6
    + [adjust.BRIGHTNESS, adjust.SATURATION, adjust.CONTRAST, adjust.SHARPNESS]
    + [adjust.POSTERIZE, adjust.SOLARIZE, adjust.AUTOCONTRAST, adjust.EQUALIZE]
)
_ROTATE = 5


class _Limits(NamedTuple):
    """The amount of each change at the greatest magnitude."""

    shear: float
    shift: np.ndarray  # (x, y), in pixels
    degrees: float
    factor: float
    bits_lost: int


class _Round(NamedTuple):
    warp: Warp
    codes: np.ndarray
    values: np.ndarray  # a solarizing threshold is a share of white


def _round(sizes: Sizes, uniform: np.ndarray, strength: Any, limits: _Limits) -> _Round:
    pick = (uniform[0] * len(_PICKS)).astype(np.int64)
    signed = np.where(uniform[1] < 0.5, -strength, strength)
    shear_x, shear_y, shift_x, shift_y, turn = signed * (pick == np.arange(1, 6)[:, None])
    slants = np.arctan(shear_x * limits.shear), np.arctan(shear_y * limits.shear)
    linear = linear_map(np.radians(-turn * limits.degrees), 1, *slants)
    shift = np.trunc((np.array([shift_x, shift_y]).T * limits.shift).astype(np.float32))
    # Shears keep the top left corner in place.
    warp = about(middle(sizes) * (pick == _ROTATE)[:, None], linear, shift, sizes)
    codes = _PICKS[pick]
    values = np.where(codes == adjust.SOLARIZE, 1 - strength, 1 + signed * limits.factor)
    bits = np.rint(8 - strength * limits.bits_lost)
    warp = warp._replace(moving=(pick > 0) & (pick <= _ROTATE))
    return _Round(warp, codes, np.where(codes == adjust.POSTERIZE, bits, values))


class _Policy(WarpingOp):
    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        images = [name for name in names if isinstance(fields[name], Image)]
        self._white = {name: white_level(name, fields[name]) for name in images}
        return super()._declare(fields, names)

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: Any) -> None:
        ((_, _, rounds),) = parameters
        for warp, codes, values in rounds:
            self._warp(chunk, names, warp)
            for name, white in self._white.items():
                levels = np.where(codes == adjust.SOLARIZE, values * white, values)
                steps = by_row(np.float64, codes, levels)
                recolour(chunk, name, Adjustments(steps, codes != adjust.NONE))


class RandAugment(_Policy):
    """Make `num_ops` random changes in turn, each at the same magnitude.

    Each is picked evenly from: nothing, a shear or a shift along either axis, rotation, brightness,
    saturation, contrast, sharpness, posterising, solarising, autocontrast and equalising. A 16-bit
    image is equalised in 256 levels.

    It takes uint8 or uint16 images, so it goes before `Normalize` and `Convert`. Alpha is left
    alone.

    Args:
        num_ops: The number of changes to each sample.
        magnitude: Their strength, from 0 to `num_magnitude_bins - 1`.
        num_magnitude_bins: The number of steps from no change to the strongest, counting both.
        interpolation: `"nearest"` or `"bilinear"`, or torchvision's or Pillow's constant for one.
            Masks always use nearest.
        fill: The value of new pixels in images: a number or one per channel, on the image's current
            scale. Masks get 0. A dict sets it by field name or kind, as in `{"mask": 255}` or
            `{fio.fields.Mask: 255, "others": 128}`. `None` is 0, without blending it into the
            picture's rim.
        on: The field or fields to move. By default every image, mask, boxes and keypoints field.

    Example:
        pipeline = [T.RandomResizedCrop(224), T.RandAugment(num_ops=2, magnitude=9)]
    """

    def __init__(
        self,
        num_ops: int = 2,
        magnitude: int = 9,
        num_magnitude_bins: int = 31,
        interpolation: Any = "nearest",
        fill: Any = None,
        *,
        on: On = None,
    ) -> None:
        self.num_ops = integer("num_ops", num_ops, 0)
        self.magnitude = magnitude
        self.num_magnitude_bins = integer("num_magnitude_bins", num_magnitude_bins, 2)
        self._strength()
        super().__init__(interpolation, fill, on)

    def _strength(self) -> float:
        if integer("magnitude", self.magnitude, 0) >= self.num_magnitude_bins:
            raise UsageError(
                f"magnitude={self.magnitude} must be below "
                f"num_magnitude_bins={self.num_magnitude_bins}"
            )
        return self.magnitude / (self.num_magnitude_bins - 1)

    def _moves(self, sizes: Sizes, draws: Draws) -> Sequence[Any]:
        limits = _Limits(0.3, 2 * middle(sizes) * (150 / 331), 30, 0.9, 4)
        uniforms = draws.uniforms(0, 2 * self.num_ops).reshape(-1, 2, len(sizes.height))
        return [_round(sizes, uniform, self._strength(), limits) for uniform in uniforms]


class TrivialAugmentWide(_Policy):
    """Make one random change, at a random magnitude.

    The changes are those of `RandAugment`, with wider ranges. It takes uint8 or uint16 images, so
    it goes before `Normalize` and `Convert`. Alpha is left alone.

    Args:
        num_magnitude_bins: The number of steps from no change to the strongest, counting both.
        interpolation: `"nearest"` or `"bilinear"`, or torchvision's or Pillow's constant for one.
            Masks always use nearest.
        fill: The value of new pixels in images: a number or one per channel, on the image's current
            scale. Masks get 0. A dict sets it by field name or kind, as in `{"mask": 255}` or
            `{fio.fields.Mask: 255, "others": 128}`. `None` is 0, without blending it into the
            picture's rim.
        on: The field or fields to move. By default every image, mask, boxes and keypoints field.

    Example:
        pipeline = [T.RandomResizedCrop(224), T.TrivialAugmentWide(interpolation="bilinear")]
    """

    def __init__(
        self,
        num_magnitude_bins: int = 31,
        interpolation: Any = "nearest",
        fill: Any = None,
        *,
        on: On = None,
    ) -> None:
        self.num_magnitude_bins = integer("num_magnitude_bins", num_magnitude_bins, 2)
        super().__init__(interpolation, fill, on)

    def _moves(self, sizes: Sizes, draws: Draws) -> Sequence[Any]:
        uniform, bins = draws.uniforms(0, 3), self.num_magnitude_bins
        strength = np.floor(uniform[2] * bins) / (bins - 1)
        return [_round(sizes, uniform, strength, _Limits(0.99, np.full(2, 32), 135, 0.99, 6))]
