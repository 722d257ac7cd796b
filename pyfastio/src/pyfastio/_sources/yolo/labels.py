"""Parsing YOLO's label files, which have a line for each object."""

import array
import json
import math
from typing import Any, NamedTuple

import numpy as np

from ..._storage.sidecar import Learnt
from ..._system.text_file import LineError

# Tools leave boxes reaching over the edge, but pixels and percentages go further than this.
_LOWEST, _HIGHEST = -0.5, 1.5
_LAST_CLASS = (1 << 31) - 1
_VISIBLE = 2.0
_ROWS_TO_SUSPECT = 16
_POSE_CURE = "a pose dataset needs `kpt_shape` in its YAML"


class _Row(NamedTuple):
    number: int  # Of its class.
    box: list[float]  # x1, y1, x2, y2
    polygon: list[float]
    keypoints: list[float]  # x, y and visibility of each
    scored: bool


def _check_fractions(values: list[float]) -> None:
    if values and not (min(values) >= _LOWEST and max(values) <= _HIGHEST):
        raise ValueError(
            f"it has the coordinate {max(values, key=abs):g}, but they must be fractions of the "
            "image's width and height, from 0 to 1"
        )


def _corners(values: list[float]) -> list[float]:
    _check_fractions(values)
    x, y, width, height = values
    if width < 0 or height < 0:
        raise ValueError("its box has a negative width or height")
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]


def _keypoints(values: list[float], width: int) -> list[float]:
    """As COCO has them. With no visibility, a point at or before the origin is absent."""
    points = []
    for start in range(0, len(values), width):
        x, y = values[start : start + 2]
        seen = values[start + 2] if width == 3 else _VISIBLE * (min(x, y) >= 0 and x + y > 0)
        points += [x, y, seen] if seen > 0 else [0.0, 0.0, 0.0]
    _check_fractions(points[0::3] + points[1::3])
    return points


def _has_visibilities(values: list[float]) -> bool:
    return len(values) % 3 == 1 and set(values[6::3]) <= {0, 1, 2}


def _lies_in_its_box(values: list[float], step: int) -> bool:
    """Whether the points after the first four numbers lie in the box that those would be."""
    x, y, width, height = values[:4]
    points = zip(values[4::step], values[5::step], strict=True)
    return all(abs(a - x) <= width and abs(b - y) <= height for a, b in points if a > 0 or b > 0)


class LabelParser:
    """Coordinates stay fractions, as the images' sizes are not known yet."""

    name, version = "yolo", 1

    def __init__(
        self, classes: int | None, pose: tuple[int, int] | None, polygons: bool, keypoints: bool
    ) -> None:
        """`pose` is the YAML's `kpt_shape`. The last two say what to keep besides the boxes."""
        self._classes, self._pose = classes, pose
        self._keeps_polygons, self._keeps_keypoints = polygons, keypoints
        self.options: dict[str, Any] = {
            "classes": classes,
            "pose": pose,
            "kept": [polygons, keypoints],
        }
        self._numbers, self._polygon_bounds = array.array("q"), array.array("q", [0])
        self._boxes, self._polygons, self._keypoints = (array.array("d") for _ in range(3))
        self._first_scored: int | None = None
        # Poses all have one length. These stay true while every row could be one.
        self._length: int | None = None
        self._like_pose = {3: pose is None, 2: pose is None}

    def _class_number(self, value: float) -> int:
        last = _LAST_CLASS if self._classes is None else self._classes - 1
        if not (value.is_integer() and 0 <= value <= last):
            known = f"one of the dataset's {self._classes} class(es), numbered from 0"
            expected = "a whole number from 0" if self._classes is None else known
            raise ValueError(f"its class is {value:g}, but must be {expected}")
        return int(value)

    def _row(self, words: list[str]) -> _Row:
        try:
            first, *values = map(float, words)
            if not math.isfinite(sum(values)):
                raise ValueError
        except ValueError:
            raise ValueError(
                f"expected numbers with spaces between them, not {' '.join(words)!r:.80}"
            ) from None
        number, count = self._class_number(first), len(values)
        if self._pose and (count != 4 or self._keeps_keypoints):
            points, width = self._pose
            if count not in (whole := 4 + points * width, whole + 1):
                raise ValueError(f"it has {count + 1} numbers, but `kpt_shape` needs {whole + 1}")
            keypoints = _keypoints(values[4:whole], width) if self._keeps_keypoints else []
            return _Row(number, _corners(values[:4]), [], keypoints, count > whole)
        if count in (4, 5):
            return _Row(number, _corners(values[:4]), [], [], count == 5)
        if count > 5 and _has_visibilities(values) and (count % 2 or 2 in values[6::3]):
            raise ValueError(f"it has a box and {(count - 4) // 3} keypoint(s); {_POSE_CURE}")
        if count < 4 or count % 2:
            raise ValueError(
                f"it has {count + 1} numbers, but a class is followed by four for a box, or by "
                f"pairs for a polygon{f'; {_POSE_CURE}' if count > 4 else ''}"
            )
        _check_fractions(values)
        xs, ys = values[0::2], values[1::2]
        return _Row(number, [min(xs), min(ys), max(xs), max(ys)], values, [], False)

    def _watch_for_poses(self, polygon: list[float]) -> None:
        self._length = self._length or len(polygon)
        alike = 0 < len(polygon) == self._length
        self._like_pose[3] &= alike and _has_visibilities(polygon) and _lies_in_its_box(polygon, 3)
        # Oriented boxes have eight numbers.
        self._like_pose[2] &= alike and len(polygon) > 8 and _lies_in_its_box(polygon, 2)

    def add(self, place: int, data: bytes) -> int:
        rows = []
        lines = data.decode(json.detect_encoding(data), "replace").splitlines()
        for line, words in enumerate(map(str.split, lines), 1):
            try:
                if words and not words[0].startswith("#"):
                    rows.append(self._row(words))
            except ValueError as error:
                raise LineError(line, str(error)) from None
        for row in rows:
            self._numbers.append(row.number)
            self._boxes.fromlist(row.box)
            self._keypoints.fromlist(row.keypoints)
            if self._keeps_polygons:
                self._polygons.fromlist(row.polygon)
                self._polygon_bounds.append(len(self._polygons))
            if row.scored and self._first_scored is None:
                self._first_scored = place
            if self._like_pose[3] or self._like_pose[2]:
                self._watch_for_poses(row.polygon)
        return len(rows)

    def finish(self, files: int) -> Learnt:
        objects = len(self._numbers)
        arrays = {
            "numbers": np.asarray(self._numbers, np.int64),
            "boxes": np.asarray(self._boxes).reshape(objects, 4),
            "polygons": np.asarray(self._polygons),
            "polygon_bounds": np.asarray(self._polygon_bounds, np.int64),
            "keypoints": np.asarray(self._keypoints),
        }
        posed = self._like_pose[3] or (self._like_pose[2] and objects >= _ROWS_TO_SUSPECT)
        return Learnt(arrays, {"scored": self._first_scored, "like_poses": posed and objects > 0})
