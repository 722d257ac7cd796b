"""Files opened by Pillow: whole or refused, whatever a script has set in Pillow's globals."""

import importlib
import io
import math
import struct
import threading
import types
from functools import cache
from typing import Any

import PIL.Image
import PIL.ImageFile

from ..._base.errors import BadValueError, describe_exception
from ..._base.limits import check_pixels
from . import png as _png

_PLUGINS = {"WEBP": "WebP", "JPEG2000": "Jpeg2K"}  # the rest are named after their format
_CUT_SHORT = "the file is cut short"
_MARK = 0xA7
_ORIENTATION, _BITS, _PLANES = 0x0112, 258, 284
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

# Pillow's two settings are global, and other threads of the program may rely on them. So its check
# of sizes gives way to ours only on a thread that is inside `load`, and tiles are read by a copy of
# its function that never sees LOAD_TRUNCATED_IMAGES.
_thread = threading.local()
_pillows_check: Any = getattr(PIL.Image, "_decompression_bomb_check", None)
_read_tiles = types.FunctionType(
    PIL.ImageFile.ImageFile.load.__code__,
    {**vars(PIL.ImageFile), "LOAD_TRUNCATED_IMAGES": False},
    closure=PIL.ImageFile.ImageFile.load.__closure__,
)


def _check_size(size: tuple[int, int], *more: Any, **options: Any) -> None:
    if getattr(_thread, "loading", False):
        check_pixels(size[1], size[0])
    else:
        _pillows_check(size, *more, **options)


PIL.Image._decompression_bomb_check = _check_size


class _TiffFile(io.BytesIO):
    """Pillow only warns of a directory that is cut short, and goes on without the lost tags."""

    opening = True

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        if self.opening and len(data) < (size or 0):
            raise ValueError(_CUT_SHORT)
        return data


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
    picture = _opener(format)(file, "")
    check_pixels(picture.height, picture.width)
    picture.info.pop("xmp", None)  # as in a JPEG, only EXIF itself turns an image
    return picture


def _orientation(picture: PIL.Image.Image) -> int:
    if picture.format != "TIFF" and not picture.info.keys() & {"exif", "Raw profile type exif"}:
        return 1
    try:
        return int(picture.getexif().get(_ORIENTATION, 1))
    except Exception:  # Damaged metadata is no reason to refuse sound pixels.
        return 1


def _load_png(data: bytes) -> Any:
    png = _png.parse(data)
    picture = _open("PNG", io.BytesIO(png.file))
    # Counting the rows costs as much as decoding them, so it is left for when a mark survives.
    canvas = PIL.Image.new(picture.mode, picture.size, None)
    canvas.putpixel(png.last_decoded, _MARK)
    picture.im, marked = canvas.im, canvas.getpixel(png.last_decoded)
    _read_tiles(picture)
    if picture.getpixel(png.last_decoded) == marked:
        _png.check_rows(png)
    picture.info["bits"] = png.pixel_bits // len(picture.getbands())
    return picture


def _check_webp(data: bytes) -> None:
    """libwebp makes room for the canvas as it opens a file."""
    if len(data) < max(int.from_bytes(data[4:8], "little") + 8, 25):
        raise ValueError(_CUT_SHORT)
    # Where the width starts, its bits, where the height starts in it, and what is added to both.
    layouts = {b"VP8X": (24, 24, 24, 1), b"VP8L": (21, 14, 14, 1), b"VP8 ": (26, 14, 16, 0)}
    if layout := layouts.get(data[12:16]):
        start, bits, shift, added = layout
        sides = int.from_bytes(data[start : start + 6], "little")
        check_pixels((sides >> shift) % 2**bits + added, sides % 2**bits + added)


def _load_tiff(data: bytes) -> Any:
    picture = _open("TIFF", file := _TiffFile(data))
    file.opening, tags = False, picture.tag_v2
    bits, turned = tags.get(_BITS, (1,))[0], _orientation(picture)
    if picture.use_load_libtiff:
        check_pixels(*(tags.get(side, 1) for side in _TILE_SIDES), what="tile")  # type: ignore
        starts, sizes = (tags.get(tag, ()) for tag in (_STRIPS if _STRIPS[0] in tags else _TILES))
        if max(map(sum, zip(starts, sizes, strict=False)), default=0) > len(data):
            raise ValueError(_CUT_SHORT)
        picture.load()
    else:
        planes = len(picture.getbands()) if tags.get(_PLANES) == 2 else 1
        if planes > 1 and bits != 8:
            raise ValueError(f"Pillow misreads uncompressed planes of {bits} bits; compress it")
        areas = ((right - left) * (end - top) for _, (left, top, right, end), *_ in picture.tile)
        if sum(areas) < planes * math.prod(picture.size):
            raise ValueError("its strips or tiles do not cover the image")
        _read_tiles(picture)
    picture.info.update(bits=bits, turned=turned)
    return picture


def _load(format: str, data: bytes) -> Any:
    if format == "PNG":
        return _load_png(data)
    if format == "TIFF":
        return _load_tiff(data)
    if format == "WEBP":
        _check_webp(data)
    # OpenJPEG takes a cut between two tiles for the end. Coded data cannot hold either marker.
    if format == "JPEG2000" and data.rfind(b"\xff\xd9") < max(data.rfind(b"\xff\x90\0\n"), 0) + 12:
        raise ValueError(_CUT_SHORT)
    picture = _open(format, io.BytesIO(data))
    if format == "PPM" and picture.tile[0][0] != "raw" and picture.mode == "RGB":
        picture.info["bits"] = int(picture.tile[0][3][-1]).bit_length()
    if format in ("WEBP", "AVIF"):  # their libraries decode, and refuse what is not whole
        picture.load()
    else:
        _read_tiles(picture)
    return picture


def _cause(error: Exception) -> str:
    if isinstance(error.__cause__ or error, struct.error | IndexError | EOFError):
        return "the file is cut short or damaged"
    plain = type(error) in (ValueError, OSError, SyntaxError) and str(error)
    return plain or describe_exception(error)


def load(format: str, data: bytes, *, upright: bool) -> PIL.Image.Image:
    """The first frame. `info["bits"]` is the file's depth, in formats where it may be over 8."""
    _thread.loading = True
    try:
        picture: PIL.Image.Image = _load(format, data)
    except (MemoryError, BadValueError):
        raise
    except Exception as error:  # Pillow's readers raise many types on damaged files.
        raise BadValueError(f"cannot decode the {format} image: {_cause(error)}") from None
    finally:
        _thread.loading = False
    # Pillow turns a TIFF upright as it loads it, and forgets the tag.
    turned = picture.info.get("turned", 1)
    turn = _TURNS.get(_orientation(picture) if upright else _INVERSE.get(turned, turned))
    if turn is None:
        return picture
    result = picture.transpose(turn)
    result.format = format
    return result
