"""Reasons to doubt that a field which nobody declared should be read as 8-bit RGB photos."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ..._base.errors import RowError
from ..codec import EncodedFile
from ..tiff.pages import SIGNATURES as TIFF_SIGNATURES
from ..tiff.pages import first_page
from .codecs import is_pillow_image
from .signatures import image_format
from .tiff_bands import left_out

_PNG_COLOUR_TYPE, _PNG_ONE_BAND = slice(25, 26), (b"\0", b"\3")


def _may_have_one_band(format: str, data: bytes) -> bool:
    """From the header alone, so that opening a dataset of photos decodes none."""
    if format == "PNG":
        return data[_PNG_COLOUR_TYPE] in _PNG_ONE_BAND
    if format == "TIFF":
        return first_page(data).samples == 1
    return format not in ("JPEG", "WEBP", "AVIF")


def _picture_of_one_band(value: Any) -> Any:
    """Part of a value as Pillow's image, or None."""
    if isinstance(value, EncodedFile):
        if not _may_have_one_band(format := image_format(value.data).name, value.data):
            return None
        from . import pillow_files

        value = pillow_files.load(format, value.data, upright=False)
    if not is_pillow_image(value) or len(value.getbands()) > 1:
        return None
    from .class_maps import some_rows

    return some_rows(value)


def _pictures(values: Iterable[Any]) -> list[Any]:
    """The values as pictures, if all have one band. A bad one fails later, when it is read."""
    pictures = []
    for value in values:
        with contextlib.suppress(RowError, MemoryError, OSError, ValueError, SyntaxError):
            if (picture := _picture_of_one_band(value)) is None:
                return []
            pictures.append(picture)
    return pictures


def _bands_left_out(values: Iterable[Any]) -> str | None:
    for value in values:
        if not (isinstance(value, EncodedFile) and value.data.startswith(TIFF_SIGNATURES)):
            break
        if loss := left_out(value.data):
            return loss
    return None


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
        f"In the source's `fields`, declare it as fio.fields.{mask}, or as fio.fields.{image} if "
        "it holds pictures"
    )


def doubts(samples: Mapping[str, Iterable[Any]]) -> Iterator[str]:
    """`samples` gives a few values of each field of images: files, arrays or Pillow's images."""
    pictures = {}
    for name, values in samples.items():
        for_bands, for_classes = itertools.tee(values)
        if loss := _bands_left_out(for_bands):
            yield f"{name!r} {loss}"
        pictures[name] = _pictures(for_classes)
    suspects = [name for name, some in pictures.items() if _hold_classes(some, beside_photo=True)]
    for name in suspects:
        if len(suspects) < len(samples) or _hold_classes(pictures[name], beside_photo=False):
            yield _classes_doubt(name, pictures[name])
