"""Whether a dtype can hold the value that is to fill an array."""

import math
import warnings
from typing import Any

import numpy as np

from .arguments import carrier_dtype


def _holds(dtype: np.dtype[Any], value: Any) -> bool:
    if dtype.kind == "b":
        return value in (0, 1)
    if dtype.kind in "iu":
        return bool(np.iinfo(dtype).min <= value <= np.iinfo(dtype).max and value % 1 == 0)
    with np.errstate(over="ignore"):  # Rounding is what floats are for, but not overflow.
        return not math.isfinite(abs(value)) or bool(np.isfinite(np.array(value).astype(dtype)))


def warn_unless_held(argument: str, value: Any, dtype: str, whose: str) -> None:
    """`dtype` is a name, and `whose` says what has it."""
    value = value.item() if hasattr(value, "item") else value
    if not _holds(carrier_dtype(dtype), value):
        warnings.warn(
            f"{argument}={value!r} does not fit the {dtype} of {whose}, so another value is used; "
            "give one that fits, or convert to a wider dtype first",
            stacklevel=3,
        )
