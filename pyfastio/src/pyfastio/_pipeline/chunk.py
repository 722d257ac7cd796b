"""A few consecutive rows of a batch, as operations see them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from dataclasses import field as dataclass_field
from typing import Any

import numpy as np

from .._base.errors import BlameField
from .._data.chains import Chain, Unfinished
from .._data.columns import Arrays, Column, Deferred, flat, from_flat, resolve, shapes_of
from .._data.fields import Boxes, Field, Image, Keypoints, Mask, is_planar
from .._data.gather import Piece, gather
from .._data.move_pixels import move_pixels, nearest_window, scale_pixels
from .._data.move_points import keep_items, lineage, move_boxes, move_keypoints, swap_sides
from .._data.moved_masks import MaskPixels, MovedMasks, widened
from .._data.moves import Crop, Flip, Move, Resize, Scale, Sizes
from .._media.image.chained import ChainedImages
from .._media.image.column import Images
from .._media.image.decoding import runs_in_c
from .._media.image.framed import FramedImages
from .._media.image.png_webp import MaskFiles
from .._system.sharing import work_clock


class Stopwatch:
    """Splits a thread's time among stages."""

    def __init__(self) -> None:
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self._last = work_clock()

    def lap(self, stage: str) -> None:
        now = work_clock()
        self.seconds[stage] += now - self._last
        self._last = now


