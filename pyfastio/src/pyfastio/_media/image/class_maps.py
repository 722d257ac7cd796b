"""Telling a map of class numbers from a picture that merely has a palette, or few shades."""

import numpy as np
import PIL.Image

# In one picture of 8 or 16 bits. A grey photo has more shades.
_MOST_GREY_CLASSES, _MOST_DEEP_CLASSES = 40, 1024
_MOST_PIXELS = 1 << 18  # that are looked at


def some_rows(picture: PIL.Image.Image) -> PIL.Image.Image:
    """Whole rows from all over a picture, which are enough to judge it by."""
    if (rows := _MOST_PIXELS // max(picture.width, 1) + 1) >= picture.height:
        picture.load()
        return picture
    result = picture.resize((picture.width, rows), PIL.Image.Resampling.NEAREST)
    result.format = picture.format
    return result


def _is_quantised(numbers: np.ndarray, palette: np.ndarray) -> bool:
    """Whether the colour changes often, and by small steps. Classes' colours are unrelated."""
    changes = numbers[:, 1:] != numbers[:, :-1]
    if changes.sum() <= changes.size / 10:
        return False
    before, after = palette[numbers[:, :-1][changes]], palette[numbers[:, 1:][changes]]
    unrelated = np.random.default_rng(0).permutation(after)
    return bool(abs(after - before).mean() < 0.7 * abs(unrelated - before).mean())


def _palette_holds_classes(picture: PIL.Image.Image, beside_photo: bool) -> bool:
    given = np.array(picture.getpalette() or (), np.int16).reshape(-1, 3)[:256]
    colours = np.unique(given, axis=0)
    if len(colours) >= 216 and not (colours % 51).any():  # the web's palette, Pillow's default
        return False
    numbers = np.asarray(picture)
    if _is_quantised(numbers, np.pad(given, ((0, 256 - len(given)), (0, 0)))):
        return False
    if beside_photo:
        return True
    # An icon's palette is made for it, whereas a dataset's has colours for absent classes too.
    opaque = picture.format != "GIF" and "transparency" not in picture.info
    return opaque and 2 <= len(np.unique(numbers)) <= len(colours) / 4


def holds_classes(picture: PIL.Image.Image, beside_photo: bool) -> bool:
    """Less evidence will do `beside_photo`, where another field of the sample is a photo."""
    if picture.mode == "P":
        return _palette_holds_classes(picture, beside_photo)
    if picture.mode not in ("1", "L") and not picture.mode.startswith("I"):
        return False
    values = np.unique(numbers := np.asarray(picture))
    repeated = beside_photo and len(values) <= numbers.size / 4
    if picture.mode.startswith("I"):  # With values below 256 it would be a black photo.
        return bool(0 < values[-1] < 256) or (repeated and len(values) <= _MOST_DEEP_CLASSES)
    return repeated and 2 <= len(values) <= _MOST_GREY_CLASSES
