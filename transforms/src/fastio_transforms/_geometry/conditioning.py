"""The sizes and offsets that AspectBuckets adds, and keeping them true under later steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import Chunk, Flip, Sizes, flat
from pyfastio.fields import Array, Field

ORIGINAL_SIZE, CROP_TOP_LEFT = "original_size", "crop_top_left"
_PAIR = Array("int64", (2,))


@dataclass(frozen=True, kw_only=True)
class CropOffsets(Array):
    """Where the field `picture` was cut from its resized original. Never in a source."""

    picture: str = ""


def conditioning_fields(picture: str) -> dict[str, Field]:
    return {ORIGINAL_SIZE: _PAIR, CROP_TOP_LEFT: CropOffsets("int64", (2,), picture=picture)}


def covering(sizes: Sizes, bucket: Sizes) -> Sizes:
    """The smallest size of each picture's shape that covers its bucket, to the nearest pixel."""
    height = (2 * sizes.height * bucket.width + sizes.width) // (2 * sizes.width)
    width = (2 * sizes.width * bucket.height + sizes.height) // (2 * sizes.height)
    return Sizes(np.maximum(height, bucket.height), np.maximum(width, bucket.width))


def _described(fields: Mapping[str, Field], names: Sequence[str]) -> str | None:
    """Which of `names` the offsets belong to, if any."""
    offsets = fields.get(CROP_TOP_LEFT)
    if isinstance(offsets, CropOffsets) and offsets.picture in names:
        return offsets.picture
    return None


def check_offsets_stay_true(
    fields: Mapping[str, Field], names: Sequence[str], mirrors: bool
) -> None:
    """Refuse a step that moves `names`, unless `mirror_offsets` can follow it."""
    if not (picture := _described(fields, names)):
        return
    if not mirrors:
        raise UsageError(
            f"{CROP_TOP_LEFT!r} would no longer say where {picture!r} was cut; after "
            "AspectBuckets(conditioning=True), only flips may move it"
        )
    if any(fields.get(name) != kind for name, kind in conditioning_fields(picture).items()):
        raise UsageError(
            f"it must mirror {CROP_TOP_LEFT!r}, but an earlier step has converted that or "
            f"{ORIGINAL_SIZE!r}; put the flip first"
        )


def mirror_offsets(chunk: Chunk, names: Sequence[str], flip: Flip, sizes: Sizes) -> None:
    """Measure the offsets in the mirrored picture, as if the flip had come before the crop."""
    if not _described(chunk.fields, names):
        return
    original, offsets = (
        flat(chunk.arrays(name)).reshape(-1, 2) for name in (ORIGINAL_SIZE, CROP_TOP_LEFT)
    )
    room = np.stack(covering(Sizes(*original.T), sizes), axis=1) - np.stack(sizes, axis=1)
    mirrored = np.stack([flip.y, flip.x], axis=1)
    chunk.columns[CROP_TOP_LEFT] = np.where(mirrored, room - offsets, offsets)
