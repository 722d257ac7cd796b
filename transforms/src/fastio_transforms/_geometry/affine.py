"""Random rotations and affine maps."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import Draws, Sizes

from .._shared.settings import On, between, either_side, interval, numbers
from .pairs import Partner
from .warping import Warp, WarpingOp, about, linear_map, middle


def _pair(name: str, value: Any) -> tuple[float, ...] | None:
    if value is None:
        return None
    if len(pair := numbers(name, value)) != 2:
        raise UsageError(f"{name} must be (x, y), not {value!r}")
    return pair


def _shear_ranges(shear: Any) -> tuple[float, ...]:
    ends = numbers("shear", 0 if shear is None else shear)
    if len(ends) == 4:
        ends = interval("shear", ends[:2]) + interval("shear", ends[2:])
    else:
        ends = (*either_side("shear", ends), 0.0, 0.0)
    if max(map(abs, ends)) >= 90:
        raise UsageError(f"shear must stay between -90 and 90 degrees, not {shear!r}")
    return ends


class RandomAffine(WarpingOp):
    """Shear, turn clockwise and scale about `center`, then shift, all by random amounts.

    The size stays. A box becomes the upright box around its corners.

    Args:
        degrees: The range `(low, high)` of the angle, or one number for that far either way.
        translate: The longest shift `(x, y)` either way, as shares of the width and the height.
        scale: The range `(low, high)` of the factor by which the picture grows.
        shear: The range of the shear along x, in degrees between -90 and 90: `(low, high)`, or one
            number for that far either way. Four numbers are the ranges along x and along y.
        interpolation: `"nearest"`, `"bilinear"` or `"bicubic"`, or torchvision's or Pillow's
            constant for one. Masks always use nearest.
        fill: The value of new pixels in images: a number or one per channel, on the image's current
            scale. Masks get 0. A dict sets it by field name or kind, as in `{"mask": 255}` or
            `{fio.fields.Mask: 255, "others": 128}`.
        center: The point `(x, y)` that stays in place, in pixels from the top left corner. `None`
            is the middle.
        on: The field or fields to move. By default every image, mask, boxes and keypoints field.

    Example:
        pipeline = [T.CenterCrop(224), T.RandomAffine(10, translate=(0.1, 0.1), scale=(0.9, 1.1))]
    """

    def __init__(
        self,
        degrees: float | Sequence[float],
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: float | Sequence[float] | None = None,
        interpolation: Any = "nearest",
        fill: Any = 0,
        center: Sequence[float] | None = None,
        *,
        on: On = None,
    ) -> None:
        self.degrees = either_side("degrees", degrees)
        self.translate = _pair("translate", translate)
        if not all(0 <= share <= 1 for share in self.translate or ()):
            raise UsageError(f"translate must hold shares from 0 to 1, not {translate!r}")
        self.scale = None if scale is None else interval("scale", scale)
        if self.scale and self.scale[0] <= 0:
            raise UsageError(f"scale must be positive, not {scale!r}")
        self.shear = None if shear is None else _shear_ranges(shear)
        self.center = _pair("center", center)
        super().__init__(interpolation, fill, on)

    def _moves(self, sizes: Sizes, draws: Draws) -> Sequence[Any]:
        uniform, shear = draws.uniforms(0, 6), np.radians(_shear_ranges(self.shear))
        linear = linear_map(
            np.radians(between(uniform[0], either_side("degrees", self.degrees))),
            between(uniform[1], self.scale or (1, 1)),
            between(uniform[2], shear[:2]),
            between(uniform[3], shear[2:]),
        )
        reach = 2 * middle(sizes) * (self.translate or 0)
        shift = np.rint(between(uniform[4:].T, (-reach, reach)))
        centre = middle(sizes) if self.center is None else np.array(self.center)
        return [about(centre, linear, shift, sizes)]


def _expanded(linear: np.ndarray, sizes: Sizes) -> Warp:
    """A warp onto a canvas that holds the whole picture, of the size that torchvision gives."""
    centre = middle(sizes)
    reach = (abs(linear) * centre[:, None]).sum(axis=-1)
    slack = 1e-4
    extent = np.ceil(centre + reach - slack) - np.floor(centre - reach + slack)
    quarter_turn = abs(linear[:, 0]).min(axis=1, keepdims=True) < 1e-12
    width, height = np.where(quarter_turn, np.rint(2 * reach), extent).astype(np.int64).T
    after = Sizes(height, width)
    return about(centre, linear, middle(after) - centre, after)


class RandomRotation(WarpingOp):
    """Turn anticlockwise by a random angle.

    A box becomes the upright box around its corners.

    Args:
        degrees: The range `(low, high)` of the angle, or one number for that far either way.
        interpolation: `"nearest"`, `"bilinear"` or `"bicubic"`, or torchvision's or Pillow's
            constant for one. Masks always use nearest.
        expand: Whether the picture grows to hold all of the turned image. `center` then has no
            effect.
        center: The point `(x, y)` to turn about, in pixels from the top left corner. `None` is the
            middle.
        fill: The value of new pixels in images: a number or one per channel, on the image's current
            scale. Masks get 0. A dict sets it by field name or kind, as in `{"mask": 255}` or
            `{fio.fields.Mask: 255, "others": 128}`.
        on: The field or fields to move. By default every image, mask, boxes and keypoints field.

    Example:
        pipeline = [T.RandomRotation(15, "bilinear"), T.CenterCrop(224)]
    """

    _follows_scales = True

    def __init__(
        self,
        degrees: float | Sequence[float],
        interpolation: Any = "nearest",
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill: Any = 0,
        *,
        on: On = None,
    ) -> None:
        self.degrees = either_side("degrees", degrees)
        self.expand = bool(expand)
        self.center = _pair("center", center)
        super().__init__(interpolation, fill, on)

    def _moves(self, sizes: Sizes, draws: Draws) -> Sequence[Any]:
        angle = np.radians(between(draws.uniform(0), either_side("degrees", self.degrees)))
        linear = linear_map(-angle, 1, 0, 0)
        if self.expand:
            return [_expanded(linear, sizes)]
        centre = middle(sizes) if self.center is None else np.array(self.center)
        return [about(centre, linear, 0, sizes)]

    def _rescaled(self, move: Any, partner: Partner) -> Any:
        sizes = Sizes(*partner.lengths(*move.sizes))
        return move._replace(shift=move.shift * partner.scale[:, None], sizes=sizes)
