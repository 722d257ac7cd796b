"""torchvision's transforms as operations."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pyfastio import UsageError
from pyfastio._ops import NewRng, Numeric, UserStep
from pyfastio.fields import Boxes, Field, Image, Keypoints, Mask

from .._shared.settings import On, name_of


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
        return names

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
