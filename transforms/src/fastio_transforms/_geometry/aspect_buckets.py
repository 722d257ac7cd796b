"""Aspect-ratio buckets, as diffusion training uses them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from pyfastio import Source, UsageError
from pyfastio._ops import (
    LEAD_UP,
    Chunk,
    ChunkOp,
    Crop,
    DeviceChunk,
    Draws,
    Images,
    Move,
    RegionOp,
    Resize,
    Sizes,
    UserStep,
    checked_operations,
    describe_fields,
    image_sizes,
    integer,
)
from pyfastio.fields import Field, Image, Mask

from .._shared.settings import On, as_list, filter_name
from .base import GeometricOp
from .conditioning import CROP_TOP_LEFT, ORIGINAL_SIZE, conditioning_fields, covering
from .crops import centred

_ROWS_AT_ONCE = 1 << 14  # of the table of every size against every bucket


def _checked_sizes(sizes: Any) -> tuple[tuple[int, int], ...]:
    # The order numbers the buckets, so it must be the same on every rank.
    listed = [] if isinstance(sizes, set | frozenset | Mapping) else as_list(sizes)
    pairs = list(map(as_list, listed))
    if not pairs or any(len(pair) != 2 for pair in pairs):
        raise UsageError(f"sizes must be a list of (height, width) pairs, not {sizes!r}")
    return tuple((integer("a height", h, 1), integer("a width", w, 1)) for h, w in pairs)


def _factor(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """How many times the larger is the smaller. Unlike a logarithm, it is the same everywhere."""
    return np.asarray(np.maximum(one, other) / np.minimum(one, other))


def _nearest(sizes: Sizes, buckets: np.ndarray) -> np.ndarray:
    """The place of each size's bucket: the nearest in shape, then in area, then the first."""
    height, width = (side[:, None].astype(np.float64) for side in sizes)
    by_shape = _factor(height * buckets[:, 1], width * buckets[:, 0])
    by_area = _factor(height * width, buckets.prod(axis=1))
    by_area[by_shape > by_shape.min(axis=1, keepdims=True)] = np.inf
    return np.asarray(by_area.argmin(axis=1))


