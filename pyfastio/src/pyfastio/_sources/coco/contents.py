"""Checking the images, objects and categories of an annotation file, and making arrays of them."""

from typing import Any

import numpy as np

from ..._storage.sidecar import Warn
from .document import Id, Table, flag, identifier, numbers, whole_number

_FARTHEST_CORNER = 1e30  # It fits a float32.


def _file_name(value: Any) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise ValueError("expected a path")
    value.encode(errors="surrogateescape")
    return value.replace("\\", "/").removeprefix("./")


def _name_in_url(url: str) -> str:
    """A `coco_url` ends in the folder of COCO's split, and the file's name."""
    return "/".join(url.split("/")[-2:])


def _side(value: Any) -> int:
    if not 0 <= (side := whole_number(value)) < 1 << 31:
        raise ValueError("expected a number of pixels")
    return side


def _box(value: Any) -> list[float]:
    if len(box := numbers(value)) != 4:
        raise ValueError("expected x, y, width and height")
    return box


class Pictures:
    """The images, in the file's order. A side that the file does not give is 0."""

    def __init__(self, images: Table) -> None:
        ids = images.column("id", identifier)
        self.places = images.places(ids)
        numbered = all(isinstance(own, int) for own in ids)
        self.ids = np.array(ids, np.int64) if numbered else np.array(list(map(str, ids)))
        for image in images.records:  # LVIS gives only the URL.
            if not image.get("file_name") and isinstance(url := image.get("coco_url"), str):
                image["file_name"] = _name_in_url(url)
        self.names = images.column("file_name", _file_name)
        sides = [images.column(key, _side, 0) for key in ("height", "width")]
        self.sizes = np.array(sides, np.int64).T


class Objects:
    """The annotations, in the file's order. `image` and `category` are places in their lists."""

    def __init__(
        self, annotations: Table, categories: Table, pictures: Pictures, warn: Warn
    ) -> None:
        boxes = np.array(annotations.column("bbox", _box)).reshape(-1, 4)
        valid = (abs(boxes) < _FARTHEST_CORNER).all(axis=1) & (boxes[:, 2:] >= 0).all(axis=1)
        annotations.require(valid, "bbox", "expected finite x, y, width and height, sides >= 0")
        self.shorter_side = boxes[:, 2:].min(axis=1)
        boxes[:, 2:] += boxes[:, :2]
        self.boxes = boxes.astype(np.float32)
        self.crowd = np.array(annotations.column("iscrowd", flag, False), bool)

        self.category_ids = categories.column("id", identifier)
        named = zip(categories.column("name", str, ""), self.category_ids, strict=True)
        self.category_names = [name.strip() or str(own) for name, own in named]
        self.category = _places(annotations, "category_id", categories.places(self.category_ids))
        annotations.require(self.category >= 0, "category_id", "'categories' does not list it")

        self.image = _places(annotations, "image_id", pictures.places)
        if (unlisted := self.image < 0).all():
            annotations.require(~unlisted, "image_id", "'images' does not list it")
        elif unlisted.any():  # People make a subset by shortening the list of images.
            warn(
                f"leaving out {unlisted.sum()} annotation(s) of images that the file does not "
                f"list; the first is {annotations.describe(int(unlisted.argmax()))}"
            )


def _places(annotations: Table, key: str, places: dict[Id, int]) -> np.ndarray:
    return np.array([places.get(own, -1) for own in annotations.column(key, identifier)], np.int64)
