"""Drawing masks, boxes and keypoints on a picture."""

import colorsys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from .._base.errors import printable
from .._data.fields import Boxes, Field, Keypoints, Mask

_MASK_OPACITY = 0.45
_IGNORED_CLASS = 255
_POINT_RADIUS = 2
_MAX_NAME = 20
# Keypoints without a mirror image, the first of each pair (COCO's left), and the second.
_SIDE_COLOURS = {0: "white", 1: "lime", -1: "red"}


class Target(NamedTuple):
    """One sample's mask, boxes or keypoints."""

    field: Field
    values: np.ndarray
    names: Sequence[str] = ()  # A caption for each box, or none.


def _colours(numbers: np.ndarray) -> np.ndarray:
    """Steps of the golden angle keep neighbouring numbers far apart."""
    hues = numbers.astype(np.float64) * 0.381966 % 1
    colours = [colorsys.hsv_to_rgb(hue, 0.85, 255) for hue in hues]
    return np.array(colours).astype(np.uint8).reshape(-1, 3)


def _label_map(masks: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The masks as one map of `size`, a width and a height. Instance masks are numbered from 1."""
    ys = (2 * np.arange(size[1]) + 1) * masks.shape[-2] // (2 * size[1])
    xs = (2 * np.arange(size[0]) + 1) * masks.shape[-1] // (2 * size[0])
    labels = np.nan_to_num(masks[..., ys[:, None], xs].real.astype(np.float64), posinf=0, neginf=0)
    if masks.ndim == 3:
        labels = ((labels != 0) * np.arange(1, len(masks) + 1)[:, None, None]).max(axis=0)
    return labels


def with_targets(picture: Image.Image, targets: Sequence[Target], scale: float) -> Image.Image:
    """Draw on a picture that was resized by `scale`. An object's box and mask have one colour."""
    pixels = np.array(picture.convert("RGB"))
    for field, masks, _ in targets:
        if isinstance(field, Mask) and masks.size:
            labels = _label_map(masks, picture.size)
            numbers, places = np.unique(labels[labels != 0], return_inverse=True)
            colours = _colours(numbers)
            # Alone, the ignored class marks the foreground.
            if masks.ndim == 2 and numbers.tolist() != [_IGNORED_CLASS]:
                colours[(numbers == _IGNORED_CLASS) | (numbers < 0)] = 255
            under = pixels[labels != 0] * (1 - _MASK_OPACITY)
            pixels[labels != 0] = under + colours[places] * _MASK_OPACITY
    result = Image.fromarray(pixels)
    pen, far = ImageDraw.Draw(result), 2 * max(picture.size)
    for field, boxes, names in targets:
        if isinstance(field, Boxes):
            _draw_boxes(pen, np.nan_to_num(boxes * scale).clip(-far, far), names)
    for field, points, _ in targets:
        if isinstance(field, Keypoints):
            _draw_points(pen, points, field, scale, far)
    return result


def _draw_boxes(pen: ImageDraw.ImageDraw, boxes: np.ndarray, names: Sequence[str]) -> None:
    colours = _colours(np.arange(1, len(boxes) + 1))
    for place, corners in enumerate(np.sort(boxes.reshape(-1, 2, 2), axis=1)):
        (left, top), (right, bottom) = corners.round().tolist()
        colour = tuple(colours[place].tolist())
        pen.rectangle((left, top, max(right - 1, left), max(bottom - 1, top)), outline=colour)
        text = printable(names[place][:_MAX_NAME], "ascii") if names else ""
        if text and pen.textlength(text) < 1.5 * (right - left):  # or it would hide the object
            pen.text((max(left, 0) + 2, max(top, 0)), text, colour, stroke_width=1, stroke_fill=0)


def _draw_points(
    pen: ImageDraw.ImageDraw, points: np.ndarray, field: Keypoints, scale: float, far: float
) -> None:
    order = field.flip_order or (0,)
    for place, (x, y, *visibility) in enumerate(points.reshape(-1, points.shape[-1]).tolist()):
        x, y, own = x * scale, y * scale, place % len(order)
        if all(visibility) and abs(x) < far and abs(y) < far:
            disc = x - _POINT_RADIUS, y - _POINT_RADIUS, x + _POINT_RADIUS, y + _POINT_RADIUS
            pen.ellipse(disc, _SIDE_COLOURS[int(np.sign(order[own] - own))], outline="black")
