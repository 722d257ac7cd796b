"""The height and width that an image file will have once it is decoded, from its header."""

import io

import numpy as np

from ..._base.errors import RowError
from ..._data.contents import Contents
from ..._data.fields import Image, Mask, is_planar
from ..._native import call_rows, lib, pointer
from ..._system.blame import pass_on_interruption
from ..codec import EncodedFile
from ..tiff.pages import first_page
from .column import IMAGE
from .decoding import decode_picture
from .signatures import image_format

_PNG_START = np.frombuffer(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", np.uint8)


def upright(field: Image | Mask, sizes: np.ndarray, orientations: np.ndarray) -> np.ndarray:
    """Stored `(rows, 2)` sizes, exchanged where the field's decoder makes a quarter turn."""
    turned = (orientations > 4) & (isinstance(field, Mask) or field.exif)
    return np.where(turned[:, None], sizes[:, ::-1], sizes)


def _probed(files: Contents) -> np.ndarray:
    """A `fastio_image` for each file. One that libfastio refuses or does not know has no size."""
    images, first = np.zeros(len(files.sizes), IMAGE), 0
    images["data"], images["size"] = files.addresses, files.sizes
    while len(rest := images[first:]):
        try:
            call_rows(lib.fastio_image_probe, pointer(rest, "fastio_image"), len(rest))
            break
        except RowError as error:
            first += error.row + 1
    return images


def _sizes(field: Image | Mask, images: np.ndarray) -> np.ndarray:
    return upright(field, np.stack([images["height"], images["width"]], 1), images["orientation"])


def sizes_in_starts(field: Image | Mask, starts: Contents) -> np.ndarray:
    """The sizes that files' first bytes settle, and zeros for the rest.

    The EXIF data of a PNG or a WebP may follow its pixels, so its start does not show a turn.
    """
    images = _probed(starts)
    sizes = _sizes(field, images)
    sizes[images["encoding"] != lib.FASTIO_ENCODING_JPEG] = 0
    if isinstance(field, Image) and not field.exif:
        signatures, sides = np.hsplit(starts.heads(len(_PNG_START) + 8), [len(_PNG_START)])
        pngs = (signatures == _PNG_START).all(axis=1)
        sizes[pngs] = sides[pngs].view(">i4")[:, ::-1].clip(0)
    return sizes


def _stored_size(data: bytes) -> tuple[int, int, int] | None:
    """The height, width and orientation of a file that is left to Pillow, if its header tells."""
    from . import gif, pillow_files

    format = image_format(data).name
    if format == "TIFF":
        page = first_page(data)
        # The pages of such a file may be the rows of one picture.
        paged = page.from_array and page.samples == 1
        return None if paged else (page.height, page.width, page.orientation)
    if format in ("JPEG", "PNG", "WEBP"):  # It is damaged or unusual, or libfastio would know it.
        return None
    file = io.BytesIO(gif.first_frame(data) if format == "GIF" else data)
    picture = pillow_files._open(format, file)
    return picture.height, picture.width, pillow_files._orientation(picture)


def _size_of_other(field: Image | Mask, data: bytes) -> tuple[int, ...]:
    try:
        if (stored := _stored_size(data)) is None:
            return tuple(decode_picture(field, data).shape[:2])
    except MemoryError:
        raise
    except Exception as error:  # Decoding will say what is wrong with the file, at its turn.
        pass_on_interruption(error)
        return 0, 0
    return tuple(upright(field, np.array([stored[:2]]), np.array(stored[2:]))[0])


def sizes_of_values(field: Image | Mask, values: list[np.ndarray | EncodedFile]) -> np.ndarray:
    """The sizes of arrays and of whole files. A file whose header is damaged gets zeros."""
    files = [value.data if isinstance(value, EncodedFile) else b"" for value in values]
    sizes, axis = _sizes(field, _probed(Contents.of_bytes(files))), int(is_planar(field))
    for row in np.flatnonzero(~sizes.all(axis=1)).tolist():
        if isinstance(value := values[row], EncodedFile):
            sizes[row] = np.minimum(_size_of_other(field, value.data), 2**31 - 1)
        else:
            sizes[row] = value.shape[axis : axis + 2]
    return sizes
