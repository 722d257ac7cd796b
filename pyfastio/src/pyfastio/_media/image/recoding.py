"""JPEGs whose coefficients are stored for vector code, as docs/recoded.md specifies."""

import numpy as np

from ..._base.errors import among_rows
from ..._native import call_rows, ffi, lib, pointer
from .column import check_pixel_limit, max_scans

# A few smooth photos nearly double, but would cost far more than the rest if left progressive.
_MOST_GROWTH = 2
# A thumbnail decodes quickly as it is, and is seldom the only one of its dataset.
_THUMBNAIL_BYTES, _MOST_THUMBNAIL_GROWTH = 4096, 1.3


def recoded(jpeg: bytes) -> bytes | None:
    """None for a file that is better left as it is. The file is known to be undamaged."""
    growth = _MOST_THUMBNAIL_GROWTH if len(jpeg) < _THUMBNAIL_BYTES else _MOST_GROWTH
    out, size = np.empty(int(len(jpeg) * growth), np.uint8), ffi.new("size_t *")
    source, dest = pointer(jpeg, "uint8_t"), pointer(out, "uint8_t")
    call_rows(lib.fastio_recode, source, len(jpeg), max_scans(), dest, len(out), size)
    return out[: size[0]].tobytes() or None


def check_recoded_sizes(images: np.ndarray) -> None:
    """Compare the size that each recoded image is said to have with its own header."""
    for row in (images["encoding"] == lib.FASTIO_ENCODING_RECODED).nonzero()[0].tolist():
        with among_rows([row]):
            call_rows(lib.fastio_recoded_check, pointer(images[row:], "fastio_image"))


def restored(image: np.ndarray) -> bytes:
    """A JPEG with the same coefficients and metadata, from one `fastio_image`."""
    check_pixel_limit(image)
    source, size = pointer(image, "fastio_image"), ffi.new("size_t *", int(image["size"][0]) + 1024)
    while True:
        out = np.empty(size[0], np.uint8)
        call_rows(lib.fastio_recoded_restore, source, pointer(out, "uint8_t"), len(out), size)
        if size[0] <= len(out):
            return out[: size[0]].tobytes()
