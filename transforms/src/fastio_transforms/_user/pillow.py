"""Images on their way to a transform that wants Pillow's, and back. Imported on first use."""

from typing import Any

import numpy as np
import PIL.Image

from pyfastio import UsageError
from pyfastio.fields import Image

# The numbers of channels that Pillow has a mode for, by dtype.
_CHANNELS = {"uint8": (1, 3, 4), "uint16": (1,), "int32": (1,), "float32": (1,)}


def check_pillow_holds(name: str, field: Image) -> None:
    if field.channels not in _CHANNELS.get(field.dtype, ()):
        raise UsageError(
            f"{name!r} has {field.channels} channel(s) of {field.dtype}, which Pillow cannot hold: "
            "it takes 1, 3 or 4 of uint8, or one of uint16, int32 or float32. Put this step before "
            "any Normalize or Convert, or leave out pillow=True"
        )


def as_pillow(pixels: np.ndarray, field: Image) -> PIL.Image.Image:
    pixels = pixels if field.layout == "HWC" else np.moveaxis(pixels, 0, 2)
    picture = PIL.Image.fromarray(pixels[:, :, 0] if field.channels == 1 else pixels)
    # In some modes it shares the array's memory, and cannot be changed in place.
    return picture.copy() if picture.readonly else picture


def from_pillow(result: Any) -> Any:
    """Keep the dtype of a picture that is deeper than 8 bits, and a grey array an image."""
    if isinstance(result, PIL.Image.Image) and result.mode.startswith(("I", "F")):
        result = np.asarray(result)
    return result[:, :, None] if isinstance(result, np.ndarray) and result.ndim == 2 else result
