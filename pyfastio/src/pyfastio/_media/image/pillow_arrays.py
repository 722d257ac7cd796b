"""Converting between Pillow's images and a field's arrays. Imported on first use."""

import io

import numpy as np
import PIL.Image

from ..._base.errors import BadValueError, describe_exception
from ..._data.fields import Image, Mask
from . import pillow_files
from .bands import as_colours, declaration
from .mask_colours import COLOURS_CURE, table_of

_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_NO_RANGE = (
    "have no fixed range; in the source's `fields`, declare an Array, or an Image of their own "
    'dtype, such as fio.fields.Image(channels=1, dtype="{}")'
)


def decode(format: str, data: bytes, field: Image | Mask) -> np.ndarray:
    if isinstance(field, Mask):
        return pixels(pillow_files.load(format, data, upright=True), field)
    deep = field.dtype == "uint16"
    picture = pillow_files.load(format, data, upright=field.exif, deep=deep)
    if picture.info.get("split"):
        grey_and_alpha = np.asarray(picture).view(">u2").astype(np.uint16)
        _check_bands(2, field)
        return as_colours(grey_and_alpha, 1, field.channels)
    if "low_bytes" in picture.info:
        return _from_deep_colour(picture, field)
    if deep and picture.info.get("bits", 8) > 8 and len(picture.getbands()) > 1:
        raise BadValueError("Pillow reads only 8 bits of 16-bit colour; store it as PNG or TIFF")
    return pixels(picture, field)


def _check_bands(count: int, field: Image) -> None:
    if count != field.channels and not field._has_colours:
        raise BadValueError(
            f"the image has {count} band(s), but the field has {field.channels} channels; in "
            f"the source's `fields`, declare it as {declaration(count, field.dtype)}"
        )


def _from_deep_colour(picture: PIL.Image.Image, field: Image) -> np.ndarray:
    bands = np.asarray(picture).astype(np.uint16) << 8 | np.asarray(picture.info["low_bytes"])
    _check_bands(bands.shape[2], field)
    result = as_colours(bands, 3, field.channels)
    if field.channels > bands.shape[2] and "transparency" in picture.info:
        result[(bands == picture.info["transparency"]).all(axis=2), 3] = 0
    return result


def from_rgb(rgb: np.ndarray, field: Image | Mask) -> np.ndarray:
    picture = PIL.Image.fromarray(rgb)
    if isinstance(field, Mask) and (rgb == rgb[:, :, :1]).all():
        picture = picture.getchannel(0)
    return pixels(picture, field)


def pixels(picture: PIL.Image.Image, field: Image | Mask) -> np.ndarray:
    try:
        picture.load()
    except (OSError, ValueError, SyntaxError) as error:
        raise BadValueError(f"cannot decode the image: {describe_exception(error)}") from None
    if isinstance(field, Mask):
        if field.colors:
            return table_of(field).of_picture(picture)
        if len(picture.getbands()) != 1:
            raise BadValueError(
                f"a mask needs one band of labels, but this is {picture.mode}; if it is a picture "
                f"that only has a mask's name, declare it as fio.fields.Image; {COLOURS_CURE}"
            )
        return np.asarray(picture)
    _check_bands(len(picture.getbands()), field)
    if field.dtype not in ("uint8", "uint16"):
        raise BadValueError(f"image files give uint8 or uint16, but the field holds {field.dtype}")
    if picture.mode == "F":
        raise BadValueError(f"floating-point pixels {_NO_RANGE.format('float32')}")
    # These two formats stop at 16 bits, but Pillow may hold them in 32.
    if picture.mode == "I" and picture.format not in ("PNG", "PPM"):
        dtype = "int16" if picture.info.get("bits") == 16 else "int32"
        raise BadValueError(f"signed or 32-bit pixels {_NO_RANGE.format(dtype)}")
    if picture.mode.startswith("I"):
        return _from_deep_grey(picture, field)
    mode = _MODES[field.channels]
    try:
        if picture.mode == "P" and "transparency" in picture.info:
            picture = picture.convert("RGBA")
        array = np.atleast_3d(
            np.asarray(picture if picture.mode == mode else picture.convert(mode))
        )
    except ValueError as error:
        raise BadValueError(f"cannot make {mode} of {picture.mode} pixels: {error}") from None
    return array if field.dtype == "uint8" else array.astype(np.uint16) * np.uint16(257)


def _from_deep_grey(picture: PIL.Image.Image, field: Image) -> np.ndarray:
    grey = np.asarray(picture)
    opaque = field.channels < 4 or grey != picture.info.get("transparency", -1)
    if picture.info.get("bits") == 12:  # a TIFF, which Pillow leaves unscaled
        grey = grey << 4 | grey >> 8
    result = np.empty((*grey.shape, field.channels), field.dtype)
    # The high byte, as Pillow takes for 16-bit colour. Its own grey conversion clips.
    result[...] = (grey >> 8 if field.dtype == "uint8" else grey)[:, :, None]
    result[:, :, 3:] = np.atleast_3d(opaque) * np.iinfo(result.dtype).max
    return result


def encode(array: np.ndarray, *, jpeg: bool) -> bytes:
    picture = PIL.Image.fromarray(array[:, :, 0] if array.shape[2] == 1 else array)
    file = io.BytesIO()
    if jpeg:
        picture.save(file, "JPEG", quality=95)
    else:
        picture.save(file, "PNG")
    return file.getvalue()
