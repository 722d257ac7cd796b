"""The changes that torchvision's policies pick from, and their amounts."""

from typing import Any, NamedTuple

import numpy as np

from pyfastio._ops import Sizes

from .._geometry.warping import about, linear_map, middle
from .._kernels import adjustments as adjust
from .rounds import Round

_WARPS = "ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate"
_COLOURS = {
    "Brightness": adjust.BRIGHTNESS,
    "Color": adjust.SATURATION,
    "Contrast": adjust.CONTRAST,
    "Sharpness": adjust.SHARPNESS,
    "Posterize": adjust.POSTERIZE,
    "Solarize": adjust.SOLARIZE,
    "AutoContrast": adjust.AUTOCONTRAST,
    "Equalize": adjust.EQUALIZE,
}
# A pick is an index into these. Their order settles what a seed gives.
NAMES = ("Identity", *_WARPS, *_COLOURS)
_CODES = np.array([_COLOURS.get(name, adjust.NONE) for name in NAMES])
IDENTITY, _ROTATE = NAMES.index("Identity"), NAMES.index("Rotate")
TOP_LEVEL = 9  # In AutoAugment and AugMix.


class Limits(NamedTuple):
    """The amount of each change at the greatest magnitude."""

    shear: float
    shift: np.ndarray  # (x, y), in pixels
    degrees: float
    factor: float
    bits_lost: int
    bits: int = 8  # What posterising keeps at the least magnitude.


def usual_limits(sizes: Sizes) -> Limits:
    return Limits(0.3, 2 * middle(sizes) * (150 / 331), 30, 0.9, 4)


def round_of(
    sizes: Sizes, picks: np.ndarray, coins: np.ndarray, strength: Any, limits: Limits
) -> Round:
    """Each row's change. The uniforms in `coins` settle its direction."""
    signed = np.where(coins < 0.5, -strength, strength)
    shear_x, shear_y, shift_x, shift_y, turn = signed * (picks == np.arange(1, 6)[:, None])
    slants = np.arctan(shear_x * limits.shear), np.arctan(shear_y * limits.shear)
    linear = linear_map(np.radians(-turn * limits.degrees), 1, *slants)
    shift = np.trunc((np.array([shift_x, shift_y]).T * limits.shift).astype(np.float32))
    # Shears keep the top left corner in place.
    warp = about(middle(sizes) * (picks == _ROTATE)[:, None], linear, shift, sizes)
    codes = _CODES[picks]
    values = np.where(codes == adjust.SOLARIZE, 1 - strength, 1 + signed * limits.factor)
    bits = np.rint(limits.bits - strength * limits.bits_lost)
    warp = warp._replace(moving=(picks > IDENTITY) & (picks <= _ROTATE))
    return Round(warp, codes, np.where(codes == adjust.POSTERIZE, bits, values))
