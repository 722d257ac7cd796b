"""Decoding files with Pillow, so that a file is either whole or refused.

Pillow's MAX_IMAGE_PIXELS and LOAD_TRUNCATED_IMAGES are global, and the program's other threads may
rely on them. So they are never changed here, and the result does not depend on them.
"""

import importlib
import io
import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageFile

from ..._base.errors import BadValueError, describe_exception
from ..._base.limits import check_pixels
from ..._system.blame import pass_on_interruption
from ..tiff import pages as _tiff
from . import gif as _gif
from . import png as _png
from .signatures import image_format

_PLUGINS = {"WEBP": "WebP", "JPEG2000": "Jpeg2K"}  # the rest are named after their format
_CUT_SHORT = "the file is cut short"
_WEBP_SIGNATURE_SIZE = 16
_DECODER_BYTES_PER_PIXEL = 20  # as much as any decoder works in, besides the picture
_MARK = 0xA7  # Written where a decoder should write, to show whether it did.
_ORIENTATION, _WIDTH, _HEIGHT, _BITS, _PLANES = 0x0112, 256, 257, 258, 284
_STRIPS, _TILES, _TILE_SIDES = (273, 279), (324, 325), (323, 322)  # TIFF's tags
_TURNS = {
    2: PIL.Image.Transpose.FLIP_LEFT_RIGHT,
    3: PIL.Image.Transpose.ROTATE_180,
    4: PIL.Image.Transpose.FLIP_TOP_BOTTOM,
    5: PIL.Image.Transpose.TRANSPOSE,
    6: PIL.Image.Transpose.ROTATE_270,
    7: PIL.Image.Transpose.TRANSVERSE,
    8: PIL.Image.Transpose.ROTATE_90,
}
_INVERSE = {6: 8, 8: 6}


class _WebpFile(io.BytesIO):
    """A file that gives its first bytes in a short read, as a pipe may.

    Pillow 13 applies MAX_IMAGE_PIXELS if its first read holds the size, which `_load_webp` checks.
    """

    def read(self, size: int | None = -1, /) -> bytes:
        first_few = size is not None and size > 0 and self.tell() == 0
        return super().read(_WEBP_SIGNATURE_SIZE if first_few else size)


@cache
def _opener(format: str) -> Any:
    try:
        plugin = importlib.import_module(f"PIL.{_PLUGINS.get(format, format.title())}ImagePlugin")
    except ImportError:
        plugin = None
    if format not in PIL.Image.OPEN or not getattr(plugin, "SUPPORTED", True):
        raise BadValueError(f"this build of Pillow cannot read {format}; install a recent one")
    return PIL.Image.OPEN[format][0]


def _open(format: str, file: io.BytesIO) -> Any:
    picture = _opener(format)(file, "")  # PIL.Image.open would apply MAX_IMAGE_PIXELS.
    check_pixels(picture.height, picture.width)
    picture.info.pop("xmp", None)  # as in a JPEG, only EXIF itself turns an image
    return picture


@contextmanager
def _telling_memory_from_damage(pixels: int) -> Iterator[None]:
    """libwebp, libtiff and OpenJPEG fail for want of memory just as they do on a damaged file."""
    try:
        yield
    except (OSError, EOFError, RuntimeError):
        np.empty(pixels * _DECODER_BYTES_PER_PIXEL, np.uint8)  # This raises MemoryError, or not.
        raise


def _orientation(picture: PIL.Image.Image) -> int:
    if picture.format != "TIFF" and not picture.info.keys() & {"exif", "Raw profile type exif"}:
        return 1
    try:
        value = picture.getexif().get(_ORIENTATION, 1)
        return int(value) if value in _TURNS else 1
    except Exception as error:  # Damaged metadata is no reason to refuse intact pixels.
        pass_on_interruption(error)
        return 1


def turned_upright(picture: PIL.Image.Image) -> PIL.Image.Image:
    """A picture that the user has opened, as its EXIF orientation says to show it."""
    try:
        picture.load()  # Only then is a TIFF turned, or a PNG's late EXIF known.
    except (OSError, ValueError, SyntaxError) as error:
        raise BadValueError(f"cannot decode the image: {_cause(error)}") from None
    if (turn := _TURNS.get(_orientation(picture))) is None:
        return picture
    result = picture.transpose(turn)
    result.format = picture.format
    return result


