"""torchvision's transforms as operations."""

import re
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import (
    Levels,
    LevelsByField,
    Motion,
    NewRng,
    Numeric,
    Reach,
    UserStep,
    missing_extra,
)
from pyfastio.fields import Boxes, Field, Image, Keypoints, Mask

from .._shared.settings import On, name_of
from .global_draws import GlobalDraws

# torchvision does not mark which of its transforms move pixels, so their names have to tell.
_REACH = {
    Reach.DROPS: "sanitize",
    Reach.SHIFTS: r"crop|flip|rot(at|90)|affine|perspective|elastic|pad|zoom|aug(ment|mix)",
    Reach.SCALES: "resize|scalejitter|shortestsize|interpolate",
}
_BLENDING = f"perspective|elastic|{_REACH[Reach.SCALES]}"


def _parts(transform: Any) -> Iterator[Any]:
    """The transform, and each one inside it."""
    yield transform
    inner = getattr(transform, "transforms", None)
    if not isinstance(inner, list | tuple):
        inner = getattr(transform, "children", list)()  # as of torch.nn.Sequential
    for each in inner:
        yield from _parts(each)


def _described(part: Any) -> tuple[str, bool]:
    """Its name, and whether it is set to take the nearest pixel."""
    code = getattr(part, "__code__", None)
    name = " ".join(code.co_names) if code else type(part).__name__
    return name.lower(), "nearest" in str(getattr(part, "interpolation", "")).lower()


def _normalizes(part: Any) -> bool:
    return type(part).__name__ == "Normalize" and type(part).__module__.startswith("torchvision.")


def _may_want_pillow(error: Exception) -> bool:
    frames = traceback.walk_tb(error.__traceback__)
    modules = (frame.f_globals.get("__name__", "") for frame, _ in frames)
    inside = any(module.startswith(("PIL.", "timm.data.")) for module in modules)
    return inside or isinstance(error, TypeError | AttributeError) or "PIL" in str(error)


class Torchvision(UserStep):
    """Run a torchvision transform on each sample, with random draws from the loader's seed.

    uint8 images come back in the layout that they had, and others stay CHW.

    Args:
        transform: A transform of `torchvision.transforms.v2`, or another callable. It gets a lone
            image as a `(C, H, W)` tensor, and several fields as a dict of `tv_tensors`.
        on: The field or fields to pass. By default every image, mask, boxes and per-box field.
            Keypoints are refused, since torchvision would lose their visibility.
        pillow: Whether it gets images as Pillow's, as timm's and torchvision's older transforms
            want them. It may return those, tensors or arrays. The global generators of `random` and
            numpy then follow the seed too (docs/custom-operations.md#pillow-images).

    Example:
        from torchvision.transforms import v2

        pipeline = [T.RandomResizedCrop(224), T.Torchvision(v2.RandomPerspective())]
    """

    pillow = False

    def __init__(
        self, transform: Callable[[Any], Any], *, on: On = None, pillow: bool = False
    ) -> None:
        if not callable(transform) or isinstance(transform, type):
            raise UsageError(f"Torchvision takes a transform, such as v2.JPEG(50), not {transform}")
        super().__init__(on=on)
        self._wrapped, self.pillow = transform, bool(pillow)

    def __repr__(self) -> str:
        return f"Torchvision({name_of(self._wrapped)})"

    def _select(self, fields: Mapping[str, Field]) -> Sequence[str]:
        names = [
            name
            for name in super()._select(fields)
            if self.on
            or isinstance(fields[name], Image | Mask | Boxes | Keypoints)
            or getattr(fields[name], "per", None)
        ]
        for name in names:
            if isinstance(fields.get(name), Keypoints):
                raise UsageError(
                    f"torchvision would lose the visibility and the sides of {name!r}; if the "
                    "transform moves no pixels, name the image with on="
                )
            if not isinstance(fields.get(name), Numeric):
                raise UsageError(f"{name!r} is not an array, so torchvision cannot take it")
        if not any(isinstance(fields[name], Image | Mask) for name in names):
            raise UsageError("found no image or mask to act on")
        try:
            import torchvision  # noqa: F401
        except ImportError as error:
            raise missing_extra("T.Torchvision", "torchvision", error) from error
        return names

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        if self.pillow:
            from .pillow import check_pillow_holds

            self._global_draws = GlobalDraws()
            self._images = {n: kind for n in names if isinstance(kind := fields[n], Image)}
            if not self._images:
                raise UsageError("pillow=True is for images, and it is given none")
            for name, kind in self._images.items():
                check_pillow_holds(name, kind)
        return super()._declare(fields, names)

    def _advice(self, error: Exception) -> str:
        if self.pillow or not _may_want_pillow(error):
            return ""
        return ". It was given tensors; if it wants Pillow images, pass pillow=True"

    def _levels(self, before: LevelsByField, names: Sequence[str]) -> LevelsByField:
        after = dict(super()._levels(before, names))
        for part in filter(_normalizes, _parts(self._wrapped)):
            mean, std = (np.asarray(each, np.float64).ravel() for each in (part.mean, part.std))
            for name in names:
                if isinstance(kind := self._outputs[name], Image) and len(std) in (
                    1,
                    kind.channels,
                ):
                    gain, offset, _ = after[name]
                    after[name] = Levels(gain * std, offset + gain * mean)
        return after

    def _motions(self, fields: Mapping[str, Field], names: Sequence[str]) -> Sequence[Motion]:
        parts = list(map(_described, _parts(self._wrapped)))
        everything = " ".join(name for name, _ in parts)
        reaches = [reach for reach, words in _REACH.items() if re.search(words, everything)]
        blends = any(re.search(_BLENDING, name) and not nearest for name, nearest in parts)
        return self._moving(fields, names, max(reaches), blends) if reaches else ()

    def _transformed(self, given: dict[str, Any], new_rng: NewRng) -> dict[str, Any]:
        from . import torch as _torch

        with _torch.drawing_from(new_rng()):
            if len(given) == 1:
                results = {name: self._wrapped(value) for name, value in given.items()}
            else:
                results = self._wrapped(given)
        return {name: _torch.restored(results[name], self._inputs[name]) for name in given}

    def _through_pillow(self, values: dict[str, Any], new_rng: NewRng) -> dict[str, Any]:
        """It leaves `values` as they are, since it may have to run again."""
        from . import torch as _torch
        from .pillow import as_pillow, from_pillow

        given = {name: as_pillow(values[name], kind) for name, kind in self._images.items()}
        if len(given) < len(values):
            copies = {name: value.copy() for name, value in values.items()}
            given = _torch.as_tv_tensors(copies, self._inputs) | given
        results = self._transformed(given, new_rng)
        return results | {name: from_pillow(results[name]) for name in self._images}

    def _call(self, values: dict[str, Any], new_rng: NewRng) -> Mapping[str, Any]:
        from . import torch as _torch

        if self.pillow:
            call = partial(self._through_pillow, values, new_rng)
            return self._global_draws.run(call, new_rng())
        return self._transformed(_torch.as_tv_tensors(values, self._inputs), new_rng)
