"""torchvision's tensors that know their meaning. It is used only if the program has imported it."""

import sys
from typing import Any

_MODULE = "torchvision.tv_tensors"


def in_use() -> bool:
    return _MODULE in sys.modules


def is_tv(value: object, *types: str) -> bool:
    """Whether `value` has one of these types. An older torchvision may lack some."""
    module = sys.modules.get(_MODULE)
    return module is not None and any(isinstance(value, getattr(module, t, ())) for t in types)


def is_target(value: object) -> bool:
    return is_tv(value, "Mask", "BoundingBoxes", "KeyPoints")


def is_rotated(boxes: Any) -> bool:
    return boxes.format.name in ("XYWHR", "CXCYWHR", "XYXYXYXY")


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
