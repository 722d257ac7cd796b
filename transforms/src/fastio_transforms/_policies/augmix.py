"""AugMix: a blend of an image with several changed copies of it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import Chunk, Draws, Sizes, choice, flat, integer, scratch, shapes_of, starts_of
from pyfastio.fields import Field, Image

from .._geometry.warping import middle
from .._shared.defaults import BILINEAR, DefaultFloat, DefaultInt
from .._shared.linking import by_row
from .._shared.settings import On, number, repeats
from .._shared.sheets import Drawing, draw
from .._shared.variates import dirichlet
from . import timm_changes
from .rounds import Policy, Round
from .timm_configs import MixConfig, augmix_config
from .torchvision_changes import IDENTITY, NAMES, TOP_LEVEL, Limits, round_of

_ENHANCEMENTS = "Brightness", "Color", "Contrast", "Sharpness"
_ALL_PICKS = np.arange(IDENTITY + 1, len(NAMES))
_FEWER_PICKS = np.array([pick for pick in _ALL_PICKS if NAMES[pick] not in _ENHANCEMENTS])
_DEEPEST_DRAWN = 3
_TIMM_LONGEST_SHIFT = 0.3
# The weights take as many draws as they need, so theirs lie far beyond the others.
_WEIGHT_DRAWS, _SHARE_DRAWS = 1 << 40, 1 << 41


class _Mixture(NamedTuple):
    copies: list[Sequence[Round]]
    weights: np.ndarray  # (copies, rows), which sum to 1 in each row
    share: np.ndarray  # of all the copies together


def _stepwise_shares(weights: np.ndarray) -> np.ndarray:
    """The shares at which to blend in copies one by one, so that they end with these weights."""
    left = 1 - (weights[::-1].cumsum(axis=0)[::-1] - weights)
    return np.asarray(weights / np.maximum(left, np.maximum(weights, np.finfo(float).tiny)))


class AugMix(Policy):
    """Blend each image with copies of it that have each been through a chain of random changes.

    The changes are those of `RandAugment`. It takes uint8 or uint16 images, so it goes before
    `Normalize` and `Convert`. With `config` it is timm's AugMix, which takes only uint8. The copies
    move in different ways, so masks, boxes and keypoints cannot follow.

    Args:
        severity: From 1 to 10. Each change draws its strength from that many of the ten levels.
        mixture_width: The number of copies, up to 32.
        chain_depth: The number of changes to each copy, up to 32. Below 1, each draws it from
            1 to 3.
        alpha: The parameter of the Dirichlet distribution of the copies' weights, and of the Beta
            distribution of their share together.
        all_ops: Whether the changes include brightness, saturation, contrast and sharpness.
        interpolation: `"nearest"`, `"bilinear"` or `"bicubic"`, or torchvision's or Pillow's
            constant for one.
        fill: The value of new pixels: a number or one per channel, on the image's current scale, or
            a dict of those by field name. `None` is 0, without blending it into the picture's rim.
        config: timm's string, such as `"augmix-m5-w4-d2"`, in place of the first five arguments.
            Its parts are `m`, `w`, `d`, `a`, `b` and `mstd`. As in timm, `fill` is then 128 by
            default, and `interpolation` is `"random"`: bilinear or bicubic, picked for each warp.
        on: The field or fields to change. By default every image.

    Example:
        pipeline = [T.RandomResizedCrop(224), T.AugMix(severity=3)]
        as_timm = T.AugMix(config="augmix-m5-w4-d2")
    """

    severity: int
    mixture_width: int
    chain_depth: int
    alpha: float
    config: Any = None
    _REPLACED = ("severity", "mixture_width", "chain_depth", "alpha")

    def __init__(
        self,
        severity: int | str = DefaultInt(3),
        mixture_width: int = DefaultInt(3),
        chain_depth: int = DefaultInt(-1),
        alpha: float = DefaultFloat(1.0),
        all_ops: bool = True,
        interpolation: Any = BILINEAR,
        fill: Any = None,
        *,
        config: str | None = None,
        on: On = None,
    ) -> None:
        if isinstance(severity, str) and config is None:
            config, severity = severity, DefaultInt(3)
        replaced = severity, mixture_width, chain_depth, alpha
        self.all_ops = all_ops
        super().__init__(interpolation, fill, on, config, *replaced)

    def _from_config(self, config: str) -> MixConfig:
        if not self.all_ops:
            raise UsageError(f"config={config!r} always has all the changes; leave out all_ops")
        return augmix_config(config)

    def _from_arguments(self) -> MixConfig:
        if not 1 <= (severity := integer("severity", self.severity)) <= TOP_LEVEL + 1:
            raise UsageError(f"severity must be from 1 to {TOP_LEVEL + 1}, not {severity}")
        if (alpha := number("alpha", self.alpha)) <= 0:
            raise UsageError(f"alpha must be positive, not {alpha}")
        picks = _ALL_PICKS if choice("all_ops", self.all_ops, (True, False)) else _FEWER_PICKS
        width = repeats("mixture_width", self.mixture_width)
        depth = repeats("chain_depth", self.chain_depth, None)
        return MixConfig(picks, severity, width, depth, alpha)

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        for name in names:
            if not isinstance(fields[name], Image):
                raise UsageError(
                    f"it blends copies that move in different ways, which {name!r} cannot follow; "
                    "use RandAugment, or name the images with on= to leave it where it is"
                )
        return super()._declare(fields, names)

    def _only_chains(self, fields: Mapping[str, Field], names: Sequence[str]) -> bool:
        return False

    def _moves(self, sizes: Sizes, draws: Draws) -> Sequence[Any]:
        choices, _, width, depth, alpha, *_ = self._settings
        longest = depth if depth > 0 else _DEEPEST_DRAWN
        count = width * longest
        depths, uniforms = np.split(draws.uniforms(0, width + count), [width])
        picks = choices[(uniforms * len(choices)).astype(np.int64)]
        if depth < 1:
            unused = np.arange(longest)[:, None] > depths[:, None] * longest
            idle = timm_changes.IDENTITY if self._follows_timm else IDENTITY
            picks[unused.reshape(picks.shape)] = idle
        rounds = self._rounds(picks, sizes, draws, width + count)
        copies = [rounds[start : start + longest] for start in range(0, count, longest)]
        weights = dirichlet(alpha, width, draws, _WEIGHT_DRAWS)
        return [_Mixture(copies, weights, dirichlet(alpha, 2, draws, _SHARE_DRAWS)[0])]

    def _rounds(self, picks: np.ndarray, sizes: Sizes, draws: Draws, first: int) -> Sequence[Round]:
        level = self._settings.level
        if self._follows_timm:
            plan = timm_changes.Plan(picks, 1, level, self._settings.noise, _TIMM_LONGEST_SHIFT)
            return timm_changes.rounds_of(plan, sizes, draws, first, self._filter_name)
        coins, levels = draws.uniforms(first, 2 * len(picks)).reshape(2, *picks.shape)
        steps = zip(picks, coins, np.floor(levels * level) / TOP_LEVEL, strict=True)
        limits = Limits(0.3, 2 * middle(sizes) / 3, 30, 0.9, bits_lost=4, bits=4)
        return [round_of(sizes, *step, limits) for step in steps]

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: Any) -> None:
        ((_, _, (mixture,)),) = parameters
        for name in names:
            original = chunk.arrays(name)
            count, size = len(mixture.copies), len(flat(original))
            copies = scratch(count * size, original.dtype).reshape(count, size)
            for copy, rounds in zip(copies, mixture.copies, strict=True):
                self._change(chunk, [name], rounds)
                chunk.chain(name).write(copy)
                chunk.columns[name] = original
            self._blend(chunk, name, copies, mixture)

    def _blend(self, chunk: Chunk, name: str, copies: np.ndarray, mixture: _Mixture) -> None:
        from .._kernels.mixtures import mix_copies

        _, weights, share = mixture
        lengths = shapes_of(chunk.arrays(name)).prod(axis=1)
        starts = starts_of(lengths)
        # The libraries round down at different points of the blend.
        if not self._follows_timm:
            blends = [(copies, (1, 1 - share, *(weights * share)))]
        elif self._settings.stepwise:
            shares = _stepwise_shares(weights * share)
            blends = [(copy, (own, 0, 1)) for copy, own in zip(copies, shares, strict=True)]
        else:
            blends = [(copies, (share, 0, *weights))]
        for values, settings in blends:
            table = by_row(np.float64, starts, *settings)
            draw(chunk, name, Drawing(mix_copies, table, values.reshape(-1)))
