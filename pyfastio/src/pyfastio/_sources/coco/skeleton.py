"""Keypoints: their values, and which are each other's mirror images."""

import re
from collections.abc import Sequence

import numpy as np

from .document import AnnotationError, Table, numbers

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_OPPOSITE = {"left": "right", "right": "left", "l": "r", "r": "l"}


def _flip_order(names: Sequence[str]) -> list[int]:
    """Pairs names such as left_eye and right_eye, LEye and REye, or "paw l" and "paw r"."""
    words = [tuple(word.lower() for word in _WORD.findall(str(name))) for name in names]
    order = list(range(len(names)))
    for place, own in enumerate(words):
        mirrored = tuple(_OPPOSITE.get(word, word) for word in own)
        if words.count(own) == words.count(mirrored) == 1:
            order[place] = words.index(mirrored)
    return order


def flip_order(categories: Table, points: int) -> list[int]:
    """The place of each keypoint's mirror image. All the categories must agree on it."""
    merged: list[int] = []
    for place, names in enumerate(categories.column("keypoints", list, [])):
        order = _flip_order(names)
        if order[: len(merged)] != merged[: len(order)]:
            raise AnnotationError(
                f"{categories.describe(place)} pairs its left and right keypoints unlike an "
                "earlier category; pass flip_order="
            )
        merged = max(merged, order, key=len)
    return merged + list(range(len(merged), points))


def read_keypoints(annotations: Table, categories: Table, category_of: np.ndarray) -> np.ndarray:
    """An array of `(annotations, points, 3)`, with zeros for the points that an object lacks."""
    values = annotations.column("keypoints", lambda each: np.array(numbers(each), "f4"), [])
    given = np.array([each.size for each in values], np.int64)
    named = np.array([len(names) for names in categories.column("keypoints", list, [])], np.int64)
    expected = 3 * named[category_of]
    valid = (given % 3 == 0) & ((given == expected) | (given == 0) | (expected == 0))
    cause = "expected x, y and visibility for each keypoint of its category"
    annotations.require(valid, "keypoints", cause)
    points = max(given.max(initial=0) // 3, named.max(initial=0))
    if not points:
        raise AnnotationError("it has no keypoints; COCO's are in person_keypoints_*.json")
    table = np.zeros((len(values), 3 * points), np.float32)
    for row, each in zip(table, values, strict=True):
        row[: each.size] = each
    annotations.require(np.isfinite(table).all(axis=1), "keypoints", "expected finite numbers")
    return table.reshape(len(values), points, 3)
