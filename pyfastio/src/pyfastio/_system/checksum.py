"""The one checksum of stored bytes."""

from typing import Any

import numpy as np

from .._native import lib, pointer

BLOCK_SIZE = 16 << 10  # Large arrays have a checksum for each block of this many bytes.


def checksum(data: Any) -> int:
    """XXH3, in 64 bits, of a contiguous buffer."""
    buffer = pointer(data)
    return int(lib.fastio_checksum(buffer, len(buffer), 0))


def block_checksums(data: Any) -> np.ndarray:
    """One for each block of a contiguous buffer, seeded with the block's number."""
    buffer = pointer(data)
    checksums = np.empty(-(-len(buffer) // BLOCK_SIZE), np.uint64)
    dest = pointer(checksums, "uint64_t")
    lib.fastio_checksum_blocks(buffer, len(buffer), BLOCK_SIZE, BLOCK_SIZE, 0, dest)
    return checksums