def _buckets_of(sizes: np.ndarray, buckets: np.ndarray) -> np.ndarray:
    """`_nearest` for a whole source, in which sizes repeat. A damaged image gets -1."""
    keys, places = np.unique(sizes[:, 0].astype(np.int64) << 32 | sizes[:, 1], return_inverse=True)
    height, width = (keys >> 32).clip(1), (keys & 0xFFFFFFFF).clip(1)
    found = np.empty(len(keys), np.int64)
    for start in range(0, len(keys), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        found[rows] = _nearest(Sizes(height[rows], width[rows]), buckets)
    return np.where(sizes.all(axis=1), found[places], -1)


def _whole_pictures(fields: Mapping[str, Field], names: Iterable[str]) -> list[str]:
    """The images among `names`, or if there are none, the masks that follow no boxes."""
    kinds = {name: fields.get(name) for name in names}
    images = [name for name, kind in kinds.items() if isinstance(kind, Image)]
    return images or [n for n, kind in kinds.items() if isinstance(kind, Mask) and not kind.per]


def _check_sizes_kept(steps: Iterable[ChunkOp], name: str) -> None:
    for op in steps:
        if op.on is not None and name not in op.on:
            continue
        for branch in getattr(op, "_branches", list)():
            _check_sizes_kept(branch, name)
        if isinstance(op, UserStep | RegionOp | GeometricOp) and not (
            isinstance(op, GeometricOp) and op._keeps_sizes
        ):
            raise UsageError(
                f"AspectBuckets groups by the sizes that {name!r} has in the source, but "
                f"{op._title} comes before it and may change them; put {op._title} after it, or "
                f"give {op._title} an on= without {name!r}"
            )


class AspectBuckets(GeometricOp):
    """Resize and crop each image to the one of `sizes` whose aspect ratio is nearest to its own.

    The image keeps its shape, and is resized until it just covers that size. The pixels are within
    one level of Pillow's `resize().crop()`. Give the same object to `fio.Grouped` as `by=`, so that
    each batch has one size (docs/aspect-buckets.md).

    Args:
        sizes: A list of `(height, width)` in pixels. Among those of one aspect ratio, an image gets
            the nearest in area.
        random_crop: Whether the crop lies at a random place, rather than in the middle.
        conditioning: Whether to add the fields `original_size`, `(height, width)` before resizing,
            and `crop_top_left`, the crop's `(top, left)` in the resized image, as SDXL takes them.
            A later flip mirrors the offsets, and any other later move of the image is an error.
        interpolation: `"bilinear"`, `"bicubic"` or `"nearest"`, or torchvision's or Pillow's
            constant for one. Masks always use nearest.
        on: The field or fields to move. By default every image, mask, boxes and keypoints field.

    Example:
        buckets = T.AspectBuckets([(64, 64), (48, 80), (80, 48)], conditioning=True)
        batch = fio.Loader("train.fio", fio.Grouped(4, by=buckets), pipeline=[buckets]).peek()
        assert batch["image"].shape[1:3] in buckets.sizes and batch["crop_top_left"].ndim == 2
    """

    _decoder_move = "resize"

    def __init__(
        self,
        sizes: Iterable[Sequence[int]],
        *,
        random_crop: bool = False,
        conditioning: bool = False,
        interpolation: Any = "bilinear",
        on: On = None,
    ) -> None:
        super().__init__(on=on)
        self.sizes = _checked_sizes(sizes)
        self.random_crop, self.conditioning = bool(random_crop), bool(conditioning)
        self.interpolation = filter_name(interpolation)

    def _groups_of(self, source: Source, steps_before: Sequence[ChunkOp]) -> np.ndarray:
        """Each sample's place in `sizes`, for `fio.Grouped`."""
        names = _whole_pictures(source.fields, self.on or source.fields)
        if not names:
            among = f"on={list(self.on)} names none of" if self.on else "it has only"
            raise UsageError(
                f"to group samples, AspectBuckets needs an image or a mask of the source's own, "
                f"but {among} {describe_fields(source.fields)}"
            )
        # The pictures that `on` names must have one size. Of the others, any may go unread.
        names = names[:1] if self.on else names
        for name in names:
            _check_sizes_kept(checked_operations(steps_before), name)
        buckets = np.array(_checked_sizes(self.sizes), np.int64)
        groups, *others = (_buckets_of(image_sizes(source, name), buckets) for name in names)
        for name, other in zip(names[1:], others, strict=True):
            if (differs := (groups != other) & (groups >= 0) & (other >= 0)).any():
                raise UsageError(
                    f"{names[0]!r} and {name!r} belong in different buckets in "
                    f"{source._describe(int(differs.argmax()))}; tell AspectBuckets which fields "
                    "to move with on="
                )
            groups = np.maximum(groups, other)
        # A damaged image joins the fullest bucket, where a substitute is likeliest to be found.
        return np.where(groups < 0, np.bincount(groups[groups >= 0], minlength=1).argmax(), groups)

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        # This copy keeps the sizes that the samples were grouped by, even if a list is changed.
        self._buckets = np.array(_checked_sizes(self.sizes), np.int64)
        fields = super()._declare(fields, names)
        if not self.conditioning:
            return fields
        inputs, steps = LEAD_UP.get()[-1]
        # Clips come here disguised as their frames, which can be given no new fields.
        if not (pictures := _whole_pictures(steps[-1].outputs if steps else inputs, names)):
            raise UsageError("conditioning=True needs an image or a mask among the fields it moves")
        self._picture = pictures[0]
        added = conditioning_fields(self._picture)
        if taken := [name for name in added if name in fields]:
            raise UsageError(
                f"conditioning=True adds the field {taken[0]!r}, but there is one already; rename "
                "that in the source"
            )
        return {**fields, **added}

    def _moves(self, sizes: Sizes, draws: Draws) -> Sequence[Move]:
        bucket = Sizes(*self._buckets[_nearest(sizes, self._buckets)].T)
        cover = covering(sizes, bucket)
        if self.random_crop:
            top, left = (draws.uniforms(0, 2) * (np.subtract(cover, bucket) + 1)).astype(np.int64)
        else:
            top, left = centred(cover.height, bucket.height), centred(cover.width, bucket.width)
        return [Resize(*cover, filter_name(self.interpolation)), Crop(top, left, *bucket)]

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: Any) -> None:
        for name in names:
            if isinstance(column := chunk.columns[name], Images):
                # A flip that came first then joins the same call, and the pixels are the same.
                chunk.columns[name] = column.resizing_flipped()
        ((_, sizes, (resize, crop)),) = parameters
        # A thin mask that covers its bucket may be hundreds of times as large as that.
        on_host = not isinstance(chunk, DeviceChunk)
        masks = [name for name in names if on_host and isinstance(chunk.fields[name], Mask)]
        for name in masks:
            chunk.resize_mask_to_window(name, resize, crop)
        rest = [name for name in names if name not in masks]
        super()._apply(chunk, rest, [(rest, sizes, (resize, crop))])
        if self.conditioning:
            chunk.columns[ORIGINAL_SIZE] = np.stack(sizes, axis=1).astype(np.int64)
            chunk.columns[CROP_TOP_LEFT] = np.stack([crop.top, crop.left], axis=1)
