"""torchvision's transforms as operations."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from pyfastio import UsageError
from pyfastio._ops import Motion, NewRng, Numeric, Reach, UserStep, missing_extra
from pyfastio.fields import Boxes, Field, Image, Keypoints, Mask

from .._shared.settings import On, name_of

# torchvision does not mark which of its transforms move pixels, so their names have to tell.
_REACH = {
    Reach.DROPS: "sanitize",
    Reach.SHIFTS: r"crop|flip|rot(at|90)|affine|perspective|elastic|pad|zoom|aug(ment|mix)",
    Reach.SCALES: "resize|scalejitter|shortestsize|interpolate",
}
_BLENDING = f"perspective|elastic|{_REACH[Reach.SCALES]}"


def _parts(transform: Any) -> Iterator[tuple[str, bool]]:
    """The name of each transform inside, and whether it is set to take the nearest pixel."""
    code = getattr(transform, "__code__", None)
    name = " ".join(code.co_names) if code else type(transform).__name__
    yield name.lower(), "nearest" in str(getattr(transform, "interpolation", "")).lower()
    inner = getattr(transform, "transforms", None)
    if not isinstance(inner, list | tuple):
        inner = getattr(transform, "children", list)()  # as of torch.nn.Sequential
    for each in inner:
        yield from _parts(each)


class Torchvision(UserStep):
    """Run a torchvision transform on each sample, with random draws from the loader's seed.

    uint8 images come back in the layout that they had, and others stay CHW.

    Args:
        transform: A transform of `torchvision.transforms.v2`, or another callable. It gets a lone
            image as a `(C, H, W)` tensor, and several fields as a dict of `tv_tensors`.
        on: The field or fields to pass. By default every image, mask, boxes and per-box field.
            Keypoints are refused, since torchvision would lose their visibility.

    Example:
        from torchvision.transforms import v2

        pipeline = [T.RandomResizedCrop(224), T.Torchvision(v2.RandomPerspective())]
    """

    def __init__(self, transform: Callable[[Any], Any], *, on: On = None) -> None:
        if not callable(transform) or isinstance(transform, type):
            raise UsageError(f"Torchvision takes a transform, such as v2.JPEG(50), not {transform}")
        super().__init__(on=on)
        self._wrapped = transform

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

    def _motions(self, fields: Mapping[str, Field], names: Sequence[str]) -> Sequence[Motion]:
        parts = list(_parts(self._wrapped))
        everything = " ".join(name for name, _ in parts)
        reaches = [reach for reach, words in _REACH.items() if re.search(words, everything)]
        blends = any(re.search(_BLENDING, name) and not nearest for name, nearest in parts)
        return self._moving(fields, names, max(reaches), blends) if reaches else ()

    def _call(self, values: dict[str, Any], new_rng: NewRng) -> Mapping[str, Any]:
        from . import torch as _torch

        fields = self._inputs
        tensors = _torch.as_tv_tensors(values, fields)
        with _torch.drawing_from(new_rng()):
            if len(tensors) == 1:
                results = {name: self._wrapped(tensor) for name, tensor in tensors.items()}
            else:
                results = self._wrapped(tensors)
        return {name: _torch.restored(results[name], fields[name]) for name in values}
