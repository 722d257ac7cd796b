"""Checking the table from colours to classes that a mask may have."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from .._base import arguments
from .._base.errors import UsageError

Colour = int | tuple[int, ...]  # A grey level, or red, green, blue and perhaps alpha.
MOST_GREY = 65535
_HEX = re.compile(r"#(?:[0-9a-fA-F]{2}){3,4}")
_EXAMPLE = "{(128, 0, 0): 1, (0, 0, 0): 0}"


def as_rgba(colour: Colour) -> tuple[int, ...]:
    return (*((colour,) * 3 if isinstance(colour, int) else colour), 255)[:4]


def _is_several(value: Any) -> bool:
    return isinstance(value, Iterable) and getattr(value, "ndim", 1) > 0


def _colour(given: Any) -> Colour:
    if isinstance(given, str):
        if _HEX.fullmatch(given):
            return tuple(bytes.fromhex(given[1:]))
    elif _is_several(given):
        parts = tuple(arguments.integer("each part of a colour", part) for part in given)
        if len(parts) in (3, 4) and all(0 <= part <= 255 for part in parts):
            return parts
    elif 0 <= (grey := arguments.integer("a grey level in colors", given)) <= MOST_GREY:
        return grey
    raise UsageError(
        f"{given!r:.60} is no colour: give 3 or 4 numbers from 0 to 255, '#rrggbb' or a grey level"
    )


def checked_class(name: str, given: Any) -> int:
    if abs(number := arguments.integer(name, given)) >= 2**63:
        raise UsageError(f"{name} must fit in an int64, which {number} does not")
    return number


def _pairs(table: Any) -> list[Any]:
    if isinstance(table, Mapping):
        return list(table.items())
    if not _is_several(table) or isinstance(table, str | bytes | set | frozenset):
        raise UsageError(f"colors must map colours to classes, as in {_EXAMPLE}, not {table!r:.80}")
    items = list(table)
    if all(isinstance(item, tuple | list) and len(item) == 2 for item in items):
        return items
    return [(colour, place) for place, colour in enumerate(items)]


def checked_colours(table: Any) -> tuple[tuple[Colour, int], ...]:
    """Sorted pairs of a colour and its class, from those, a mapping or a list of colours."""
    pairs = _pairs(table)
    if not pairs:
        raise UsageError(f"colors is empty; give a table such as {_EXAMPLE}")
    found: dict[tuple[int, ...], tuple[Colour, int]] = {}
    for given, number in pairs:
        colour = _colour(given)
        number = checked_class(f"the class of the colour {colour}", number)
        if (other := found.setdefault(as_rgba(colour), (colour, number))[1]) != number:
            raise UsageError(f"colors gives {colour} two classes, {other} and {number}")
    return tuple(found[key] for key in sorted(found))
