"""Reasons to doubt that a field which nobody declared should be read as 8-bit RGB photos."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ..._base.errors import RowError
from ..codec import EncodedFile
from .codecs import is_pillow_image
from .signatures import image_format

_PHOTO_FORMATS = ("JPEG", "WEBP", "AVIF")


def _pictures(values: Iterable[Any]) -> list[Any]:
    """The values as Pillow's images, if all have one band. A bad one fails later, when read."""
    pictures = []
    for value in values:
        try:
            if isinstance(value, EncodedFile):
                if (format := image_format(value.data).name) in _PHOTO_FORMATS:
                    return []
                from . import pillow_files

                value = pillow_files.load(format, value.data, upright=False)
            if not is_pillow_image(value) or len(value.getbands()) > 1:
                return []
            value.load()
        except (RowError, MemoryError, OSError, ValueError, SyntaxError):
            continue
        pictures.append(value)
    return pictures


def _hold_classes(pictures: list[Any], *, beside_photo: bool) -> bool:
    if not pictures:  # Photos need no import of Pillow.
        return False
    from .class_maps import holds_classes

    return any(holds_classes(picture, beside_photo) for picture in pictures)


def _classes_doubt(name: str, pictures: list[Any]) -> str:
    deep = [picture for picture in pictures if picture.mode.startswith("I")]
    wide = any(np.asarray(picture).max() > 255 for picture in deep)
    mask = 'Mask(dtype="int32")' if wide else "Mask"
    image = 'Image(channels=1, dtype="uint16")' if deep else "Image"
    return (
        f"{name!r} seems to hold class numbers, but is read as RGB photos, which loses them. "
        f"In `fields`, declare it as fio.fields.{mask}, or as fio.fields.{image} if it holds "
        "pictures"
    )


def doubts(samples: Mapping[str, Iterable[Any]]) -> Iterator[str]:
    """`samples` gives a few values of each field of images: files, arrays or Pillow's images."""
    pictures = {name: _pictures(values) for name, values in samples.items()}
    suspects = [name for name, some in pictures.items() if _hold_classes(some, beside_photo=True)]
    for name in suspects:
        if len(suspects) < len(samples) or _hold_classes(pictures[name], beside_photo=False):
            yield _classes_doubt(name, pictures[name])
