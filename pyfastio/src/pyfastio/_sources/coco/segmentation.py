"""From a COCO segmentation to run lengths."""

from typing import Any

import numpy as np

from ..._base.extras import missing_extra

# pycocotools takes memory in proportion to a polygon's perimeter, and does not survive NaN.
FARTHEST_VERTEX = 1e6
_MOST_DIGITS = 7


def rasteriser() -> Any:
    try:
        from pycocotools import mask
    except ImportError as error:
        raise missing_extra("masks=True", "coco", error) from None
    return mask


def _decompressed(text: bytes) -> np.ndarray:
    """Decode COCO's compressed counts: each character has five bits of a number and a flag."""
    codes = np.frombuffer(text, np.uint8).astype(np.int64) - ord("0")
    if not len(codes) or codes.min() < 0 or codes.max() > 63 or codes[-1] & 32:
        raise ValueError("its counts are not COCO's compressed text")
    ends = np.flatnonzero(codes < 32) + 1
    digits = np.diff(ends, prepend=0)
    if digits.max() > _MOST_DIGITS:
        raise ValueError("one of its counts is too large")
    starts = ends - digits
    shifts = 5 * (np.arange(len(codes)) - starts.repeat(digits))
    lengths: np.ndarray = np.add.reduceat((codes & 31) << shifts, starts)
    lengths -= (codes[ends - 1] >> 4) << (5 * digits)
    # From the fourth on, each is the difference from the last run of the same value.
    lengths[1::2], lengths[2::2] = lengths[1::2].cumsum(), lengths[2::2].cumsum()
    return lengths


def _from_polygons(polygons: list[Any], height: int, width: int) -> np.ndarray:
    outlines = []
    for polygon in polygons if isinstance(polygons[0], list) else [polygons]:
        vertices = np.array(polygon, np.float64)
        if vertices.ndim != 1 or len(vertices) % 2 or not (abs(vertices) < FARTHEST_VERTEX).all():
            raise ValueError(f"{polygon!r:.60} is not a list of pixel coordinates x, y, x, y...")
        if len(vertices) >= 6:  # Fewer enclose nothing, and pycocotools takes four for a box.
            outlines.append(vertices)
    if not outlines:
        return np.array([height * width])
    mask = rasteriser()
    return _decompressed(mask.merge(mask.frPyObjects(outlines, height, width))["counts"])


def run_lengths(segmentation: Any, height: int, width: int) -> np.ndarray:
    """A segmentation's runs of 0 and 1. Raises ValueError or TypeError if it is malformed."""
    if isinstance(segmentation, list):
        return _from_polygons(segmentation, height, width)
    if not isinstance(segmentation, dict) or "counts" not in segmentation:
        raise ValueError("it is neither a list of polygons nor an object with 'counts'")
    size, counts = segmentation.get("size", [height, width]), segmentation["counts"]
    if [float(side) for side in size] != [height, width]:
        raise ValueError(f"its size is {size}, but the image's is {[height, width]}")
    lengths = _decompressed(counts.encode()) if isinstance(counts, str) else np.array(counts, float)
    whole = lengths.ndim == 1 and (lengths == abs(lengths.round())).all()
    if not whole or lengths.sum() != height * width:
        raise ValueError(f"its counts do not add up to the image's {height}x{width} pixels")
    return lengths
