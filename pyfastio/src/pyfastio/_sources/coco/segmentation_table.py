"""A file's segmentations in a few arrays. As Python floats, COCO's would take gigabytes."""

import array
import itertools
import json
import math
from typing import Any, NamedTuple

import numpy as np

from ..._data.strings import Strings
from .document import Table
from .segmentation import FARTHEST_VERTEX

_BLOCK = 1 << 16


class Segmentations(NamedTuple):
    """Well-formed polygons are held as numbers, and anything else as JSON.

    That way an error message can quote a malformed segmentation as the file has it.
    """

    coordinates: np.ndarray  # Those of all the polygons. Integers are hundredths of a pixel.
    coordinate_bounds: np.ndarray  # Where each polygon starts among them, and the last ends.
    polygon_bounds: np.ndarray  # The same for each segmentation among the polygons.
    others: Strings  # Each segmentation's JSON, or nothing if it is polygons.
    places: np.ndarray  # Which segmentation each object has, or -1.
    titles: Strings  # What an error message calls each object.

    def of(self, annotation: int) -> Any:
        """An object's segmentation as lists and dicts, or None if it has none."""
        if (place := int(self.places[annotation])) < 0:
            return None
        if text := self.others.at(place):
            return json.loads(text)
        first, last = self.polygon_bounds[place : place + 2]
        scale = 1 if self.coordinates.dtype.kind == "f" else 100
        pairs = itertools.pairwise(self.coordinate_bounds[first : last + 1].tolist())
        return [(self.coordinates[start:end] / scale).tolist() for start, end in pairs]


class Collector:
    """Takes the segmentations one at a time, while the file is being parsed."""

    def __init__(self) -> None:
        self._coordinates = array.array("d")
        self._coordinate_bounds = array.array("q", [0])
        self._polygon_bounds = array.array("q", [0])
        self._others: list[bytes] = []

    def add(self, segmentation: Any) -> int:
        """Keep one that is not empty, and return its place."""
        well_formed = _are_polygons(segmentation)
        for polygon in segmentation if well_formed else ():
            self._coordinates.fromlist(polygon)
            self._coordinate_bounds.append(len(self._coordinates))
        self._polygon_bounds.append(len(self._coordinate_bounds) - 1)
        self._others.append(b"" if well_formed else json.dumps(segmentation).encode())
        return len(self._others) - 1

    def finish(self, annotated: Table) -> Segmentations:
        """`annotated` has the results of `add` in place of its segmentations."""
        return Segmentations(
            _narrowed(np.frombuffer(self._coordinates, np.float64)),
            np.array(self._coordinate_bounds, np.int64),
            np.array(self._polygon_bounds, np.int64),
            Strings.of(self._others),
            np.array([record.get("segmentation", -1) for record in annotated.records], np.int64),
            Strings.of(annotated.describe(place).encode() for place in range(len(annotated))),
        )


def _are_polygons(segmentation: Any) -> bool:
    try:
        # No coordinate exceeds the hypotenuse of them all, which takes one fast call.
        return all(
            type(each) is list and len(each) % 2 == 0 and math.hypot(*each) < FARTHEST_VERTEX
            for each in segmentation
        )
    except (TypeError, OverflowError):
        return False


def _narrowed(coordinates: np.ndarray) -> np.ndarray:
    """Hundredths of a pixel, if that loses nothing. COCO's own then take a quarter of the room."""
    small = coordinates.min(initial=0) >= 0 and coordinates.max(initial=0) <= 655.35
    hundredths: np.ndarray = np.empty(len(coordinates), np.uint16 if small else np.int32)
    for start in range(0, len(coordinates), _BLOCK):
        block = slice(start, start + _BLOCK)
        hundredths[block] = (coordinates[block] * 100).round()
        if (hundredths[block] / 100 != coordinates[block]).any():
            return coordinates
    return hundredths
