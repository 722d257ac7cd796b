"""The words under a sample's picture, and on its boxes."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._data.fields import INDEX, NAME, Array, Field, Int, Text
from .._sources.source import Source

_MOST_CLASSES = 3
_LEAST_PROBABILITY = 0.005  # Anything less would be written as 0.00.
_LINE_LENGTH, _TEXT_LINES = 42, 2


def _holds_label(name: str, field: Field) -> bool:
    """Whether it has a number or, as after MixUp, a probability for each class."""
    if isinstance(field, Array) and field.per is None and len(field.shape or ()) <= 1:
        return "label" in name.lower()
    return field == Int() and name != "image_id"  # Its number is not a class.


def _preferring(names: list[str], *usual: str | None) -> str | None:
    return next((name for name in usual if name in names), next(iter(names), None))


class Captions:
    def __init__(self, fields: Mapping[str, Field], source: Source) -> None:
        self._fields, self._source = fields, source
        stated = source._label_field
        labels = [
            name
            for name, field in fields.items()
            if _holds_label(name, field) or (name == stated and isinstance(field, Array))
        ]
        texts = [name for name, field in fields.items() if isinstance(field, Text)]
        self._label = _preferring(labels, stated, "label")
        self._text = _preferring(texts, "label", "caption", "text")

    def _box_labels(self, boxes: str) -> str | None:
        names = [name for name, field in self._fields.items() if field == Int(per=boxes)]
        usual = (name for name in names if name.endswith("labels"))
        return _preferring(names, self._source._label_field, "labels", *usual)

    def needs(self) -> list[str]:
        """The fields that it reads."""
        names = [self._label, self._text, *map(self._box_labels, self._fields)]
        return [name for name in names if name]

    def _class_name(self, field: str, number: Any) -> str:
        classes = self._source._other_classes.get(field) or self._source.classes or []
        return classes[number] if isinstance(number, int) and 0 <= number < len(classes) else ""

    def _of_label(self, field: str, label: np.ndarray) -> list[str]:
        if not label.ndim:
            name = self._class_name(field, label.item())
            return [f"{label}: {name}" if name else str(label)]
        if label.dtype.kind in "iu" and label.max(initial=0) > 1:  # These are no probabilities.
            return [" ".join(map(str, label[:_LINE_LENGTH].tolist()))]
        # Label smoothing gives every class a little, so the least is never worth naming.
        least = max(label.min(), _LEAST_PROBABILITY) if len(label) > 2 else _LEAST_PROBABILITY
        likeliest = np.argsort(-label.astype(np.float64), kind="stable")[:_MOST_CLASSES].tolist()
        return [
            f"{label[number]:.2f} {self._class_name(field, number) or f'class {number}'}"
            for place, number in enumerate(likeliest)
            if label[number] > least or (not place and label[number] > 0)
        ]

    def under(self, sample: Mapping[str, Any]) -> list[str]:
        lines = self._of_label(self._label, sample[self._label]) if self._label else []
        if self._text:
            text = sample[self._text][: 2 * _LINE_LENGTH * _TEXT_LINES]
            lines += textwrap.wrap(text, _LINE_LENGTH, max_lines=_TEXT_LINES, placeholder="...")
        index, name = str(sample[INDEX]), sample[NAME].rpartition("/")[2]
        return [*lines, f"#{index} {'' if name == index else name}"]

    def on_boxes(self, boxes: str, sample: Mapping[str, Any]) -> list[str]:
        if not (field := self._box_labels(boxes)):
            return []
        return [self._class_name(field, number) or str(number) for number in sample[field].tolist()]
