"""Random changes of colour."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import Chunk, ChunkOp, Draws
from pyfastio.fields import Field, Image

from .._kernels import adjustments as adjust
from .._shared.settings import On, as_list, between, either_side, number, probability
from .._shared.sheets import Drawing, draw


class Adjustments(NamedTuple):
    steps: np.ndarray  # For each row, float64 pairs of a code and a value, in order.
    chosen: np.ndarray | None = None  # The rows that get them, if not all.


def white_level(name: str, field: Field) -> int:
    """The value of white in an image. Raises UsageError if its colours cannot be adjusted."""
    assert isinstance(field, Image)
    if not field._has_colours:
        raise UsageError(
            f"{name!r} has {field.channels} bands, but colours are adjusted in 1, 3 or 4 channels; "
            "choose other fields with on="
        )
    if field.dtype not in ("uint8", "uint16") or field.layout == "CHW":
        raise UsageError(
            f"{name!r} is {field.dtype} {field.layout}, but colours are adjusted in uint8 or "
            "uint16 HWC images; put this before Normalize and Convert"
        )
    return int(np.iinfo(field.dtype).max)


def recolour(chunk: Chunk, name: str, adjustments: Adjustments) -> None:
    from .._kernels.colour import recolour as kernel

    draw(chunk, name, Drawing(kernel, adjustments.steps, chosen=adjustments.chosen))


class _ColourOp(ChunkOp):
    _kinds = (Image,)

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        for name in names:
            white_level(name, fields[name])
        return fields

    def _only_chains(self, fields: Mapping[str, Field], names: Sequence[str]) -> bool:
        return True

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: Adjustments) -> None:
        for name in names:
            recolour(chunk, name, parameters)


def _sometimes(code: int, value: float, p: float, draws: Draws) -> Adjustments:
    chosen = draws.uniform(0) < p
    return Adjustments(np.array([[code, value]], np.float64).repeat(len(chosen), axis=0), chosen)


def _jitter_range(name: str, value: Any) -> tuple[float, float] | None:
    if value is None:
        return None
    centre, least, most = (0.0, -0.5, 0.5) if name == "hue" else (1.0, 0.0, np.inf)
    low, high = either_side(name, value, centre)
    if name != "hue" and len(as_list(value)) == 1:
        low = max(low, 0.0)
    if low < least or high > most:
        raise UsageError(f"{name} must stay between {least} and {most}, not {value!r}")
    return None if low == high == centre else (low, high)


class ColorJitter(_ColourOp):
    """Change brightness, contrast, saturation and hue by random amounts, in a random order.

    Each argument is a range `(low, high)`, one number for that far either side of no change, or
    `None` to leave that change out. It takes uint8 or uint16 images, so it goes before `Normalize`
    and `Convert`. Alpha is left alone.

    Args:
        brightness: The factor for every value. It is at least 0, and 1 changes nothing.
        contrast: The factor for each value's distance from the image's mean grey.
        saturation: The factor for each value's distance from its pixel's grey.
        hue: The turn of the hue, as a share of a full circle, from -0.5 to 0.5.
        on: The field or fields to change. By default every image.

    Example:
        pipeline = [T.RandomResizedCrop(224), T.ColorJitter(0.4, 0.4, 0.4, 0.1)]
    """

    _CODES = {
        "brightness": adjust.BRIGHTNESS,
        "contrast": adjust.CONTRAST,
        "saturation": adjust.SATURATION,
        "hue": adjust.HUE,
    }

    def __init__(
        self,
        brightness: float | Sequence[float] | None = None,
        contrast: float | Sequence[float] | None = None,
        saturation: float | Sequence[float] | None = None,
        hue: float | Sequence[float] | None = None,
        *,
        on: On = None,
    ) -> None:
        super().__init__(on=on)
        self.brightness = _jitter_range("brightness", brightness)
        self.contrast = _jitter_range("contrast", contrast)
        self.saturation = _jitter_range("saturation", saturation)
        self.hue = _jitter_range("hue", hue)

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        ranges = [_jitter_range(name, getattr(self, name)) for name in self._CODES]
        self._codes = np.where(
            [bool(ends) for ends in ranges], [*self._CODES.values()], adjust.NONE
        )
        self._ends = np.array([ends or (0, 0) for ends in ranges]).T
        return super()._declare(fields, names)

    def _plan(self, chunk: Chunk, names: Sequence[str], draws: Draws) -> Adjustments:
        uniform = draws.uniforms(0, 8).T
        order = uniform[:, 4:].argsort(axis=1)
        steps = np.empty((len(order), 4, 2))
        steps[..., 0], steps[..., 1] = self._codes, between(uniform[:, :4], self._ends)
        return Adjustments(steps[np.arange(len(order))[:, None], order])


class RandomGrayscale(_ColourOp):
    """With probability `p`, turn an image grey, keeping its number of channels.

    It takes uint8 or uint16 images, so it goes before `Normalize` and `Convert`. Alpha is left
    alone.

    Args:
        p: The probability that a sample is changed.
        on: The field or fields to change. By default every image.

    Example:
        pipeline = [T.RandomResizedCrop(224), T.RandomGrayscale(0.2)]
    """

    def __init__(self, p: float = 0.1, *, on: On = None) -> None:
        super().__init__(on=on)
        self.p = probability(p)

    def _plan(self, chunk: Chunk, names: Sequence[str], draws: Draws) -> Adjustments:
        return _sometimes(adjust.GREY, 0, self.p, draws)


class RandomSolarize(_ColourOp):
    """With probability `p`, invert every value from `threshold` up.

    It takes uint8 or uint16 images, so it goes before `Normalize` and `Convert`. Alpha is left
    alone.

    Args:
        threshold: The lowest value to invert. It is a level, such as 128, and not a share.
        p: The probability that a sample is changed.
        on: The field or fields to change. By default every image.

    Example:
        pipeline = [T.RandomResizedCrop(224), T.RandomSolarize(128, p=0.2)]
    """

    def __init__(self, threshold: float, p: float = 0.5, *, on: On = None) -> None:
        super().__init__(on=on)
        self.threshold = number("threshold", threshold)
        self.p = probability(p)

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        for name in names:
            white = white_level(name, fields[name])
            if not 0 <= self.threshold <= white or 0 < self.threshold < 1:
                raise UsageError(
                    f"threshold={self.threshold} must be a level of {name!r}, from 0 to {white}"
                )
        return fields

    def _plan(self, chunk: Chunk, names: Sequence[str], draws: Draws) -> Adjustments:
        return _sometimes(adjust.SOLARIZE, self.threshold, self.p, draws)
