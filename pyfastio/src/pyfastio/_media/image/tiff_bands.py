"""The TIFFs of which Pillow would drop, reorder or narrow a band, as the pixels of a field."""

import contextlib
import itertools

import numpy as np

from ..._base.errors import BadValueError
from ..._data.fields import Image, Mask
from ..tiff.pages import Page, first_page, full_pages
from ..tiff.reading import read_pages, refusal
from .bands import as_colours, declaration
from .mask_colours import COLOURS_CURE

_MOST_PAGED_BANDS = 16
_WHOLE_RANGE = {"uint8", "uint16"}  # The one can be scaled to the other.


def _count_pages(data: bytes, most: int) -> int:
    count = 0
    with contextlib.suppress(ValueError):  # Damage to later pages costs the first nothing.
        for _ in itertools.islice(full_pages(data), most):
            count += 1
    return count


def _has_a_page_for_each_row(data: bytes, page: Page) -> bool:
    """Whether it is what tifffile writes for an array with its bands last, unless told of them."""
    narrow = 1 < page.width <= _MOST_PAGED_BANDS and page.width < page.height
    if not (page.from_array and page.samples == 1 and narrow):
        return False
    return _count_pages(data, page.width + 1) > page.width


def _pillow_reads(page: Page, field: Image) -> bool:
    if field.dtype not in _WHOLE_RANGE or page.bits > 32 or not field._has_colours:
        return False
    if page.samples == 1 or not (page.grey or page.rgb):
        return True
    if not page.unsigned or page.samples > {8: 6, 16: 4}.get(page.bits, 0):
        return False
    if page.grey:
        return page.has_alpha and page.extra == 2 and page.bits == 8 and not page.planar
    if page.bits == 16 and (field.dtype == "uint16" or (page.planar and not page.compressed)):
        return False
    if page.planar and page.samples > 3 and not (page.extra == 0 and page.compressed):
        return page.samples == 4 and page.extra == 2
    return page.extra != 0 or field.channels < 4


def _misfit(bands: np.ndarray, cause: str) -> BadValueError:
    kind = declaration(bands.shape[2], bands.dtype)
    return BadValueError(
        f"the TIFF has {cause}; in the source's `fields`, declare it as {kind} or Array"
    )


def _of_channels(bands: np.ndarray, page: Page, field: Image) -> np.ndarray:
    if (count := bands.shape[2]) == field.channels:
        return bands
    if not field._has_colours:
        raise _misfit(bands, f"{count} band(s), but the field has {field.channels} channels")
    if not page.rgb and count > 1 + page.has_alpha:
        cause = f"{count} bands that are not colours, but the field has {field.channels} channel(s)"
        raise _misfit(bands, cause)
    return as_colours(bands, 3 if page.rgb and count >= 3 else 1, field.channels)


def _check_dtype(bands: np.ndarray, page: Page, field: Image) -> None:
    dtype = field.dtype
    scalable = {bands.dtype.name, dtype} <= _WHOLE_RANGE and page.bits in (8, 16)
    # A sensor's bands seldom fill their 16 bits, so the high byte would keep little of them.
    narrows_bands = dtype == "uint8" and not field._has_colours
    if bands.dtype != dtype and (narrows_bands or not scalable):
        cause = f"{page.bits}-bit samples of {bands.dtype}, but the field holds {dtype}"
        raise _misfit(bands, cause)


def _of_dtype(bands: np.ndarray, dtype: str) -> np.ndarray:
    if bands.dtype == dtype:
        return bands
    return (bands >> 8).astype(np.uint8) if dtype == "uint8" else bands * np.uint16(257)


def _upright(bands: np.ndarray, orientation: int) -> np.ndarray:
    bands = bands.swapaxes(0, 1) if 5 <= orientation <= 8 else bands
    bands = bands[:, ::-1] if orientation in (2, 3, 6, 7) else bands
    return bands[::-1] if orientation in (3, 4, 7, 8) else bands


def _fitted(bands: np.ndarray, page: Page, field: Image) -> np.ndarray:
    _check_dtype(bands, page, field)
    bands = _of_dtype(_of_channels(bands, page, field), field.dtype)
    return _upright(bands, page.orientation) if field.exif else bands


def _stacked_pages(data: bytes) -> np.ndarray:
    return read_pages(data, list(full_pages(data)))[:, :, :, 0]


def _paged_bands(data: bytes, page: Page, channels: int) -> np.ndarray:
    """Grey pages as the bands of a field without colours, whose count says how they are laid."""
    pages = _stacked_pages(data)
    by_row = page.from_array and page.width == channels and len(pages) > 1
    if by_row and len(pages) == channels:
        raise BadValueError(
            f"the TIFF's pages of {pages.shape} could be its rows or its bands; write it with "
            "planarconfig='contig' or 'separate', or declare it as Array"
        )
    by_row |= len(pages) != channels and _has_a_page_for_each_row(data, page)
    return pages if by_row else np.moveaxis(pages, 0, 2)


def _read_bands(data: bytes, page: Page, field: Image) -> np.ndarray | None:
    if page.grey and page.samples == 1 and not field._has_colours:
        return _paged_bands(data, page, field.channels)
    if _has_a_page_for_each_row(data, page):
        return _stacked_pages(data)
    if page.grey and page.samples == 1 and field.channels == 4 == _count_pages(data, 5):
        return np.moveaxis(_stacked_pages(data), 0, 2)
    return None if _pillow_reads(page, field) else read_pages(data, [page])[0]


def decode(data: bytes, field: Image | Mask) -> np.ndarray | None:
    """The field's pixels, or None for a file that is left to Pillow."""
    try:
        page = first_page(data)
        if isinstance(field, Mask):
            if page.samples > 1 and not field.colors:
                raise BadValueError(
                    f"a mask needs one band of labels, but this has {page.samples}; {COLOURS_CURE}"
                )
            return None
        bands = _read_bands(data, page, field)
    except BadValueError:
        raise
    except ValueError as error:
        raise refusal(error) from None
    return None if bands is None else _fitted(bands, page, field)


def left_out(data: bytes) -> str | None:
    """What a field of RGB photos would leave out of this file, and how to keep it."""
    try:
        page = first_page(data)
    except ValueError:
        return None
    if page.rgb and page.samples > 3 and not page.has_alpha:
        kind = declaration(page.samples, "uint16" if page.bits == 16 else "uint8")
        return (
            f"has TIFFs of {page.samples} bands, of which only the first three are read. In the "
            f"source's `fields`, declare it as {kind} or Array to keep all, or as fio.fields.Image"
        )
    if _count_pages(data, 2) > 1 and not _has_a_page_for_each_row(data, page):
        return (
            "has TIFFs of several pages, of which only the first is read. In the source's "
            "`fields`, declare it as fio.fields.Array to keep all, as fio.fields.Image(channels=, "
            "dtype=) if they hold an image's bands, or as fio.fields.Image"
        )
    return None
