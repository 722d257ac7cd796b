"""Signs that a value which nobody declared is a mask, boxes or keypoints of its picture."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np


def _words(choices: str) -> re.Pattern[str]:
    return re.compile(f"(?<![a-z])({choices})(?![a-z])")


NAME_OF_EACH_BOX = _words(
    "labels|class(es)?|cls|category|categories|masks|areas?|iscrowd|scores|difficult|truncated"
)
NAME_OF_CLASSES = _words("masks?|seg|segmentation|labels?|annotations?|class(es)?|trimap")
NAME_OF_PHOTOS = _words("images?|imgs?|photos?|jpe?g")
_NAME_OF_BOXES = _words("b?box(es)?|bndbox|bbx|bounding_?box(es)?|rects?|rois?|xyxy|xywh")
_NAME_OF_POINTS = _words("key_?points?|kpt?s?|landmarks?|joints|points|polygons?")
_NAME_OF_A_SIZE = _words("sizes?|shapes?|hw|wh")
# Such numbers are small and positive, and so lie on any picture.
_NAME_OF_INDICES = _words("ids|idx|index|indices|tokens|offsets?|spans?|edges?|pairs?|counts")
_CORNER_KEYS = [
    names.split()
    for names in (
        "x1 y1 x2 y2",
        "x0 y0 x1 y1",
        "xmin ymin xmax ymax",
        "x_min y_min x_max y_max",
        "left top right bottom",
        "x y w h",
        "x y width height",
        "bbox_x bbox_y bbox_width bbox_height",
    )
]
MOST_NUMBERS = 1 << 14  # in a sample's boxes or keypoints
_MOST_CLASSES = 64  # in one picture. Even a grey photo has more shades.
_DEEPEST, _MOST_ITEMS = 4, 3  # of the JSON that is looked through


class Reach(IntEnum):
    """How much a move changes, from least to most."""

    SCALES = 0  # Fractions of the picture's sides still hold.
    SHIFTS = 1
    DROPS = 2  # Boxes may leave the picture.


class Sign(NamedTuple):
    """What one sample's value seems to be."""

    looks: str
    kind: str  # The declaration that would suit it.
    needs: str = ""  # What else the user must see to.
    rows: int = 1  # How many samples must agree.
    reach: Reach = Reach.SCALES  # The least move that puts it out of step.
    has_pixels: bool = False

    def cure(self, where: str = "") -> str:
        return f"fio.fields.{self.kind}{where}" + (f", and {self.needs}" if self.needs else "")


# A value that says nothing either way, such as an empty list of boxes.
NO_SIGN = Sign("", "")


def _boxes_of(array: np.ndarray, boxes: Mapping[str, int]) -> str | None:
    """The field that has a box for each of the array's entries. `boxes` has each field's count."""
    return next((name for name, count in boxes.items() if count == len(array)), None)


def _as_pixels(
    name: str, array: np.ndarray, size: tuple[int, int], boxes: Mapping[str, int]
) -> Sign | None:
    shape, dtype = array.shape, f'dtype="{array.dtype}"'
    if size not in zip(shape, shape[1:], strict=False):
        return None
    per = _boxes_of(array, boxes) if shape[1:] == size else None
    kind, needs = f"Mask({dtype})", ""
    if per and (shape[0] != 1 or name.endswith("masks")):
        kind = f'Mask({dtype}, per="{per}")'
    elif len(shape) == 3 and shape[:2] == size and shape[2] > 1:
        kind = f"Image(channels={shape[2]}, {dtype})"
    elif shape in ((3, *size), (4, *size)):
        kind = f"Image(channels={shape[0]}, {dtype})"
        needs = "give it as (H, W, C), or as a tv_tensors.Image"
    elif len(shape) > 3:
        kind, needs = "Array()", "name it in the operation's on= too, as a clip"
    elif shape not in (size, (1, *size), (*size, 1)):
        needs = "give each plane as a field of its own, or with a box for each, and per="
    return Sign(f"has its size, {size[0]}x{size[1]}", kind, needs, has_pixels=True)


def _spreads_over(points: np.ndarray, size: tuple[int, int]) -> bool:
    """Whether all points lie on the picture, and not only in a corner as any small numbers do."""
    sides, reach = np.array(size[::-1]), points.max(axis=0)
    inside = points.min() >= -1 and (reach <= sides + 1).all()
    return bool(inside and (reach > np.maximum(sides / 16, 1)).all())


