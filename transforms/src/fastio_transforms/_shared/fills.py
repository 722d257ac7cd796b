"""The `fill` argument: what stands where a picture has no pixels."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import carrier_dtype, warn_unless_held
from pyfastio.fields import Field, Image, Mask

from .settings import as_list, number, numbers
from .sheets import interleaved_channels


def _numbers_or_nan(argument: str, fill: Any) -> tuple[float, ...]:
    return tuple(
        math.nan if isinstance(item, float) and math.isnan(item) else number(argument, item)
        for item in as_list(fill)
    )


def fill_table(
    fill: Any, name: str, field: Field, argument: str = "fill", *, nan: bool = False
) -> np.ndarray:
    """One pixel for each plane of a sample, in the field's dtype.

    `nan` allows NaN, the mark of missing data, for an operation that never blends its fill.
    """
    assert isinstance(field, Image | Mask)
    dtype = carrier_dtype(field.dtype)
    values = (_numbers_or_nan if nan else numbers)(argument, 0 if fill is None else fill)
    channels = field.channels if isinstance(field, Image) else 1
    if len(set(values)) == 1:
        values = values[:1] * channels
    if len(values) != channels:
        raise UsageError(f"{argument}={fill!r} needs one value, or {channels}, for {name!r}")
    if dtype.kind in "iub":
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if any(value % 1 or not low <= value <= high for value in values):
            raise UsageError(f"{argument}={fill!r} does not fit {name!r}, which is {field.dtype}")
    warn_unless_held(argument, max(values, key=abs), field.dtype, repr(name))
    with np.errstate(over="ignore"):
        return np.array(values).astype(dtype).reshape(-1, interleaved_channels(field))


def fill_tables(
    fill: Any, fields: Mapping[str, Field], names: Sequence[str], *, nan: bool = False
) -> dict[str, np.ndarray]:
    """The fill of each image and mask field.

    A plain `fill` is only for images, so that a mask never gains a label by accident.
    """
    # By name, so that torchvision's Image and Mask serve as well as ours.
    by_kind = {"Image": fill}
    by_name = {}
    if isinstance(fill, Mapping):
        by_kind = {key.__name__: value for key, value in fill.items() if isinstance(key, type)}
        by_name = {key: value for key, value in fill.items() if not isinstance(key, type)}
    if unknown := [key for key in by_name if key != "others" and key not in names]:
        raise UsageError(f"fill names {unknown[0]!r}, which is not among {list(names)}")
    tables = {}
    for name in names:
        if isinstance(field := fields[name], Image | Mask):
            default = by_kind.get(type(field).__name__, by_name.get("others"))
            tables[name] = fill_table(by_name.get(name, default), name, field, nan=nan)
    return tables