def is_turned(data: bytes) -> bool:
    """Whether the file's header has an EXIF orientation that changes it."""
    try:
        format = image_format(data).name
        file = _WebpFile(data) if format == "WEBP" else io.BytesIO(data)
        return _orientation(_open(format, file)) in _TURNS
    except Exception as error:  # Decoding will say what is wrong with the file.
        pass_on_interruption(error)
        return False


def _decode_strictly(mode: str, tile: Any, data: bytes) -> None:
    """Raise if a tile's data is short or damaged. `frombytes` ignores LOAD_TRUNCATED_IMAGES."""
    codec, (left, top, right, bottom), offset, arguments = tile
    rest: Any = np.frombuffer(data, np.uint8)[offset:]  # Pillow 10 refuses a memoryview.
    PIL.Image.frombytes(mode, (right - left, bottom - top), rest, codec, arguments)


def _read_tiles(picture: Any, data: bytes) -> None:
    """Load the pixels. If LOAD_TRUNCATED_IMAGES hid the decoder's errors, look for them again."""
    # Of several tiles for one place, the last counts.
    tiles = {(tile[1], tile[3]): tile for tile in sorted(picture.tile, key=lambda tile: tile[2])}
    was_lenient = PIL.ImageFile.LOAD_TRUNCATED_IMAGES  # Another thread may switch it meanwhile.
    picture.load()
    if not (was_lenient or PIL.ImageFile.LOAD_TRUNCATED_IMAGES):
        return
    for tile in tiles.values():
        # The other decoders are written in Python or use libtiff, and always raise their errors.
        if tile[0] in ("raw", "gif"):
            _decode_strictly("L" if tile[0] == "gif" else picture.mode, tile, data)