def _may_be_places(name: str, array: np.ndarray) -> bool:
    """Whether to judge by its numbers an array whose name does not say that it is a target."""
    other = _NAME_OF_A_SIZE.search(name) or _NAME_OF_INDICES.search(name)
    return not other and not np.isinf(array).any()


def _as_boxes(name: str, array: np.ndarray, size: tuple[int, int]) -> Sign | None:
    if array.ndim > 2:
        return None
    sign = Sign("looks like its boxes", "Boxes()", "give it as x1, y1, x2, y2 in pixels")
    if _NAME_OF_BOXES.search(name) and array.shape[-1] in (4, 5, 6, 8):
        return sign._replace(reach=Reach.SHIFTS) if array[..., 1:4].max() <= 1 else sign
    if array.shape[-1] not in (4, 5) or not _may_be_places(name, array):
        return None
    if array.shape[-1] == 5:
        return _as_classed_boxes(name, array, size) if array.ndim == 2 else None
    unpadded = np.atleast_2d(array)[np.atleast_2d(array > 0).any(axis=1)]
    if not len(unpadded):
        return None
    start, end = unpadded.reshape(-1, 2, 2).astype(np.float64).swapaxes(0, 1)
    # Four lone numbers could be anything, so they pass only as corners, and not as sizes.
    for far in [end] if array.ndim == 1 else [end, start + end]:
        if (far - start >= 1).all() and _spreads_over(np.vstack([start, far]), size):
            return sign._replace(rows=2) if array.ndim == 1 else sign
    return None


def _as_classed_boxes(name: str, array: np.ndarray, size: tuple[int, int]) -> Sign | None:
    """Rows of five: a class before or after a box in pixels, or before one as YOLO has it."""
    for classes, boxes in ((array[:, 0], array[:, 1:]), (array[:, 4], array[:, :4])):
        if (classes % 1 == 0).all() and (sign := _as_boxes(name, boxes, size)):
            return sign._replace(needs=f"{sign.needs}, with the classes in a field of their own")
    classes, centres, sides = array[:, 0], array[:, 1:3], array[:, 3:]
    inside = (sides > 0) & (sides / 2 <= np.minimum(centres, 1 - centres) + 0.01)
    if (classes % 1 == 0).all() and inside.all():
        needs = "give it as x1, y1, x2, y2 in pixels, with the classes in a field of their own"
        return Sign("looks like its boxes, as YOLO has them", "Boxes()", needs, reach=Reach.SHIFTS)
    return None


def _as_points(
    name: str, array: np.ndarray, size: tuple[int, int], boxes: Mapping[str, int]
) -> Sign | None:
    named = _NAME_OF_POINTS.search(name)
    # A robot's "joints" are angles, some of which are negative. -1 marks a missing point.
    if named and array.ndim == 1 and len(array) >= 4 and not (array < -1).any():
        return Sign("looks like its keypoints", "Keypoints()", "give it as (points, 2 or 3)")
    if array.ndim < 2 or array.shape[-1] not in (2, 3):
        return None
    per = _boxes_of(array, boxes) if array.ndim == 3 else None
    kind = f'Keypoints(per="{per}")' if per else "Keypoints()"
    sign = Sign("looks like its keypoints", kind, "give it in pixels")
    points = array.reshape(-1, array.shape[-1])
    xy, visibility = points[:, :2], points[:, 2:]
    if not ((visibility >= 0) & (visibility <= 2)).all():
        return None
    if named and xy.min() >= 0 and xy.max() <= 1:
        return sign._replace(reach=Reach.SHIFTS) if array.shape[-1] == 2 else None
    if named:
        return sign if xy.max() > 2 else None
    fits = len(xy) > 1 and _may_be_places(name, array) and _spreads_over(xy, size)
    return sign._replace(rows=4) if fits else None


def _as_follower(name: str, array: np.ndarray, boxes: Mapping[str, int]) -> Sign | None:
    per = _boxes_of(array, boxes)
    if per is None or _NAME_OF_A_SIZE.search(name):
        return None
    whole = array.ndim == 1 and array.dtype.kind in "iu"
    kind = f'Int(per="{per}")' if whole else f'Array(per="{per}")'
    rows = 1 if NAME_OF_EACH_BOX.search(name) else 4
    looks = f"has an entry for each box of {per!r}, some of which may be dropped"
    return Sign(looks, kind, rows=rows, reach=Reach.DROPS)


