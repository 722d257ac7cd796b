"""The few image files to which `datasets` gives other pixels than fastio's own decoding does."""

import re

import numpy as np

from ..._base.errors import BadValueError
from ..._data.contents import Contents
from ..._media.image.signatures import image_format

_JPEG, _XMP = (np.frombuffer(start, np.uint8) for start in (b"\xff\xd8\xff", b"http://ns."))
_APP1, _SCAN = 0xE1, 0xDA
_MOST_SEGMENTS = 64  # A header with more is left to Python.
_TURNED_BY_XMP = re.compile(rb'tiff:Orientation(="|>)[2-8]')
_PLAIN_PNG = re.compile(rb"\x89PNG.{20}\x08[\0\2]", re.DOTALL)  # 8 bits of grey or RGB


def _jpegs_without_xmp(files: Contents) -> np.ndarray:
    """All the files' headers are walked side by side, a segment at a time."""
    plain = np.zeros(len(files.sizes), bool)
    rows = (files.heads(len(_JPEG)) == _JPEG).all(axis=1).nonzero()[0]
    places = np.full(len(rows), 2)
    for _ in range(_MOST_SEGMENTS):
        if not len(rows):
            break
        rest = Contents(files.addresses[rows] + places, (files.sizes[rows] - places).clip(0), [])
        heads = rest.heads(4 + len(_XMP))
        marked, marker = heads[:, 0] == 0xFF, heads[:, 1]
        plain[rows[marked & (marker == _SCAN)]] = True
        is_xmp = (marker == _APP1) & (heads[:, 4:] == _XMP).all(axis=1)
        going = marked & (marker != _SCAN) & (marker != 0xFF) & ~is_xmp
        lengths = heads[:, 2].astype(np.int64) << 8 | heads[:, 3]
        rows, places = rows[going], (places + 2 + lengths)[going]
    return plain


def _differs(data: bytes, converted: bool) -> bool:
    try:
        format = image_format(data).name
    except BadValueError:  # Pillow, or a plugin of it, may know the format.
        return True
    if converted and format != "JPEG" and not _PLAIN_PNG.match(data):
        return True
    return bool(_TURNED_BY_XMP.search(data))


def need_the_library(files: Contents, converted: bool) -> np.ndarray:
    """Whether each does. They are `converted` if the Dataset has a `mode`, or makes arrays."""
    needed = ~_jpegs_without_xmp(files)
    if needed.any():
        needed[needed] = [_differs(data, converted) for data in files.of(needed).each()]
    return needed
