"""Reading all of a TIFF's samples as they are stored, with tifffile."""

import io
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._base.errors import BadValueError, describe_exception
from ..._base.extras import install_commands, needs_extra
from ..._base.limits import check, check_pixels
from .pages import CUT_SHORT, Page, full_pages, mended

_SAMPLES_PER_PIXEL = 4  # The limit on pixels allows for RGBA, so more bands count as more pixels.


def refusal(error: Exception) -> BadValueError:
    cause = str(error) if type(error) is ValueError else describe_exception(error)
    return BadValueError(f"cannot decode the TIFF image: {cause}")


def _missing(package: str, message: str) -> BadValueError:
    """Its cause is an ImportError, so that no sample is skipped for it."""
    error = BadValueError(message)
    error.__cause__ = ModuleNotFoundError(f"No module named {package!r}", name=package)
    return error


def _check_size(shape: Sequence[int], what: str) -> None:
    subject = f"the TIFF's {what} of {'x'.join(map(str, shape))} samples, at four to a pixel,"
    check("pixels", math.prod(shape) // _SAMPLES_PER_PIXEL, subject)


def _samples(page: Any, file_size: int) -> np.ndarray:
    """One page as `(depth, height, width, samples)`. tifffile would fill what it lacks with 0."""
    check_pixels(page.imagelength, page.imagewidth)
    _check_size(page.shape, "page")
    if page.is_tiled:
        _check_size(page.chunks, "tile")
    if page.dtype is None or not page.size:
        raise ValueError("it has no samples of a known type")
    pieces = list(zip(page.dataoffsets, page.databytecounts, strict=False))
    if len(pieces) < math.prod(page.chunked) or not all(map(all, pieces)):
        raise ValueError("its strips or tiles do not cover the image")
    # Uncompressed rows are read in one piece, whatever lengths the strips are said to have.
    end = pieces[0][0] + page.nbytes if page.is_contiguous else max(map(sum, pieces))
    if end > file_size:
        raise ValueError(CUT_SHORT)
    planes: np.ndarray = page.asarray(maxworkers=1).reshape(page.shaped)
    return np.moveaxis(planes, 0, -1).reshape(*page.shaped[1:4], -1)


def read_pages(data: bytes, pages: Sequence[Page]) -> np.ndarray:
    """The samples of pages of one shape, as `(pages, height, width, samples)`."""
    first = pages[0]
    check_pixels(first.height, first.width)
    _check_size((len(pages), first.height, first.width, first.samples), "image")
    try:
        import tifffile
    except ImportError:
        bands = f"{max(first.samples, len(pages))} band(s) of {first.bits} bits"
        message = needs_extra(f"reading this TIFF, with its {bands},", "tiff")
        raise _missing("tifffile", message)  # noqa: B904
    try:
        with tifffile.TiffFile(io.BytesIO(mended(data, first))) as file:
            arrays = [_samples(file.pages.get(page.number), len(data)) for page in pages]
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
    except (MemoryError, BadValueError):
        raise
    except Exception as error:  # The decoders raise many types on damaged files.
        if isinstance(error, ImportError) or "'imagecodecs' package" in str(error):
            cure = f"needs imagecodecs: run {install_commands(['imagecodecs'])}"
            raise _missing("imagecodecs", f"this TIFF's encoding ({error}) {cure}")  # noqa: B904
        raise refusal(error) from None


def read_array(data: bytes) -> np.ndarray:
    """The whole file, with an axis for pages and one for bands only where there are several."""
    try:
        pages = list(full_pages(data))
    except ValueError as error:
        raise refusal(error) from None
    array = read_pages(data, pages)
    return array.squeeze(tuple(axis for axis in (0, 3) if array.shape[axis] == 1))
