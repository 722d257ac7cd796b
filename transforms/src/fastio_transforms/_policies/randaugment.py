"""RandAugment and TrivialAugmentWide: random picks from one list of changes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import Draws, Sizes, integer

from .._shared.defaults import NEAREST, DefaultInt
from .._shared.settings import On
from . import timm_changes, torchvision_changes
from .rounds import Policy, Round
from .timm_configs import RandConfig, rand_config
from .torchvision_changes import Limits, usual_limits


def _even_round(sizes: Sizes, uniform: np.ndarray, strength: Any, limits: Limits) -> Round:
    picks = (uniform[0] * len(torchvision_changes.NAMES)).astype(np.int64)
    return torchvision_changes.round_of(sizes, picks, uniform[1], strength, limits)


def _timm_picks(config: RandConfig, uniforms: np.ndarray) -> np.ndarray:
    """The changes of each round, from a uniform for each change if they have weights."""
    if config.weights is None:
        return np.asarray(config.picks[(uniforms * len(config.picks)).astype(np.int64)])
    # The winners of this race are a weighted draw without replacement.
    times = -np.log1p(-uniforms) / config.weights[:, None]
    return np.asarray(config.picks[times.argsort(axis=0)[: config.rounds]])


class RandAugment(Policy):
    """Make `num_ops` random changes in turn, each at the same magnitude.

    Each is picked evenly from: nothing, a shear or a shift along either axis, rotation, brightness,
    saturation, contrast, sharpness, posterising, solarising, autocontrast and equalising. A 16-bit
    image is equalised in 256 levels.

    With `config` it is timm's RandAugment, which has its own changes and amounts, makes each with
    a probability, and takes only uint8.

    It takes uint8 or uint16 images, so it goes before `Normalize` and `Convert`. Alpha is left
    alone.

    Args:
        num_ops: The number of changes to each sample. A string here is taken as `config`.
        magnitude: Their strength, from 0 to `num_magnitude_bins - 1`.
        num_magnitude_bins: The number of steps from no change to the strongest, counting both.
        interpolation: `"nearest"`, `"bilinear"` or `"bicubic"`, or torchvision's or Pillow's
            constant for one. Masks always use nearest.
        fill: The value of new pixels in images: a number or one per channel, on the image's current
            scale. Masks get 0. A dict sets it by field name or kind, as in `{"mask": 255}` or
            `{fio.fields.Mask: 255, "others": 128}`. `None` is 0, without blending it into the
            picture's rim.
        config: timm's string, such as `"rand-m9-mstd0.5-inc1"`, in place of the first three
            arguments. Its parts are `m`, `n` (up to 32), `p`, `mstd`, `mmax`, `inc` and `t`. As in
            timm, `fill` is then 128 by default, and `interpolation` is `"random"`: bilinear or
            bicubic, picked for each warp.
        on: The field or fields to move. By default every image, mask, boxes and keypoints field.

    Example:
        pipeline = [T.RandomResizedCrop(224), T.RandAugment(num_ops=2, magnitude=9)]
        as_timm = T.RandAugment(config="rand-m9-mstd0.5-inc1", interpolation="bicubic")
    """

    num_ops: int
    magnitude: int
    num_magnitude_bins: int
    config: Any = None
    _REPLACED = ("num_ops", "magnitude", "num_magnitude_bins")

    def __init__(
        self,
        num_ops: int | str = DefaultInt(2),
        magnitude: int = DefaultInt(9),
        num_magnitude_bins: int = DefaultInt(31),
        interpolation: Any = NEAREST,
        fill: Any = None,
        *,
        config: str | None = None,
        on: On = None,
    ) -> None:
        if isinstance(num_ops, str) and config is None:
            config, num_ops = num_ops, DefaultInt(2)
        super().__init__(interpolation, fill, on, config, num_ops, magnitude, num_magnitude_bins)

    def _from_config(self, config: str) -> RandConfig:
        return rand_config(config)

    def _from_arguments(self) -> float:
        """The strength, from 0 to 1."""
        integer("num_ops", self.num_ops, 0)
        bins = integer("num_magnitude_bins", self.num_magnitude_bins, 2)
        if (magnitude := integer("magnitude", self.magnitude, 0)) >= bins:
            raise UsageError(f"magnitude={magnitude} must be below num_magnitude_bins={bins}")
        return magnitude / (bins - 1)

    def _moves(self, sizes: Sizes, draws: Draws) -> Sequence[Any]:
        if self._follows_timm:
            return self._timm_rounds(sizes, draws)
        limits = usual_limits(sizes)
        uniforms = draws.uniforms(0, 2 * int(self.num_ops)).reshape(-1, 2, len(sizes.height))
        return [_even_round(sizes, uniform, self._settings, limits) for uniform in uniforms]

    def _timm_rounds(self, sizes: Sizes, draws: Draws) -> Sequence[Round]:
        config: RandConfig = self._settings
        count = config.rounds if config.weights is None else len(config.picks)
        picks = _timm_picks(config, draws.uniforms(0, count))
        plan = timm_changes.Plan(picks, config.chance, config.level, config.noise)
        return timm_changes.rounds_of(plan, sizes, draws, count, self._filter_name)


class TrivialAugmentWide(Policy):
    """Make one random change, at a random magnitude.

    The changes are those of `RandAugment`, with wider ranges. It takes uint8 or uint16 images, so
    it goes before `Normalize` and `Convert`. Alpha is left alone.

    Args:
        num_magnitude_bins: The number of steps from no change to the strongest, counting both.
        interpolation: `"nearest"`, `"bilinear"` or `"bicubic"`, or torchvision's or Pillow's
            constant for one. Masks always use nearest.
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
        return [_even_round(sizes, uniform, strength, Limits(0.99, np.full(2, 32), 135, 0.99, 6))]
