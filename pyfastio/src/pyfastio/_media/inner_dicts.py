"""Dicts inside a sample whose entries are fields, as in torchvision's `(image, target)`.

An entry's field has its key as its name or, where that is taken, the dict's name and the key, as in
`target_id`. A dict in a tuple is named by its place, as in `field1`.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from .._data.fields import Boxes, Field, Json
from .given_files import is_file_cell

# COCO has a list of polygons for each box under this key. They make an array only by chance.
POLYGONS = "segmentation"


def is_inner_dict(value: Any) -> bool:
    return isinstance(value, Mapping) and not is_file_cell(value)


def has_no_objects(value: Any) -> bool:
    """Whether it is the target of an image without annotations, which has no "boxes" at all."""
    return isinstance(value, Mapping) and value.keys() <= {"image_id"}


def entries(name: str, inner: Mapping[Any, Any], taken: Collection[str]) -> dict[str, Any]:
    return {f"{name}_{key}" if key in taken else str(key): value for key, value in inner.items()}


def _opened(
    outer: Mapping[Any, Any], fields: Mapping[str, Field]
) -> tuple[dict[str, Any], dict[Any, Any]]:
    """The entries of the dicts that hold fields, and the sample's other values."""
    found: dict[str, Any] = {}
    rest = {}
    for name, value in outer.items():
        if name not in fields and is_inner_dict(value):
            prefixed = [key for key in value if f"{name}_{key}" in fields]
            own = entries(name, value, {*outer, *found, *prefixed})
            if not own.keys().isdisjoint(fields):
                found.update(own)
                continue
            if has_no_objects(value):  # torchvision gives its id even if that was not asked for.
                continue
        rest[name] = value
    return found, rest


def _no_objects(values: Collection[Any], fields: Mapping[str, Field]) -> dict[str, Any]:
    """Empty values for boxes and for what follows them, if the sample says that it has none."""
    if not any(map(has_no_objects, values)):
        return {}
    return {
        name: []
        for name, kind in fields.items()
        if isinstance(kind, Boxes)
        or getattr(kind, "per", None)
        or (name == POLYGONS and isinstance(kind, Json))
    }


def flat_dict(sample: Mapping[Any, Any], fields: Mapping[str, Field]) -> dict[Any, Any]:
    """The sample, with each dict that holds fields replaced by its entries."""
    found, rest = _opened(sample, fields)
    opened = [value for name, value in sample.items() if name not in rest]
    return {**_no_objects(opened, fields), **found, **rest}


def flat_tuple(sample: Sequence[Any], fields: Mapping[str, Field]) -> dict[str, Any] | None:
    """Values that have no name fill the remaining fields in order. None if the counts differ."""
    if len(sample) == len(fields):
        named = dict(zip(fields, sample, strict=True))
        # This runs for every sample, and `hasattr` costs far less than the test for a Mapping.
        dicts = [n for n, value in named.items() if hasattr(value, "keys") and is_inner_dict(value)]
        if not dicts or all(isinstance(fields[name], Json) for name in dicts):
            return named
    found, rest = _opened({f"field{place}": value for place, value in enumerate(sample)}, fields)
    for named in (found, {**_no_objects(sample, fields), **found}):
        if len(unnamed := [name for name in fields if name not in named]) == len(rest):
            return {**dict(zip(unnamed, rest.values(), strict=True)), **named}
    return None