def _load_png(data: bytes, deep: bool) -> Any:
    png = _png.parse(data, deep=deep)
    picture = _open("PNG", io.BytesIO(png.file))
    _, box, _, raw_mode = picture.tile[0]
    # Checking the rows costs more than decoding them, so it is left for when a mark survives.
    canvas = PIL.Image.new(picture.mode, picture.size, None)
    canvas.putpixel(png.last_decoded, _MARK)
    picture.im, marked = canvas.im, canvas.getpixel(png.last_decoded)
    picture.load()
    if picture.getpixel(png.last_decoded) == marked:
        _png.check_rows(png)
        tile = "zip", box, 0, (raw_mode, png.interlaced)
        _decode_strictly(picture.mode, tile, b"".join(png.streams))
    picture.info.update(bits=png.pixel_bits // len(picture.getbands()), split=png.split)
    if deep and raw_mode in ("RGB;16B", "RGBA;16B"):
        # Pillow keeps the high byte of each sample. Told the other byte order, it keeps the low.
        arguments = "zip", (raw_mode.replace("16B", "16L"), png.interlaced)
        stream = b"".join(png.streams)
        low_bytes = PIL.Image.frombytes(picture.mode, picture.size, stream, *arguments)
        picture.info["low_bytes"] = low_bytes
    return picture


def _load_webp(data: bytes) -> Any:
    """Check the size first, because libwebp allocates the canvas as it opens a file."""
    if len(data) < max(int.from_bytes(data[4:8], "little") + 8, 25):
        raise ValueError(_CUT_SHORT)
    # Where the width starts, its bits, where the height starts in it, and what is added to both.
    layouts = {b"VP8X": (24, 24, 24, 1), b"VP8L": (21, 14, 14, 1), b"VP8 ": (26, 14, 16, 0)}
    height = width = 0
    if layout := layouts.get(data[12:16]):
        start, bits, shift, added = layout
        sides = int.from_bytes(data[start : start + 6], "little")
        height, width = (sides >> shift) % 2**bits + added, sides % 2**bits + added
    check_pixels(height, width)
    with _telling_memory_from_damage(height * width):
        picture = _open("WEBP", _WebpFile(data))
        picture.load()  # libwebp refuses a file that is not whole.
    return picture


def _load_tiff(data: bytes) -> Any:
    data = _tiff.mended(data, _tiff.first_page(data))
    picture = _open("TIFF", io.BytesIO(data))
    tags = picture.tag_v2
    bits, turned = tags.get(_BITS, (1,))[0], _orientation(picture)
    if any(tile[0] == "libtiff" for tile in picture.tile):
        check_pixels(*(tags.get(side, 1) for side in _TILE_SIDES), what="tile")  # type: ignore
        starts, sizes = (tags.get(tag, ()) for tag in (_STRIPS if _STRIPS[0] in tags else _TILES))
        if max(map(sum, zip(starts, sizes, strict=False)), default=0) > len(data):
            raise ValueError(_CUT_SHORT)
    else:
        planes = len(picture.getbands()) if tags.get(_PLANES) == 2 else 1
        if planes > 1 and bits != 8:
            raise ValueError(f"Pillow misreads uncompressed planes of {bits} bits; compress it")
        areas = ((right - left) * (end - top) for _, (left, top, right, end), *_ in picture.tile)
        if sum(areas) < planes * math.prod(picture.size):
            raise ValueError("its strips or tiles do not cover the image")
    # Pillow applies MAX_IMAGE_PIXELS to a TIFF only if it has to allocate the pixels itself.
    picture.im = PIL.Image.new(picture.mode, (tags[_WIDTH], tags[_HEIGHT]), None).im
    with _telling_memory_from_damage(math.prod(picture.size)):
        _read_tiles(picture, data)
    picture.info.update(bits=bits, turned=turned)
    return picture


def _load_jpeg2000(data: bytes) -> Any:
    # OpenJPEG takes a cut between two tiles for the end. Coded data cannot hold either marker.
    if data.rfind(b"\xff\xd9") < max(data.rfind(b"\xff\x90\0\n"), 0) + 12:
        raise ValueError(_CUT_SHORT)
    picture = _open("JPEG2000", io.BytesIO(data))
    # This is our one call of an internal part of Pillow. Under LOAD_TRUNCATED_IMAGES no public one
    # shows this decoder's errors: `frombytes` cannot run it, and it may fail after the last pixel.
    _, box, _, arguments = picture.tile.pop()
    core: Any = PIL.Image.core  # type: ignore[attr-defined]
    if not hasattr(core, "jpeg2k_decoder"):
        raise BadValueError("this build of Pillow cannot read JPEG2000; install a recent one")
    decoder = core.jpeg2k_decoder(picture.mode, *arguments)
    picture.load_prepare()
    decoder.setimage(picture.im, box)
    decoder.setfd(io.BytesIO(data))
    with _telling_memory_from_damage(math.prod(picture.size)):
        if decoder.decode(b"")[1] < 0:
            raise OSError("its pixel data is damaged")
    return picture


def _load(format: str, data: bytes, deep: bool) -> Any:
    if format == "PNG":
        return _load_png(data, deep)
    if format == "TIFF":
        return _load_tiff(data)
    if format == "JPEG2000":
        return _load_jpeg2000(data)
    if format == "GIF":
        data = _gif.first_frame(data)
    if format == "WEBP":
        return _load_webp(data)
    picture = _open(format, io.BytesIO(data))
    if format == "PPM" and picture.tile[0][0] != "raw" and picture.mode == "RGB":
        picture.info["bits"] = int(picture.tile[0][3][-1]).bit_length()
    if format == "AVIF":  # Its library refuses a file that is not whole.
        with _telling_memory_from_damage(math.prod(picture.size)):
            picture.load()
    else:
        _read_tiles(picture, data)
    return picture


def _cause(error: Exception) -> str:
    if isinstance(error.__cause__ or error, struct.error | IndexError | EOFError):
        return "the file is cut short or damaged"
    plain = type(error) in (ValueError, OSError, SyntaxError) and str(error)
    return plain or describe_exception(error)


def load(format: str, data: bytes, *, upright: bool, deep: bool = False) -> PIL.Image.Image:
    """Decode the first frame. In formats that may be over 8 bits deep, `info["bits"]` is set.

    With `deep`, a PNG of 16-bit grey and alpha has a band for each byte, and `info["split"]`. One
    of 16-bit colour has a second picture in `info["low_bytes"]`.
    """
    try:
        picture: PIL.Image.Image = _load(format, data, deep)
    except (MemoryError, BadValueError):
        raise
    except Exception as error:  # Pillow's readers raise many types on damaged files.
        raise BadValueError(f"cannot decode the {format} image: {_cause(error)}") from None
    # Pillow turns a TIFF upright as it loads it, and forgets the tag.
    turned = picture.info.get("turned", 1)
    turn = _TURNS.get(_orientation(picture) if upright else _INVERSE.get(turned, turned))
    if turn is None:
        return picture
    result = picture.transpose(turn)
    result.format = format
    if "low_bytes" in picture.info:
        result.info["low_bytes"] = picture.info["low_bytes"].transpose(turn)
    return result
