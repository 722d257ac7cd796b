"""PNG and WebP files in C, a chunk at a time, for any kind of image or mask.

Nothing here judges a file against its field. Where the two may not fit, the result is None, and the
file is left to Pillow, which says what is wrong.
"""

from contextlib import suppress
from typing import Any

import numpy as np

from ..._base.errors import BadValueError
from ..._data.columns import Arrays, Deferred, flat, from_flat, resolve
from ..._data.contents import Contents
from ..._data.fields import Image, Mask, is_planar
from ..._data.moves import Crop, Move, Resize
from ..._native import lib
from ..arrays import fitted
from .column import Images, probed
from .mask_colours import table_of

_HEAD, _DEPTH, _COLOUR_TYPE = 26, 24, 25  # A PNG's first bytes, and two places in them.
_GREY, _PALETTE = 0, 3
_FIRST_BYTES = 0x89, ord("R")


class MaskFiles(Deferred):
    """PNG files of labels, with pending moves that only pick among the rows and columns."""

    stage = "decode"

    def __init__(self, labels: Images, dtype: Any) -> None:
        self._labels = labels
        self._dtype: np.dtype[Any] = np.dtype(dtype)

    @property
    def shapes(self) -> np.ndarray:
        return self._labels.shapes[:, :2]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    def moved(self, move: Move) -> "MaskFiles | None":
        if isinstance(move, Crop) and move.outside(self._labels.sizes).any():
            return None
        labels = self._labels.moved(move.for_masks() if isinstance(move, Resize) else move)
        return None if labels is None else MaskFiles(labels, self._dtype)

    def write(self, out: np.ndarray) -> None:
        if self._dtype == np.uint8:
            self._labels.write(out)
        else:
            out.reshape(-1)[...] = flat(resolve(self._labels))


class _Files:
    """Files that libfastio has taken for PNG or WebP, and the ways of decoding them."""

    def __init__(self, images: np.ndarray, owners: list[Any], heads: np.ndarray) -> None:
        self._images, self._owners = images, owners
        is_png = images["encoding"] == lib.FASTIO_ENCODING_PNG
        self.are_deep = is_png & (heads[:, _DEPTH] == 16)
        colour = heads[:, _COLOUR_TYPE]
        self.have_one_band = is_png & ((colour == _GREY) | (colour == _PALETTE))

    def pixels(self, channels: int, samples: int = lib.FASTIO_SAMPLES_COLOURS) -> Images:
        return Images(self._images, channels, self._owners, samples)

    def deep_grey(self) -> np.ndarray:
        """The grey level and the alpha of every pixel of every file, as uint16 `(pixels, 2)`."""
        pairs = flat(resolve(self.pixels(4, lib.FASTIO_SAMPLES_DEEP)))
        return pairs.view(np.uint16).reshape(-1, 2)


def _uint16_images(field: Image, files: _Files) -> Arrays | None:
    colours = files.pixels(field.channels)
    if not files.are_deep.any():
        return from_flat(flat(resolve(colours)) * np.uint16(257), colours.shapes)
    if not (files.are_deep & files.have_one_band).all():
        return None
    pairs = files.deep_grey()
    values = np.empty((len(pairs), field.channels), np.uint16)
    for channel in range(field.channels):
        values[:, channel] = pairs[:, int(channel == 3)]
    return from_flat(values.reshape(-1), colours.shapes)


def _masks(field: Mask, files: _Files) -> Arrays | Deferred | None:
    deep_grey = files.are_deep & files.have_one_band
    if deep_grey.any() != deep_grey.all() or not (field.colors or files.have_one_band.all()):
        return None
    labels = files.pixels(1, lib.FASTIO_SAMPLES_LABELS)
    # The files' pixels, back to back, pass for one mask of one row.
    if deep_grey.all():
        line = files.deep_grey()[None, :, 0]
    elif field.colors:
        line = flat(resolve(files.pixels(4))).reshape(1, -1, 4)
    elif np.can_cast(np.uint8, field.dtype):
        return MaskFiles(labels, field.dtype)
    else:
        line = flat(resolve(labels))[None]
    with suppress(BadValueError):
        if field.colors:
            table = table_of(field)
            line = table.of_grey(line) if line.ndim == 2 else table.of_rgba(line)
        return from_flat(fitted(field, line)[0], labels.shapes[:, :2])
    return None


def png_webp_column(field: Image | Mask, contents: Contents) -> Arrays | Deferred | None:
    """None unless all the files are such as libfastio decodes."""
    heads = contents.heads(_HEAD)
    if is_planar(field) or not np.isin(heads[:, 0], _FIRST_BYTES).all():
        return None
    if isinstance(field, Image) and not field._has_colours:
        return None
    images = probed(contents)
    if (images["encoding"] == lib.FASTIO_ENCODING_OTHER).any():
        return None
    if isinstance(field, Image) and not field.exif:
        images["orientation"] = 1
    files = _Files(images, list(contents.owners), heads)
    if isinstance(field, Mask):
        return _masks(field, files)
    if field.dtype == "uint8":
        return files.pixels(field.channels)
    return _uint16_images(field, files) if field.dtype == "uint16" else None
