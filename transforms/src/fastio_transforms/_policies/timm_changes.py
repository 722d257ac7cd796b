"""The changes that timm's policies pick from, and their amounts."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from pyfastio._ops import Draws, Sizes

from .._geometry.warping import Warp, about, middle
from .._kernels import adjustments as adjust
from .._shared.settings import between
from .._shared.variates import normal
from .rounds import Round

FULL_LEVEL = 10
# Warps have codes below those of colours.
_WARPS = _SHEAR_X, _SHEAR_Y, _SHIFT_X, _SHIFT_Y, _ROTATE = range(-5, 0)


class _Change(NamedTuple):
    """Its amount is `start` at level 0, and has moved by `reach` at the full level."""

    code: int
    start: float = 0
    reach: float = 0
    least: float = -math.inf
    most: float = math.inf
    signed: bool = False  # Whether it moves either way, at random.
    whole: bool = False  # Whether it moves by whole numbers.
    drawn: bool = False  # Whether that only bounds an even draw, from `_LEAST_BLUR`.


_LEAST_BLUR = 0.1
_ENHANCEMENTS = {
    "Color": adjust.SATURATION,
    "Contrast": adjust.CONTRAST,
    "Brightness": adjust.BRIGHTNESS,
    "Sharpness": adjust.SHARPNESS,
}
_CHANGES = {
    "Identity": _Change(adjust.NONE),
    "ShearX": _Change(_SHEAR_X, 0, 0.3, signed=True),
    "ShearY": _Change(_SHEAR_Y, 0, 0.3, signed=True),
    "TranslateX": _Change(_SHIFT_X, 0, 1, signed=True),
    "TranslateY": _Change(_SHIFT_Y, 0, 1, signed=True),
    "Rotate": _Change(_ROTATE, 0, 30, signed=True),
    "AutoContrast": _Change(adjust.AUTOCONTRAST),
    "Equalize": _Change(adjust.EQUALIZE),
    "Invert": _Change(adjust.SOLARIZE),
    "Posterize": _Change(adjust.POSTERIZE, 0, 4, most=8, whole=True),
    "PosterizeIncreasing": _Change(adjust.POSTERIZE, 4, -4, least=0, whole=True),
    "PosterizeOriginal": _Change(adjust.POSTERIZE, 4, 4, most=8, whole=True),
    "Solarize": _Change(adjust.SOLARIZE, 0, 256, most=256, whole=True),
    "SolarizeIncreasing": _Change(adjust.SOLARIZE, 256, -256, least=0, whole=True),
    "SolarizeAdd": _Change(adjust.LIFT_SHADOWS, 0, 110, most=128, whole=True),
    **{name: _Change(code, 0.1, 1.8) for name, code in _ENHANCEMENTS.items()},
    **{
        f"{name}Increasing": _Change(code, 1, 0.9, least=0.1, signed=True)
        for name, code in _ENHANCEMENTS.items()
    },
    "Desaturate": _Change(adjust.SATURATION, 0.5, -0.5, least=0),
    "GaussianBlur": _Change(adjust.BLUR, _LEAST_BLUR, 1.9, most=2),
    "GaussianBlurRand": _Change(adjust.BLUR, 0, 2, most=2, drawn=True),
}
_COLUMNS = np.array([*_CHANGES.values()]).T
IDENTITY = 0


def picks_of(names: Iterable[str]) -> np.ndarray:
    return np.array([[*_CHANGES].index(name) for name in names])


class Noise(NamedTuple):
    """How each use of a change draws its level."""

    deviation: float = 0  # Infinity stands for an even draw from 0 to the level.
    highest: float = FULL_LEVEL

    def levels(self, level: Any, uniforms: np.ndarray) -> np.ndarray:
        if self.deviation == math.inf:
            level = level * uniforms[0]
        elif self.deviation:
            level = level + self.deviation * normal(uniforms)
        return np.asarray(np.minimum(np.maximum(level, 0), self.highest))


class Plan(NamedTuple):
    picks: np.ndarray  # (rounds, rows)
    chances: Any  # That a pick is made. It is one number, or is shaped as `picks`; so is `levels`.
    levels: Any
    noise: Noise
    longest_shift: float = 0.45  # At the full level, as a share of the side.


def _amounts(
    picks: np.ndarray, levels: np.ndarray, coins: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    codes, start, reach, least, most, signed, whole, drawn = _COLUMNS[:, picks]
    moved = levels / FULL_LEVEL * np.where(signed * coins >= 0.5, -reach, reach)
    amounts = np.minimum(np.maximum(start + np.where(whole, np.trunc(moved), moved), least), most)
    return codes, np.where(drawn, between(coins, (_LEAST_BLUR, amounts)), amounts)


def rounds_of(
    plan: Plan, sizes: Sizes, draws: Draws, first_draw: int, interpolation: str
) -> list[Round]:
    count, rows = plan.picks.shape
    uniforms = draws.uniforms(first_draw, 5 * count).reshape(5, count, rows)
    made, coins, filters = uniforms[:3]
    picks = np.where(made < plan.chances, plan.picks, IDENTITY)
    codes, amounts = _amounts(picks, plan.noise.levels(plan.levels, uniforms[3:]), coins)

    shear_x, shear_y, shift_x, shift_y, degrees = amounts * (
        codes == np.array(_WARPS)[:, None, None]
    )
    cos, sin = np.cos(angles := np.radians(degrees)), np.sin(angles)
    linear = np.stack([cos, sin - shear_x, -sin - shear_y, cos], axis=-1).reshape(count, rows, 2, 2)
    centres = middle(sizes)
    shifts = np.stack([shift_x, shift_y], axis=-1) * plan.longest_shift * (-2 * centres)
    # Shears keep the top left corner in place.
    warps = about(centres * (codes == _ROTATE)[..., None], linear, shifts, sizes)
    moving, colours = codes < 0, np.maximum(codes, adjust.NONE)
    cubic = filters < 0.5 if interpolation == "random" else [None] * count
    return [
        Round(Warp(linear[i], warps.shift[i], sizes, moving[i], cubic[i]), colours[i], amounts[i])
        for i in range(count)
    ]