@dataclass
class Chunk:
    columns: dict[str, Column]
    fields: dict[str, Field]  # the kinds that the running operation receives
    ids: np.ndarray
    positions: np.ndarray
    valid: np.ndarray
    epoch: int
    fuse: bool
    stopwatch: Stopwatch = dataclass_field(default_factory=Stopwatch)
    # Whether to decode and make only what the last step keeps. The bytes are the same, but damage
    # that a release met and replaced might be missed, so only newer operations turn this on.
    frugal: bool = False

    def __len__(self) -> int:
        return len(self.ids)

    def perform(self, op: Any, names: Sequence[str], parameters: Any) -> None:
        """Apply a step to these rows. A DeviceChunk applies the step's device form instead."""
        op._apply(self, names, parameters)

    def _numeric(self, name: str) -> Arrays | Deferred:
        column = self.columns[name]
        assert not isinstance(column, list)
        return column

    def arrays(self, name: str) -> Arrays:
        """A numeric field's values, doing any work that was put off."""
        column = self._numeric(name)
        if isinstance(column, Deferred):
            self.stopwatch.lap("transform")
            with BlameField(name):
                self.columns[name] = arrays = resolve(column)
            self.stopwatch.lap(column.stage)
            return arrays
        return column

    def chain(self, name: str) -> Chain:
        """A numeric field as a chain, to which a step can add its kernel."""
        return Chain.over(self._numeric(name), self.stopwatch.lap)

    def stop_fusing(self) -> None:
        for name, column in self.columns.items():
            if isinstance(column, Deferred):
                self.arrays(name)

    def reshaped(self, name: str, shapes: np.ndarray) -> Column:
        """A numeric field's values, in the same order, as samples of these shapes."""
        return from_flat(flat(self.arrays(name)), shapes)

    def gather(self, pieces: Sequence[Piece]) -> Column:
        """Build a column from chosen rows of other columns."""
        return gather(pieces)

    def _row_axis(self, name: str) -> int:
        return int(is_planar(self.fields[name]))

    def sizes(self, name: str) -> Sizes:
        """Each sample's height and width in an image or mask field."""
        column = self._numeric(name)
        if isinstance(column, Images):
            return column.sizes
        shapes, axis = shapes_of(column), self._row_axis(name)
        return Sizes(shapes[:, axis], shapes[:, axis + 1])

    def size_empty_masks(self, name: str, sizes: Sizes) -> None:
        """Give `sizes` to the masks of samples without objects, which may have come as `[]`."""
        shapes = shapes_of(self._numeric(name)).copy()
        if (empty := ~shapes.any(axis=1)).any():
            shapes[empty, 1:] = np.stack(sizes, axis=1)[empty]
            self.columns[name] = self.reshaped(name, shapes)

    def move(self, names: Sequence[str], move: Move, sizes: Sizes) -> None:
        """Move fields together on a canvas of `sizes`."""
        kept: dict[str, np.ndarray] = {}
        for name in names:
            field = self.fields[name]
            if isinstance(field, Boxes):
                self.columns[name], keep = move_boxes(self.arrays(name), move, sizes)
                # Boxes that follow others are dropped with those, never by themselves.
                if keep is not None and field.per is None and not keep.all():
                    kept[name] = keep
            elif isinstance(field, Keypoints):
                self.columns[name] = move_keypoints(self.arrays(name), move, sizes)
                if field.flip_order and isinstance(move, Flip):
                    mirrored = move.x ^ move.y  # both together are a rotation
                    self.columns[name] = swap_sides(self.arrays(name), field.flip_order, mirrored)
            else:
                self.columns[name] = self._move_picture(name, move, sizes)
        for name, keep in kept.items():
            self.keep_boxes(name, keep)

    def pad(self, name: str, crop: Crop, fill: np.ndarray) -> bool:
        """Try to add a crop that may reach outside to a picture's pending moves.

        `fill` is one pixel. If the result is false, nothing has changed.
        """
        if padded := self._padded(name, crop, fill):
            self.columns[name] = padded
        return padded is not None

    def _padded(self, name: str, crop: Crop, fill: np.ndarray) -> Deferred | None:
        column, field = self.columns[name], self.fields[name]
        if isinstance(field, Mask):
            return self._moved_masks(name, crop, fill)
        if not (self.fuse and self.frugal and runs_in_c(field)):
            return None
        pixel = fill.tobytes()
        if isinstance(column, FramedImages) and (moved := column.moved(crop, pixel)):
            return moved
        pictures = column if isinstance(column, Images | ChainedImages) else self._unmoved(name)
        return FramedImages(pictures, pixel).moved(crop, pixel)

    def _moved_masks(self, name: str, move: Move, fill: Any = 0) -> MovedMasks | None:
        if not self.fuse:
            return None
        column = self._numeric(name)
        if isinstance(column, MovedMasks) and (moved := column.moved(move, fill)):
            return moved
        return MaskPixels(column).moved(move, fill) if self.frugal else None

    def widen(self, name: str, dtype: str) -> bool:
        """Try to have uint8 pictures cast as they are stored. The result says if they will be."""
        column, field = self._numeric(name), self.fields[name]
        if not (self.fuse and self.frugal and column.dtype == np.uint8):
            return False
        if isinstance(field, Mask) and dtype in ("int16", "int32", "int64"):
            self.columns[name] = widened(self.chain(name), np.dtype(dtype))
        elif isinstance(field, Image) and runs_in_c(field) and dtype in ("float16", "float32"):
            ones = np.ones(field.channels, np.float32)
            self.scale(name, Scale(ones, np.zeros_like(ones), dtype, planar=False))
        return self.columns[name] is not column

    def resize_mask_to_window(self, name: str, resize: Resize, crop: Crop) -> None:
        """Resize a mask and crop inside the result, of which only that window is ever made."""
        column, fused = self.columns[name], None
        if self.fuse and isinstance(column, MovedMasks | MaskFiles):
            with BlameField(name):
                fused = (resized := column.moved(resize)) and resized.moved(crop)
        axis = self._row_axis(name)
        self.columns[name] = fused or nearest_window(self.arrays(name), resize, crop, axis)

    def keep_boxes(self, boxes: str, keep: np.ndarray) -> None:
        """Drop boxes, and their entries in every field that follows them."""
        for name in self.fields:
            if boxes in lineage(self.fields, name):
                self.columns[name] = self._keep_items(name, keep)

    def _keep_items(self, name: str, keep: np.ndarray) -> Column:
        if isinstance(column := self.columns[name], MovedMasks):
            with BlameField(name):
                return column.keeping(keep)
        return keep_items(self.arrays(name), keep)

    def _move_picture(self, name: str, move: Move, sizes: Sizes) -> Column:
        column, field = self.columns[name], self.fields[name]
        if isinstance(field, Mask) and (masks := self._moved_masks(name, move)):
            return masks
        if self.frugal and isinstance(column, Images):
            column = column.resizing_flipped()
        if self.fuse and isinstance(column, Images | ChainedImages | FramedImages | MaskFiles):
            with BlameField(name):
                if fused := column.moved(move):
                    return fused
        if isinstance(field, Image) and runs_in_c(field):
            if not (isinstance(move, Crop) and move.outside(sizes).any()):
                moved = self._unmoved(name).moved(move)
                assert moved is not None
                return moved
            if padded := self._padded(name, move, np.zeros(field.channels, np.uint8)):
                return padded
        if isinstance(field, Mask) and isinstance(move, Resize):
            move = move.for_masks()
        return move_pixels(self.arrays(name), move, self._row_axis(name))

    def _unmoved(self, name: str) -> Images | ChainedImages:
        """uint8 images with no move pending, so that any can follow."""
        if self.fuse and isinstance(self.columns[name], Chain | Unfinished):
            return ChainedImages(self.chain(name))
        return Images.from_pixels(self.arrays(name))

    def scale(self, name: str, scale: Scale) -> None:
        column = self.columns[name]
        pending = Images, ChainedImages, FramedImages
        scaled = column.scaled(scale) if isinstance(column, pending) else None
        if scaled is None and runs_in_c(self.fields[name]):
            scaled = self._unmoved(name).scaled(scale)
        planar = is_planar(self.fields[name])
        self.columns[name] = scaled or scale_pixels(self.arrays(name), scale, planar)
