"""Laying pictures and their captions out on a contact sheet."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from .._base.errors import printable
from .overlay import Target, with_targets

_SIDE = 224
_GAP = 6
_LINE_HEIGHT = 14
_MAX_CAPTION = 80
_BACKGROUND = (32, 32, 32)


def cell(pixels: np.ndarray, targets: Sequence[Target], captions: Sequence[str]) -> Image.Image:
    """Grey or RGB bytes, fitted into a square, above their captions."""
    picture = Image.fromarray(pixels)
    scale = _SIDE / max(picture.size)
    width, height = (max(round(side * scale), 1) for side in picture.size)
    result = Image.new("RGB", (_SIDE, _SIDE + _LINE_HEIGHT * len(captions) + 2), _BACKGROUND)
    picture = with_targets(picture.resize((width, height)), targets, scale)
    result.paste(picture, ((_SIDE - width) // 2, (_SIDE - height) // 2))
    draw = ImageDraw.Draw(result)
    for line, caption in enumerate(captions):
        text = printable(caption[:_MAX_CAPTION], "ascii")  # the built-in font has little more
        draw.text((0, _SIDE + 2 + line * _LINE_HEIGHT), text, "white")
    return result


def grid(samples: Sequence[Sequence[Image.Image]]) -> Image.Image:
    """Each sample's cells lie side by side, in one row."""
    each = max(map(len, samples))
    across = min(math.ceil(math.sqrt(1.5 * len(samples) / each)), len(samples))
    width, height = _SIDE + _GAP, max(one.height for cells in samples for one in cells) + _GAP
    size = (across * each * width - _GAP, math.ceil(len(samples) / across) * height - _GAP)
    result = Image.new("RGB", size, _BACKGROUND)
    for place, cells in enumerate(samples):
        for column, picture in enumerate(cells, place % across * each):
            result.paste(picture, (column * width, place // across * height))
    return ImageOps.expand(result, _GAP, _BACKGROUND)
