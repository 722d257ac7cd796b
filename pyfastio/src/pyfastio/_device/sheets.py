"""Pictures of any sizes and layout on a device, as steps work on many of them at once.

A sheet is a whole HWC image, one channel of a CHW image, or one mask. Steps read a portion of the
sheets as a block, `(sheets, height, width, channels)`, padded to the largest of them.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from .._base.arguments import carrier_dtype
from .._data.columns import starts_of
from .._data.fields import Field, Image, is_planar
from .._data.moves import Crop, Flip, Sizes
from .columns import Tensors
from .devices import Device
from .pixel_types import movable
from .portions import portions

INDEX_BYTES = 8


class Sheets(Tensors):
    """Crops and flips only change where each sheet lies, and cost nothing until it is read."""

    def __init__(
        self,
        device: Device,
        pixels: Any,
        shapes: np.ndarray,
        planar: bool,
        layout: np.ndarray | None = None,
    ) -> None:
        """`pixels` is `(count, channels)`.

        `layout` has each sheet's first pixel, and its steps to the next line and the next column.
        Without it, the sheets lie back to back.
        """
        self.device, self.pixels, self._shapes, self.planar = device, pixels, shapes, planar
        rows = np.arange(len(shapes))
        self.rows = rows.repeat(shapes[:, 0]) if planar else rows  # the sample of each sheet
        self.sizes = shapes[self.rows, int(planar) : int(planar) + 2]
        starts, widths = starts_of(self.sizes.prod(axis=1)), self.sizes[:, 1]
        packed = np.stack([starts, widths, np.ones_like(widths)], axis=1)
        self._layout = packed if layout is None else layout
        self._packed = bool((self._layout == packed).all())

    @classmethod
    def of(cls, device: Device, column: Tensors, field: Field) -> "Sheets":
        planar = is_planar(field)
        if isinstance(column, Sheets) and column.planar == planar:
            return column
        channels = field.channels if isinstance(field, Image) and not planar else 1
        return cls(device, column.flat().view(-1, channels), column.shapes, planar)

    @cached_property
    def _data(self) -> Any:
        if self._packed:
            return self.pixels[: int(self.sizes.prod(axis=1).sum())]
        parts = portions(self.sizes, self.bytes_to_read)
        return self.redrawn(self.block, parts).flat()

    @property
    def dtype(self) -> np.dtype[Any]:
        return carrier_dtype(str(self.pixels.dtype).removeprefix("torch."))

    @property
    def channels(self) -> int:
        return int(self.pixels.shape[1])

    @property
    def bytes_to_read(self) -> int:
        """What reading a block and storing it again take for each pixel."""
        return 2 * (INDEX_BYTES + self.channels * self.dtype.itemsize)

    def per_sheet(self, *values: np.ndarray) -> np.ndarray:
        """Values for each sample, as a column each of a table with a line for each sheet."""
        return np.stack(values, axis=1)[self.rows]

    def _shapes_for(self, sizes: Sizes) -> np.ndarray:
        shapes, axis = self.shapes, int(self.planar)
        shapes[:, axis], shapes[:, axis + 1] = sizes
        return shapes

    def cropped(self, crop: Crop) -> "Sheets":
        """A view of each picture's crop, which must lie inside it."""
        layout = self._layout.copy()
        layout[:, 0] += (self.per_sheet(crop.top, crop.left) * layout[:, 1:]).sum(axis=1)
        shapes = self._shapes_for(Sizes(crop.height, crop.width))
        return Sheets(self.device, self.pixels, shapes, self.planar, layout)

    def flipped(self, flip: Flip) -> "Sheets":
        layout, mirrored = self._layout.copy(), self.per_sheet(flip.y, flip.x)
        layout[:, 0] += (mirrored * (self.sizes - 1) * layout[:, 1:]).sum(axis=1)
        layout[:, 1:] *= np.where(mirrored, -1, 1)
        return Sheets(self.device, self.pixels, self._shapes, self.planar, layout)

    def keeping(self, keep: np.ndarray) -> "Sheets":
        """Drop the masks of single objects whose `keep` is false. It has one entry per sheet."""
        shapes = self.shapes
        shapes[:, 0] = np.bincount(self.rows[keep], minlength=len(shapes))
        return Sheets(self.device, self.pixels, shapes, self.planar, self._layout[keep])

    def upload_grid(self, lines: np.ndarray, columns: np.ndarray) -> tuple[Any, Any]:
        """A value for each line and each column of some sheets, shaped to broadcast together."""
        both = self.device.upload(np.hstack([lines, columns]))
        return both[:, : lines.shape[1], None], both[:, None, lines.shape[1] :]

    def _places(self, part: slice, ys: np.ndarray, xs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first, down, across = self._layout[part].T[:, :, None]
        return first + ys * down, xs * across

    def picked(self, part: slice, ys: np.ndarray, xs: np.ndarray) -> Any:
        """The block of these lines and columns of each sheet."""
        lines, columns = self.upload_grid(*self._places(part, ys, xs))
        # An empty sheet has no pixel to stand for its padding, and a bad index would end CUDA.
        places = (lines + columns).clamp_(0, len(self.pixels) - 1)
        pixels = self.pixels if len(self.pixels) else self.pixels.new_empty(1, self.channels)
        return movable(pixels)[places].view(pixels.dtype)

    def block(self, part: slice) -> Any:
        """Read some sheets as a block. It may share `pixels`, and its padding is undefined."""
        sizes = self.sizes[part]
        if self._packed and (sizes == sizes[0]).all():
            start, count = int(self._layout[part.start, 0]), int(sizes.prod(axis=1).sum())
            shape = len(sizes), *sizes[0].tolist(), self.channels
            return self.pixels[start : start + count].view(shape)
        height, width = sizes.max(axis=0)
        return self.picked(part, np.arange(height), np.arange(width))

    def redrawn(
        self, draw: Callable[[slice], Any], parts: Iterable[slice], sizes: Sizes | None = None
    ) -> "Sheets":
        """New pictures, of which `draw` gives each portion's block. It settles their dtype too."""
        shapes = self._shapes if sizes is None else self._shapes_for(sizes)
        result = Sheets(self.device, self.pixels[:0], shapes, self.planar)
        total = int(result.sizes.prod(axis=1).sum())
        for part in parts:
            block = draw(part)
            if block.shape[:3].numel() == total and len(block) == len(self.rows):
                result.pixels = block.reshape(total, self.channels)
                break
            if not part.start:
                result.pixels = block.new_empty(total + 1, self.channels)
            result._store(part, block, spare=total)
        return result

    def _store(self, part: slice, block: Any, spare: int) -> None:
        """Write a block into these sheets.

        Its padding goes to the `spare` pixel, since leaving it out by a mask would make the host
        wait.
        """
        sizes, pixels, block = self.sizes[part], movable(self.pixels), movable(block)
        if (sizes == sizes[0]).all():
            self.block(part).view(pixels.dtype).copy_(block)
            return
        ys, xs = np.arange(block.shape[1]), np.arange(block.shape[2])
        down, across = self._places(part, ys, xs)
        lines, columns = self.upload_grid(
            np.where(ys < sizes[:, :1], down, spare), np.where(xs < sizes[:, 1:], across, spare)
        )
        pixels[(lines + columns).clamp_(max=spare)] = block
