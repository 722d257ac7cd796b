"""From the contents of image files to pixels, in C where it can be and otherwise by Pillow."""

from typing import Any

import numpy as np

from ..._base.errors import BadValueError, RowError, among_rows, map_rows, out_of_memory
from ..._data.columns import resolve
from ..._data.contents import Contents, bytes_at
from ..._data.fields import Field, Image, Mask
from ..._native import address, lib
from ..arrays import fitted
from ..codec import EncodedFile
from .column import IMAGE, Images, probed
from .png_webp import png_webp_column
from .signatures import image_format


def fitted_image(field: Image, array: np.ndarray) -> np.ndarray:
    """`fitted` for pixels, whose dtype is never changed. Grey ones may lack their last axis."""
    if array.dtype.name != field.dtype:
        raise BadValueError(f"the image is {array.dtype}, but the field holds {field.dtype}")
    array = array[:, :, None] if array.ndim == 2 else array
    if array.ndim == 3 and array.shape[2] == 1 and field.channels == 3:
        array = array.repeat(3, axis=2)
    if array.size == 0:
        raise BadValueError(f"the image is empty: its shape is {array.shape}")
    return fitted(field, array)


def decode_picture(field: Image | Mask, data: bytes) -> np.ndarray:
    """Decode one whole file. For a JPEG in a uint8 RGB field, `image_column` is faster."""
    if (column := png_webp_column(field, Contents.of_bytes([data]))) is not None:
        return np.asarray(resolve(column)[0])
    from . import pillow_arrays, tiff_bands

    format = image_format(data).name
    if format == "TIFF" and (bands := tiff_bands.decode(data, field)) is not None:
        return bands
    if format != "JPEG":
        return pillow_arrays.decode(format, data, field)
    # Pillow would fill what a damaged JPEG lacks with grey.
    rgb = Image(exif=isinstance(field, Mask) or field.exif)
    column = image_column(rgb, describe_image(EncodedFile(data)), [data])
    return pillow_arrays.from_rgb(resolve(column)[0], field)


def _probed_again(images: np.ndarray, rows: Any) -> np.ndarray:
    with among_rows(rows):
        return probed(Contents(images["data"][rows], images["size"][rows], []))


def probe_packed(images: np.ndarray) -> None:
    """Look into the files that a pack lists as OTHER. Packing decoded each of them to its end."""
    if len(rows := (images["encoding"] == lib.FASTIO_ENCODING_OTHER).nonzero()[0]):
        images[rows] = _probed_again(images, rows)
        images["found_whole"][rows] = True


def check_jpeg_sizes(images: np.ndarray) -> None:
    """Compare the size that each JPEG is said to have with its own header."""
    for row in (images["encoding"] == lib.FASTIO_ENCODING_JPEG).nonzero()[0].tolist():
        found = _probed_again(images, [row])
        if any(found[side][0] != images[side][row] for side in ("height", "width")):
            raise RowError(row, "the JPEG's size is not the one recorded for it")


def image_column(field: Image, images: np.ndarray, owners: list[Any]) -> Images:
    """A uint8 column from probed `fastio_image` structs. It takes over both arguments."""
    if not field.exif:
        images["orientation"] = 1
    if field.channels != 3:
        _convert_jpegs(field, images, owners)
    for row in (images["encoding"] == lib.FASTIO_ENCODING_OTHER).nonzero()[0].tolist():
        try:
            data = bytes_at(int(images["data"][row]), int(images["size"][row]))
            owners.append(fitted_image(field, decode_picture(field, data)))
        except RowError as error:
            error.row = row
            raise
        except MemoryError as error:
            raise out_of_memory(row, error) from error
        images[row] = _raw_image(owners[-1])
    return Images(images, field.channels, owners)


def _convert_jpegs(field: Image, images: np.ndarray, owners: list[Any]) -> None:
    """Replaces them by raw pixels of the field's channels, since the decoder gives only RGB."""
    encodings = images["encoding"]
    jpegs = (encodings == lib.FASTIO_ENCODING_JPEG) | (encodings == lib.FASTIO_ENCODING_RECODED)
    if not len(rows := jpegs.nonzero()[0]):
        return
    from . import pillow_arrays

    with among_rows(rows):
        decoded = resolve(Images(images[rows], 3, owners))
        converted = map_rows(lambda rgb: pillow_arrays.from_rgb(rgb, field), decoded)
    owners += converted
    for row, pixels in zip(rows.tolist(), converted, strict=True):
        images[row] = _raw_image(pixels)


def _raw_image(pixels: np.ndarray) -> tuple[int, ...]:
    return (address(pixels), pixels.size, 0, 0, lib.FASTIO_ENCODING_RAW, *pixels.shape[:2], 1, 0)


def describe_image(value: np.ndarray | EncodedFile) -> np.ndarray:
    """A one-element array of `fastio_image` that points into `value`."""
    if isinstance(value, np.ndarray):
        return np.array([_raw_image(value)], IMAGE)
    return probed(Contents.of_bytes([value.data]))


def runs_in_c(field: Field) -> bool:
    if not isinstance(field, Image):
        return False
    return field.dtype == "uint8" and field.layout != "CHW" and field._has_colours