def _sign_of(
    name: str, array: np.ndarray, size: tuple[int, int], boxes: Mapping[str, int]
) -> Sign | None:
    """None if the array is no target of a picture of this height and width."""
    if pixels := _as_pixels(name, array, size, boxes):
        return pixels
    if not array.size:
        return NO_SIGN
    if not array.ndim:
        return None
    if array.size > MOST_NUMBERS or array.dtype.kind not in "iuf":
        return _as_follower(name, array, boxes)
    if sign := _as_boxes(name, array, size) or _as_points(name, array, size, boxes):
        return sign if array.any() else NO_SIGN
    return _as_follower(name, array, boxes) or (None if array.any() else NO_SIGN)


def corner_keys(keys: Iterable[str]) -> list[str]:
    """The four of a dict's keys, or of a table's columns, that make a box. Or else none."""
    spelled = {str(key).lower(): key for key in keys}
    found = next((names for names in _CORNER_KEYS if spelled.keys() >= set(names)), [])
    return [spelled[name] for name in found]


def _parsed(name: str, text: str) -> Any:
    """What a table's cell holds, if it is written as JSON or is a box's numbers."""
    if _NAME_OF_BOXES.search(name.lower()) and not text.startswith(("[", "{")):
        text = f"[{','.join(text.strip('()').replace(',', ' ').split())}]"
    try:
        return json.loads(text) if text.startswith(("[", "{")) else None
    except (ValueError, RecursionError):
        return None


def _numbers(value: Any) -> np.ndarray | None:
    try:
        array = np.asarray(value)
    except ValueError:
        return None
    return array if array.dtype.kind in "biuf" else None


def as_one_box(numbers: Sequence[Any], size: tuple[int, int]) -> Sign | None:
    """The sign of four numbers whose names are those of a box's."""
    try:
        box = np.array(numbers, np.float64)  # VOC's are strings.
    except (ValueError, TypeError):
        return None
    if not box.any():
        return NO_SIGN
    fits = box.ndim == 1 and (abs(box) <= 1.1 * np.array(size[::-1] * 2)).all()
    return _as_boxes("box", box, size) if fits and tuple(box[2:]) != size[::-1] else None


def signs_in(
    name: str,
    value: Any,
    size: tuple[int, int],
    boxes: Mapping[str, int],
    path: tuple[str, ...] = (),
) -> Iterator[tuple[str, Sign | None]]:
    """The sign of each part of an array, a JSON value or a cell of text, with the path to it."""
    if isinstance(value, str) and not path:
        value = _parsed(name, value)
    where = "".join(path)
    if len(path) > _DEEPEST:
        return
    if isinstance(value, dict):
        if keys := corner_keys(value):
            yield where or "[...]", as_one_box([value[key] for key in keys], size)
        for key, inner in value.items():
            # Any key on the way may tell, as in {"boxes": {"cat": ...}}.
            yield from signs_in(f"{name} {key}", inner, size, boxes, (*path, f"[{key!r}]"))
    elif isinstance(value, list | np.ndarray) and (array := _numbers(value)) is not None:
        yield where, _sign_of(name.lower(), array, size, boxes)
    elif isinstance(value, list) and isinstance(value[0], str):
        sign = _as_follower(name.lower(), np.zeros(len(value), int), boxes)
        yield where, sign and sign._replace(needs="give it as numbers")
    elif isinstance(value, list):
        for item in value[:_MOST_ITEMS]:
            yield from signs_in(name, item, size, {}, (*path, "[i]"))


def _shades(picture: np.ndarray) -> int | None:
    """How many colours `(H, W, C)` pixels have, if so few that each may stand for a class."""
    step = 1 + picture.shape[0] * picture.shape[1] // (1 << 15)
    pixels = np.ascontiguousarray(picture[::step]).reshape(-1, picture.shape[2])
    count = len(np.unique(pixels.view(f"V{pixels[0].nbytes}")))
    return count if count <= min(_MOST_CLASSES, max(len(pixels) // 4, 2)) else None


def as_classes(
    name: str, picture: np.ndarray, photo: Callable[[], np.ndarray] | None
) -> Sign | None:
    """The sign of `(H, W, C)` pixels. `photo` gives those of another image of the sample."""
    if (shades := _shades(picture)) in (None, 1):
        return NO_SIGN if shades else None
    grey = (picture[:, :, :3] == picture[:, :, :1]).all()
    numbered = grey and picture[:, :, 0].max() < _MOST_CLASSES
    if not (numbered or NAME_OF_CLASSES.search(name.lower()) or (photo and not _shades(photo()))):
        return None
    needs = "" if picture.shape[2] == 1 else "give it as a grey or palette image, or as (H, W)"
    return Sign(f"has only {shades} different ones, as a mask does", "Mask()", needs)
