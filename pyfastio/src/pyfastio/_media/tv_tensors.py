"""torchvision's tensors that know their meaning. It is used only if the program has imported it."""

import sys
from typing import Any

from .._base.foreign_types import is_foreign

_MODULE = "torchvision.tv_tensors"


def in_use() -> bool:
    return _MODULE in sys.modules


def is_tv(value: object, *types: str) -> bool:
    """Whether `value` has one of these types. An older torchvision may lack some."""
    return is_foreign(value, _MODULE, "TVTensor") and any(
        is_foreign(value, _MODULE, name) for name in types
    )


def is_rotated(value: Any) -> bool:
    return is_tv(value, "BoundingBoxes") and value.format.name in ("XYWHR", "CXCYWHR", "XYXYXYXY")


def is_upright_boxes(value: object) -> bool:
    return is_tv(value, "BoundingBoxes") and not is_rotated(value)


def is_target(value: object) -> bool:
    """Whether it is one of torchvision's targets, and a kind can hold it."""
    return is_tv(value, "Mask", "KeyPoints") or is_upright_boxes(value)


def as_corners(value: Any) -> Any:
    """BoundingBoxes as a plain tensor of x1, y1, x2, y2. Any other value is returned as it is.

    A rotated box gives the upright one around it.
    """
    if not is_tv(value, "BoundingBoxes"):
        return value
    import torch

    numbers = value.detach().as_subclass(torch.Tensor)
    if not numbers.numel():
        return numbers.reshape(0, 4)
    if value.format.name == "XYXY":
        return numbers
    from torchvision.transforms.v2.functional import convert_bounding_box_format

    # With integers, torchvision would round the half of an odd width.
    numbers = numbers.to(torch.promote_types(numbers.dtype, torch.float32))
    if not is_rotated(value):
        return convert_bounding_box_format(numbers, value.format, "XYXY")
    corners = convert_bounding_box_format(numbers, value.format, "XYXYXYXY").unflatten(-1, (4, 2))
    return torch.cat([corners.amin(-2), corners.amax(-2)], -1)
