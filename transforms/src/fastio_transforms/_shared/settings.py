"""Checks for the arguments that operations share."""

import math
from collections.abc import Iterable
from typing import Any

from pyfastio import UsageError
from pyfastio._ops import integer

On = str | Iterable[str] | None

# Recipes ask for a few rounds, copies or rectangles, and each costs a pass over the picture.
MOST_REPEATS = 32
# Pillow's numbers, which torchvision accepts too.
_PILLOW_FILTERS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}


def as_list(value: Any) -> list[Any]:
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def height_and_width(size: Any) -> tuple[int, int]:
    sides = [integer("size", side, 1) for side in as_list(size)]
    if len(sides) not in (1, 2):
        raise UsageError(f"size must be a number or (height, width), not {size!r}")
    return sides[0], sides[-1]


def repeats(name: str, value: Any, minimum: int | None = 1) -> int:
    if (count := integer(name, value, minimum)) > MOST_REPEATS:
        raise UsageError(f"{name} must be at most {MOST_REPEATS}, not {count}")
    return count


def numbers(name: str, value: Any) -> tuple[float, ...]:
    items = as_list(value)
    if not items or not all(hasattr(item, "__float__") and math.isfinite(item) for item in items):
        raise UsageError(f"{name} must hold finite numbers, not {value!r}")
    return tuple(map(float, items))


def interval(name: str, value: Any) -> tuple[float, float]:
    ends = numbers(name, value)
    if len(ends) != 2 or ends[0] > ends[1]:
        raise UsageError(f"{name} must be (low, high), not {value!r}")
    return ends[0], ends[1]


def fixed_or_interval(name: str, value: Any) -> tuple[float, float]:
    """`(low, high)`, or one number for both."""
    ends = numbers(name, value)
    return interval(name, ends * 2 if len(ends) == 1 else value)


def probability(value: Any, name: str = "p") -> float:
    items = numbers(name, value)
    if len(items) != 1 or not 0 <= items[0] <= 1:
        raise UsageError(f"{name} must be between 0 and 1, not {value!r}")
    return items[0]


def filter_name(interpolation: Any, antialias: Any = True, *, random: bool = False) -> str:
    """A name, a torchvision InterpolationMode or a Pillow constant, as libfastio's filter.

    With `random`, it may also be timm's `"random"`, which `resize_to` settles for each sample.
    """
    value = getattr(interpolation, "value", interpolation)
    value = (
        _PILLOW_FILTERS.get(value, value) if isinstance(value, int) and value is not True else value
    )
    name = str(value).lower().removesuffix("-exact")
    if name not in _PILLOW_FILTERS.values() and not (random and name == "random"):
        last = "'nearest' or 'random'" if random else "or 'nearest'"
        raise UsageError(
            f"interpolation must be 'bilinear', 'bicubic', 'lanczos', {last}, not {interpolation!r}"
        )
    if not antialias and name != "nearest":
        raise UsageError("resizing is always antialiased, as in Pillow; leave out `antialias`")
    return name


def either_side(name: str, value: Any, centre: float = 0.0) -> tuple[float, float]:
    """`(low, high)`, or one number for that far on both sides of `centre`."""
    ends = numbers(name, value)
    if len(ends) != 1:
        return interval(name, ends)
    if ends[0] < 0:
        raise UsageError(f"{name} must be (low, high), or one number from 0 up, not {value!r}")
    return centre - ends[0], centre + ends[0]


def between(uniform: Any, ends: Any) -> Any:
    """Draws from 0 to 1, spread from `ends[0]` to `ends[1]`."""
    return ends[0] + uniform * (ends[1] - ends[0])


def number(name: str, value: Any) -> float:
    if len(items := numbers(name, value)) != 1:
        raise UsageError(f"{name} must be one number, not {value!r}")
    return items[0]


def name_of(function: object) -> str:
    """How messages name a function or a callable object."""
    return getattr(function, "__qualname__", type(function).__name__).rpartition("<locals>.")[2]
