"""Random crops that must suit a sample's boxes."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import Chunk, Crop, Draws, Move, Sizes, choice, flat, integer, shapes_of
from pyfastio.fields import Boxes, Field

from .._geometry.base import GeometricOp
from .._shared.settings import On, interval, number, numbers

_NO_CROP = math.nan
_ROUNDS = 50


class Rule(NamedTuple):
    """What a window must meet."""

    smallest: float  # each side, as a fraction of the picture's
    largest: float
    narrowest: float  # width over height
    widest: float
    attempts: int
    rounds: int
    every_box: bool = False
    by_overlap: bool = False
    least_covered: float = -1.0  # of a box that is kept; below 0, its centre decides
    # Ratios are in pixels, only kept boxes are scored, and a sample without boxes is not cropped.
    as_torchvision: bool = False


def leading_boxes(fields: Mapping[str, Field], names: Iterable[str]) -> list[str]:
    """The fields of boxes that follow no others."""
    return [n for n in names if isinstance(field := fields[n], Boxes) and field.per is None]


def _fractions(name: str, value: Any) -> tuple[float, ...]:
    values = numbers(name, value)
    if not 0 <= min(values) <= max(values) <= 1:
        raise UsageError(f"{name} must be from 0 to 1, not {value!r}")
    return values


def _shape_limits(scale: Any, ratio: Any) -> tuple[float, float, float, float]:
    scale, ratio = interval("the scale", scale), interval("the aspect ratio", ratio)
    if not 0 < scale[0] <= scale[1] <= 1 or ratio[0] <= 0:
        raise UsageError(f"the scale must be in (0, 1] and the ratio above 0, not {scale}, {ratio}")
    return *scale, *ratio


class _BoxCrop(GeometricOp):
    _decoder_move = "crop"

    def _search(self) -> tuple[Sequence[float], Rule]:
        """The thresholds to choose among, and the rule. Checks the settings."""
        raise NotImplementedError

    def _reads(self, available: Mapping[str, Field]) -> Iterable[str]:
        return self.on or leading_boxes(available, available)[:1]

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        if not (boxes := leading_boxes(fields, names)):
            raise UsageError(f"it needs a Boxes field, but acts only on {', '.join(names)}")
        self._boxes, (options, self._rule) = boxes[0], self._search()
        self._options = np.array(options, np.float64)
        return super()._declare(fields, names)

    def _moves(self, sizes: Sizes, draws: Draws) -> Sequence[Move]:
        """Return a crop of the whole picture, which `_plan` then narrows."""
        return [Crop(np.zeros_like(sizes.height), np.zeros_like(sizes.height), *sizes)]

    def _plan(self, chunk: Chunk, names: Sequence[str], draws: Draws) -> Any:
        from .._kernels.detection import choose_crops

        ((members, sizes, moves),) = super()._plan(chunk, names, draws)
        column, crops = chunk.arrays(self._boxes), np.array(moves[0], np.int64)
        boxes, counts = flat(column).astype(np.float64).reshape(-1, 4), shapes_of(column)[:, 0]
        keep = np.empty(len(boxes), bool)
        choose_crops(boxes, counts.copy(), draws.keys, self._options, self._rule, crops, keep)
        return keep, [(members, sizes, [Crop(*crops)])]

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: Any) -> None:
        keep, groups = parameters
        if not keep.all():
            chunk.keep_boxes(self._boxes, keep)
        super()._apply(chunk, names, groups)


class RandomBoxCrop(_BoxCrop):
    """Cut out a random window that suits the boxes, as DALI's `random_bbox_crop` does.

    The defaults are SSD's settings. Each round picks a threshold or "no crop", and tries random
    windows until one meets the threshold and keeps a box. If no round succeeds, the picture stays
    whole. Boxes that are not kept are dropped, with their labels.

    Args:
        thresholds: The thresholds to pick from, each from 0 to 1.
        threshold_type: What is compared with the threshold: `"iou"` of a box and the window, or
            `"overlap"`, the part of the box that the window covers.
        all_boxes_above_threshold: Whether every box must meet the threshold, rather than one.
        scaling: The range `(low, high)` of each side, as a fraction of the picture's.
        aspect_ratio: The range `(low, high)` of the width's fraction divided by the height's.
        num_attempts: The number of windows to try in a round.
        rounds: The most rounds to make.
        allow_no_crop: Whether "no crop" is picked as often as each threshold, rather than never.
        bbox_prune_threshold: Keeps the boxes of which the window covers at least this part. `None`
            keeps those whose centre it covers.
        on: The field or fields to move. By default every image, mask, boxes and keypoints field.

    Example:
        pipeline = [T.RandomBoxCrop(), T.Resize((300, 300)), T.RandomHorizontalFlip()]
    """

    def __init__(
        self,
        *,
        thresholds: Sequence[float] = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9),
        threshold_type: str = "iou",
        all_boxes_above_threshold: bool = True,
        scaling: tuple[float, float] = (0.3, 1.0),
        aspect_ratio: tuple[float, float] = (0.5, 2.0),
        num_attempts: int = 50,
        rounds: int = _ROUNDS,
        allow_no_crop: bool = True,
        bbox_prune_threshold: float | None = None,
        on: On = None,
    ) -> None:
        super().__init__(on=on)
        self.thresholds, self.threshold_type = thresholds, threshold_type
        self.all_boxes_above_threshold = all_boxes_above_threshold
        self.scaling, self.aspect_ratio = scaling, aspect_ratio
        self.num_attempts, self.rounds = num_attempts, rounds
        self.allow_no_crop, self.bbox_prune_threshold = allow_no_crop, bbox_prune_threshold
        self._search()

    def _search(self) -> tuple[Sequence[float], Rule]:
        measure = choice("threshold_type", self.threshold_type, ("iou", "overlap"))
        rule = Rule(
            *_shape_limits(self.scaling, self.aspect_ratio),
            attempts=integer("num_attempts", self.num_attempts, 1),
            rounds=integer("rounds", self.rounds, 1),
            every_box=bool(self.all_boxes_above_threshold),
            by_overlap=measure == "overlap",
        )
        if self.bbox_prune_threshold is not None:
            covered = number("bbox_prune_threshold", self.bbox_prune_threshold)
            rule = rule._replace(least_covered=_fractions("bbox_prune_threshold", covered)[0])
        thresholds = _fractions("thresholds", self.thresholds)
        return (*thresholds, _NO_CROP) if self.allow_no_crop else thresholds, rule


class RandomIoUCrop(_BoxCrop):
    """Cut out a random window that suits the boxes, as torchvision's form of SSD's crop does.

    Each round picks a threshold, and tries random windows until one holds the centre of a box whose
    IoU with it meets the threshold. After 50 rounds, or without boxes, the picture stays whole. It
    drops the boxes whose centres lie outside, so no `SanitizeBoundingBoxes` follows it.

    Args:
        min_scale: The least length of each side, as a fraction of the picture's.
        max_scale: The greatest such length.
        min_aspect_ratio: The least width divided by height, both in pixels.
        max_aspect_ratio: The greatest such ratio.
        sampler_options: The thresholds to pick from, where 1 or more means "no crop". `None` is 0,
            0.1, 0.3, 0.5, 0.7, 0.9 and 1.
        trials: The number of windows to try in a round.
        on: The field or fields to move. By default every image, mask, boxes and keypoints field.

    Example:
        pipeline = [T.RandomIoUCrop(), T.Resize((320, 320)), T.RandomHorizontalFlip()]
    """

    def __init__(
        self,
        min_scale: float = 0.3,
        max_scale: float = 1.0,
        min_aspect_ratio: float = 0.5,
        max_aspect_ratio: float = 2.0,
        sampler_options: Sequence[float] | None = None,
        trials: int = 40,
        *,
        on: On = None,
    ) -> None:
        super().__init__(on=on)
        self.min_scale, self.max_scale = min_scale, max_scale
        self.min_aspect_ratio, self.max_aspect_ratio = min_aspect_ratio, max_aspect_ratio
        self.sampler_options, self.trials = sampler_options, trials
        self._search()

    def _search(self) -> tuple[Sequence[float], Rule]:
        ratio = self.min_aspect_ratio, self.max_aspect_ratio
        limits = _shape_limits((self.min_scale, self.max_scale), ratio)
        rule = Rule(*limits, integer("trials", self.trials, 1), _ROUNDS, as_torchvision=True)
        given = self.sampler_options
        options = numbers(
            "sampler_options", (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1) if given is None else given
        )
        return [_NO_CROP if option >= 1 else option for option in options], rule
