"""The one checksum of stored bytes."""

from typing import Any

from .._native import lib, pointer

BLOCK_SIZE = 16 << 10  # Large arrays have a checksum for each block of this many bytes.


def checksum(data: Any) -> int:
    """XXH3, in 64 bits, of a contiguous buffer."""
    buffer = pointer(data)
    return int(lib.fastio_checksum(buffer, len(buffer), 0))
