"""AutoAugment: a random line of a policy that was found by search."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pyfastio._ops import Draws, Sizes, choice

from .._shared.defaults import NEAREST, DefaultStr
from .._shared.settings import On
from . import timm_changes
from .learnt_policies import TIMM_POLICIES, TORCHVISION_POLICIES, Step, choices_of
from .rounds import Policy
from .timm_changes import Noise
from .timm_configs import auto_config
from .torchvision_changes import IDENTITY, NAMES, TOP_LEVEL, round_of, usual_limits

_IMAGENET = DefaultStr("imagenet")


def _torchvision_row(step: Step) -> tuple[int, float, int]:
    if step.name == "Invert":  # Solarising at full strength inverts every level.
        return NAMES.index("Solarize"), step.chance, TOP_LEVEL
    return NAMES.index(step.name), step.chance, step.level


def _timm_row(step: Step) -> tuple[int, float, int]:
    return timm_changes.picks_of([step.name])[0], step.chance, step.level


def _table(
    choices: list[list[Step]], row_of: Callable[[Step], tuple[int, float, int]]
) -> np.ndarray:
    """Picks, chances and levels, each as `(rounds, choices)`."""
    return np.array([[row_of(step) for step in steps] for steps in choices]).T


class AutoAugment(Policy):
    """Pick one of a policy's pairs of changes, and make each with its own probability and strength.

    It takes uint8 or uint16 images, so it goes before `Normalize` and `Convert`. Alpha is left
    alone. With `config` it is timm's AutoAugment, which takes only uint8.

    Args:
        policy: The data set for which the policy was found: `"imagenet"`, `"cifar10"` or `"svhn"`,
            or torchvision's constant for one.
        interpolation: `"nearest"`, `"bilinear"` or `"bicubic"`, or torchvision's or Pillow's
            constant for one. Masks always use nearest.
        fill: The value of new pixels in images: a number or one per channel, on the image's current
            scale. Masks get 0. A dict sets it by field name or kind, as in `{"mask": 255}` or
            `{fio.fields.Mask: 255, "others": 128}`. `None` is 0, without blending it into the
            picture's rim.
        config: timm's string, in place of `policy`: `"original"`, `"originalr"`, `"v0"`, `"v0r"` or
            `"3a"`, and then any noise for the levels, as in `"original-mstd0.5"`. As in timm,
            `fill` is then 128 by default, and `interpolation` is `"random"`: bilinear or bicubic,
            picked for each warp.
        on: The field or fields to move. By default every image, mask, boxes and keypoints field.

    Example:
        pipeline = [T.RandomResizedCrop(224), T.AutoAugment("imagenet")]
        as_timm = T.AutoAugment(config="original-mstd0.5", interpolation="bicubic")
    """

    policy: Any
    config: Any = None
    _REPLACED = ("policy",)

    def __init__(
        self,
        policy: Any = _IMAGENET,
        interpolation: Any = NEAREST,
        fill: Any = None,
        *,
        config: str | None = None,
        on: On = None,
    ) -> None:
        if config is None and isinstance(policy, str) and policy.split("-")[0] in TIMM_POLICIES:
            config, policy = policy, _IMAGENET
        policy = getattr(policy, "value", policy)
        super().__init__(interpolation, fill, on, config, policy)

    def _from_config(self, config: str) -> tuple[np.ndarray, Noise]:
        name, noise = auto_config(config, [*TIMM_POLICIES])
        return _table(choices_of(*TIMM_POLICIES[name]), _timm_row), noise

    def _from_arguments(self) -> tuple[np.ndarray, None]:
        name = getattr(self.policy, "value", self.policy)
        name = choice(
            "policy", name.lower() if isinstance(name, str) else name, TORCHVISION_POLICIES
        )
        return _table(choices_of(name), _torchvision_row), None

    def _moves(self, sizes: Sizes, draws: Draws) -> Sequence[Any]:
        table, noise = self._settings
        lines = (draws.uniform(0) * table.shape[-1]).astype(np.int64)
        picks, chances, levels = table[..., lines]
        picks = picks.astype(np.int64)
        if self._follows_timm:
            plan = timm_changes.Plan(picks, chances, levels, noise)
            return timm_changes.rounds_of(plan, sizes, draws, 1, self._filter_name)
        made, coins = draws.uniforms(1, 2 * len(picks)).reshape(2, *picks.shape)
        steps = zip(
            np.where(made < chances, picks, IDENTITY), coins, levels / TOP_LEVEL, strict=True
        )
        return [round_of(sizes, *step, usual_limits(sizes)) for step in steps]
