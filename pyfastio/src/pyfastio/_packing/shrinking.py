"""The one lossy option of `pack`: limiting the longer side of images."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base.errors import UsageError
from .._data.columns import resolve
from .._data.fields import Boxes, Field, Image, Keypoints, Mask
from .._data.moves import Resize
from .._media.codec import EncodedFile
from .._media.image.column import Images
from .._media.kinds import codec_of


def check_shrinkable(fields: Mapping[str, Field]) -> None:
    for name, field in fields.items():
        if isinstance(field, Mask | Boxes | Keypoints):
            raise UsageError(f"max_side would leave {name!r} out of step with its image")
        if isinstance(field, Image) and field.dtype != "uint8":
            raise UsageError(f"max_side needs uint8 images, but {name!r} holds {field.dtype}")


def shrink(field: Field, value: Any, max_side: int) -> Any:
    """A JPEG stays one, other files become PNG, and what already fits is untouched."""
    if not isinstance(field, Image):
        return value
    image = codec_of(field).column([value])
    assert isinstance(image, Images)
    longer = int(max(image.sizes)[0])
    if longer <= max_side:
        return value
    height, width = (np.maximum((n * max_side + longer // 2) // longer, 1) for n in image.sizes)
    resized = image.moved(Resize(height, width, "bilinear"))
    assert resized is not None
    pixels = resolve(resized)[0]
    if not isinstance(value, EncodedFile):
        return pixels
    from .._media.image import pillow_arrays

    jpeg = value.data.startswith(b"\xff\xd8") and field.channels != 4
    return EncodedFile(pillow_arrays.encode(pixels, jpeg=jpeg))
