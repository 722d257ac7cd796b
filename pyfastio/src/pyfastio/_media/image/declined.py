"""libfastio decodes only the usual PNG and WebP files. Pillow decodes or refuses the others."""

from typing import Any

import numpy as np

from ..._base.errors import RowError, among_rows, map_rows
from ..._data.contents import bytes_at
from ..._data.fields import Image, Mask
from ..._native import address, lib

_FORMATS = {lib.FASTIO_ENCODING_PNG: "PNG", lib.FASTIO_ENCODING_WEBP: "WEBP"}


def may_be_declined(images: np.ndarray) -> bool:
    return not _FORMATS.keys().isdisjoint(images["encoding"].tolist())


def was_declined(images: np.ndarray, error: RowError) -> bool:
    """Whether this failure of a job on one of these `fastio_image` structs is no verdict yet."""
    return images["encoding"][error.row] in _FORMATS and error.__cause__ is None


def _stored_pixels(image: np.void, options: Any) -> np.ndarray:
    """The samples that `options` ask for, as bytes, and with no orientation applied."""
    from . import pillow_arrays, pillow_files

    data = bytes_at(int(image["data"]), int(image["size"]))
    picture = pillow_files.load(_FORMATS[int(image["encoding"])], data, upright=False)
    if options.samples == lib.FASTIO_SAMPLES_LABELS:
        return pillow_arrays.pixels(picture, Mask()).astype(np.uint8)
    if options.samples == lib.FASTIO_SAMPLES_DEEP:
        return pillow_arrays.pixels(picture, Image(channels=4, dtype="uint16"))[:, :, 2:].copy()
    return np.ascontiguousarray(pillow_arrays.pixels(picture, Image(channels=options.channels)))


def decode_declined(images: np.ndarray, row: int, options: Any) -> np.ndarray:
    """Point a row at raw pixels in place of its file. The caller keeps the result alive."""
    with among_rows([row]):
        (pixels,) = map_rows(lambda image: _stored_pixels(image, options), [images[row]])
    images["encoding"][row] = lib.FASTIO_ENCODING_RAW
    images["data"][row], images["size"][row] = address(pixels), pixels.nbytes
    return pixels
