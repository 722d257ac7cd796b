"""From canonical values and file contents to columns."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from .._base.errors import RowError, among_rows, map_rows
from .._data.columns import Column, from_samples, resolve
from .._data.fields import Audio, Field, Image, Mask, Numeric
from .._native import address, call_rows, ffi, lib, pointer
from .audio.column import Sounds
from .image.column import IMAGE, Images, check_pixel_limit
from .image.mask_runs import MaskRuns, holds_runs
from .image.signatures import image_format
from .values import EncodedFile, numeric_value, object_value


def decode_file(field: Numeric, data: bytes) -> np.ndarray:
    """Decode one whole file, which suits all but a JPEG for a uint8 RGB field."""
    if isinstance(field, Audio):
        from .audio import decode as _sound

        return _sound.decode(data, field)
    if holds_runs(field, data):
        return numeric_value(field, resolve(MaskRuns([data], field._dtype))[0])
    from .image import pillow_arrays

    assert isinstance(field, Image | Mask)
    if (format := image_format(data).name) != "JPEG":
        return numeric_value(field, pillow_arrays.decode(format, data, field))
    # Not by Pillow, which fills what a damaged JPEG lacks with grey.
    rgb = Image(exif=isinstance(field, Mask) or field.exif)
    column = image_column(rgb, describe_image(EncodedFile(data)), [data])
    return numeric_value(field, pillow_arrays.from_rgb(resolve(column)[0], field))


def probe(images: np.ndarray) -> None:
    call_rows(lib.fastio_image_probe, pointer(images, "fastio_image"), len(images))
    check_pixel_limit(images)


def check_jpeg_sizes(images: np.ndarray) -> None:
    """Compare the size that each JPEG is said to have with its own header."""
    for row in (images["encoding"] == lib.FASTIO_ENCODING_JPEG).nonzero()[0].tolist():
        found = images[[row]]
        found["height"] = found["width"] = 0
        with among_rows([row]):
            probe(found)
        if any(found[side][0] != images[side][row] for side in ("height", "width")):
            raise RowError(row, "the JPEG's size is not the one recorded for it")


def image_column(field: Image, images: np.ndarray, owners: list[Any]) -> Images:
    """A uint8 column from probed `fastio_image` structs. It takes over both arguments."""
    if not field.exif:
        images["orientation"] = 1
    if field.channels != 3:
        _convert_jpegs(field, images, owners)
    for row in (images["encoding"] == lib.FASTIO_ENCODING_OTHER).nonzero()[0].tolist():
        data = ffi.unpack(ffi.cast("char *", int(images["data"][row])), int(images["size"][row]))
        try:
            owners.append(decode_file(field, data))
        except RowError as error:
            error.row = row
            raise
        images[row] = _raw_image(owners[-1])
    return Images(images, field.channels, owners)


def _convert_jpegs(field: Image, images: np.ndarray, owners: list[Any]) -> None:
    """Replaces them by raw pixels of the field's channels, since the decoder gives only RGB."""
    if not len(rows := (images["encoding"] == lib.FASTIO_ENCODING_JPEG).nonzero()[0]):
        return
    from .image import pillow_arrays

    with among_rows(rows):
        decoded = resolve(Images(images[rows], 3, owners))
    for row, rgb in zip(rows.tolist(), decoded, strict=True):
        owners.append(pillow_arrays.from_rgb(rgb, field))
        images[row] = _raw_image(owners[-1])


def _raw_image(pixels: np.ndarray) -> tuple[int, ...]:
    return (address(pixels), pixels.size, 0, 0, lib.FASTIO_ENCODING_RAW, *pixels.shape[:2], 1)


def describe_image(value: np.ndarray | EncodedFile) -> np.ndarray:
    """A one-element array of `fastio_image` that points into `value`."""
    if isinstance(value, np.ndarray):
        return np.array([_raw_image(value)], IMAGE)
    image = np.zeros(1, IMAGE)
    image["data"], image["size"] = address(value.data), len(value.data)
    probe(image)
    return image


def runs_in_c(field: Field) -> bool:
    return isinstance(field, Image) and field.dtype == "uint8" and field.layout != "CHW"


def collate(field: Field, values: Sequence[Any]) -> Column:
    """A column from one canonical value per row."""
    if not isinstance(field, Numeric):
        return map_rows(partial(object_value, field), values)
    if isinstance(field, Image) and runs_in_c(field):
        images = np.zeros(len(values), IMAGE)
        for row, image in enumerate(map_rows(describe_image, values)):
            images[row] = image[0]
        return image_column(field, images, list(values))
    if isinstance(field, Audio) and all(isinstance(value, EncodedFile) for value in values):
        files = np.array([(address(value.data), len(value.data)) for value in values], np.int64)
        return Sounds(field, files[:, 0], files[:, 1], list(values))
    if all(isinstance(value, EncodedFile) and holds_runs(field, value.data) for value in values):
        return MaskRuns([value.data for value in values], field._dtype)

    def decoded(value: np.ndarray | EncodedFile) -> np.ndarray:
        return decode_file(field, value.data) if isinstance(value, EncodedFile) else value

    return from_samples(map_rows(decoded, values))


def decode_value(field: Field, value: Any) -> Any:
    """What a user sees of one canonical value."""
    column = collate(field, [value])
    if isinstance(column, list):
        return column[0]
    sample = resolve(column)[0]
    return sample.item() if sample.ndim == 0 else sample
