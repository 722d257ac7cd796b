"""The names and kinds of a Python dataset's fields, where nobody has declared them."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from .._base.errors import BlameField
from .._data.fields import Array, Boxes, Field, Image, Int, Json, Keypoints, Mask
from . import tv_tensors
from .arrays import as_array
from .inner_dicts import POLYGONS, entries, has_no_objects, is_inner_dict
from .lookalikes import NAME_OF_EACH_BOX
from .tv_tensors import is_target, is_tv, is_upright_boxes
from .values import infer_field

_TUPLE_NAMES: dict[type[Field], str] = {Image: "image", Int: "label", Array: "data"}
_MOST_EXAMPLES = 4  # that have boxes

_Values = Mapping[str, Any]


def _outer_values(sample: Any) -> _Values:
    if hasattr(sample, "_asdict"):
        sample = sample._asdict()
    if isinstance(sample, Mapping):
        return sample
    values: dict[str, Any] = {}
    for place, value in enumerate(sample if isinstance(sample, tuple | list) else (sample,)):
        name = _TUPLE_NAMES.get(type(infer_field(value)))
        values[name if name and name not in values else f"field{place}"] = value
    return values


def _holds_targets(value: Any) -> bool:
    return is_inner_dict(value) and any(map(is_target, value.values()))


def _named_values(sample: Any) -> _Values:
    """A dict that holds one of torchvision's targets gives a field for each of its entries."""
    outer, values = _outer_values(sample), dict[str, Any]()
    for name, value in outer.items():
        if _holds_targets(value):
            # torchvision takes some keys from a set, so their order differs from run to run.
            values.update(sorted(entries(name, value, {*outer, *values}).items()))
        else:
            values[name] = value
    return values


def _count(value: Any) -> int | None:
    """How many entries a value has along its first axis."""
    listed = isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0
    return len(value) if listed else None


def _examples(boxes: str, first: _Values, later: Iterator[_Values]) -> list[_Values]:
    """Samples with boxes, until two differ in their number: that shows what follows them."""
    examples = [first] if as_array(first[boxes]).size else []
    if examples and list(map(_count, first.values())).count(len(first[boxes])) == 1:
        return examples
    for values in later:
        if values.keys() >= first.keys() and is_target(values[boxes]) and values[boxes].numel():
            examples.append(values)
            if len(examples) == _MOST_EXAMPLES or len(values[boxes]) != len(examples[0][boxes]):
                break
    return examples or [first]


def _follows(name: str, boxes: str, examples: list[_Values]) -> bool:
    value, counts = examples[0][name], {len(each[boxes]) for each in examples}
    if is_tv(value, "BoundingBoxes", "Image", "Video") or (is_target(value) and value.ndim != 3):
        return False
    if any(_count(each[name]) != len(each[boxes]) for each in examples):
        return False
    # A Mask that was made from a file has an axis of length 1 too.
    typed = is_target(value) and (counts != {1} or is_tv(value, "KeyPoints"))
    return len(counts) > 1 or typed or bool(NAME_OF_EACH_BOX.search(name.lower()))


def _kind(name: str, value: Any, per: str | None) -> Field:
    if is_upright_boxes(value):
        return Boxes()
    if is_tv(value, "KeyPoints"):
        return Keypoints(shape=(*[None] * (value.ndim - 1), 2), per=per)
    if is_tv(value, "Mask"):
        lone = value.ndim == 3 and len(value) == 1 and not name.endswith("masks")
        if per or lone or value.ndim == 2:
            return Mask(dtype=as_array(value).dtype, per=per)
    if per and name == POLYGONS and isinstance(value, list):
        return Json()
    kind = infer_field(value, name)
    if per is None or not isinstance(kind, Array):
        return kind
    return Int(per=per) if kind == Array("int64", (None,)) else dataclasses.replace(kind, per=per)


def plain_fields(sample: Any) -> dict[str, Field]:
    """The fields that a sample would have if torchvision's targets were plain tensors."""
    return {name: infer_field(value, str(name)) for name, value in _outer_values(sample).items()}


def infer_fields(sample: Any, later_samples: Iterator[Any]) -> dict[str, Field]:
    """`later_samples` are read only where torchvision's targets leave a question open."""
    first, later = _named_values(sample), map(_named_values, later_samples)
    if tv_tensors.in_use() and any(has_no_objects(value) and value for value in first.values()):
        first = next((each for each in later if any(map(is_target, each.values()))), first)
    values, following = dict(first), dict[str, str]()
    for boxes in (name for name, value in first.items() if is_upright_boxes(value)):
        examples = _examples(boxes, first, later)
        for name in first:
            if name not in following and _follows(str(name), boxes, examples):
                following[name], values[name] = boxes, examples[0][name]
    fields = {}
    for name, value in values.items():
        with BlameField(name):
            fields[name] = _kind(str(name), value, following.get(name))
    return fields
