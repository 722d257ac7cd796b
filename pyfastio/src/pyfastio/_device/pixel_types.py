"""What every device can do with each dtype of pixels."""

from typing import Any

import numpy as np

from .._base.arguments import carrier_dtype
from .._base.errors import UsageError
from .._data.fields import Field, Image
from .devices import import_torch


def movable(values: Any) -> Any:
    """The same bits in a dtype that torch can index and select. `view` gives the dtype back."""
    # In torch 2.3, `is_signed` fails on just these dtypes.
    if values.element_size() == 1 or "uint" not in str(values.dtype):
        return values
    return values.view(getattr(import_torch(), f"int{8 * values.element_size()}"))


def rounded(values: Any, dtype: Any) -> Any:
    """Floats, which this may overwrite, as the nearest values of a torch dtype."""
    if not dtype.is_floating_point:
        limits = import_torch().iinfo(dtype)
        values = values.clamp_(limits.min, limits.max).add_(0.5).floor_()
    return values.to(dtype)


def check_float32_suffices(name: str, image: Field) -> None:
    """For steps that blend pixels, which the host does in float64 if their dtype needs it."""
    assert isinstance(image, Image)
    dtype = carrier_dtype(image.dtype)
    if dtype.kind == "b" or np.result_type(dtype, np.float32) != np.float32:
        raise UsageError(
            f"a device computes in float32, which does not suit the {image.dtype} of {name!r}; "
            "move T.ToDevice() after this step, or put T.Convert('float32') before it"
        )
