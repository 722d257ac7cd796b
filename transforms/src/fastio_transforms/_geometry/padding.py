"""Crops that may reach beyond the picture: padding, random crops and shifts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import (
    Chunk,
    Crop,
    DeviceChunk,
    Draws,
    Images,
    Move,
    Reach,
    RowError,
    Sizes,
    choice,
    integer,
    windowed,
)
from pyfastio.fields import Field

from .._shared.fills import fill_tables
from .._shared.linking import by_row
from .._shared.settings import On, as_list, height_and_width
from .._shared.sheets import Drawing, draw
from .base import GeometricOp
from .pairs import Grid, Partner

MODES = ("constant", "edge", "reflect", "symmetric")


def _margins(padding: Any) -> tuple[int, ...]:
    """Left, top, right and bottom."""
    margins = tuple(integer("padding", margin) for margin in as_list(padding))
    if len(margins) not in (1, 2, 4):
        raise UsageError(f"padding must hold 1, 2 or 4 numbers, not {padding!r}")
    return margins * (4 // len(margins))


def _visible(crop: Crop, sizes: Sizes) -> Crop:
    """The part of `crop` that lies in the picture, or the nearest pixels if none does."""
    top, left = crop.top.clip(0, sizes.height - 1), crop.left.clip(0, sizes.width - 1)
    height = (crop.top + crop.height).clip(top + 1, sizes.height) - top
    return Crop(top, left, height, (crop.left + crop.width).clip(left + 1, sizes.width) - left)


class _Window(GeometricOp):
    """The base of crops in which what lies outside the picture is filled or mirrored."""

    def __init__(self, fill: Any, padding_mode: str, on: On) -> None:
        super().__init__(on=on)
        self.fill = fill
        self.padding_mode = choice("padding_mode", padding_mode, MODES)

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        self._fills = fill_tables(self.fill, fields, names, nan=True)
        return super()._declare(fields, names)

    @property
    def _pads(self) -> bool:
        return True

    def _rescaled(self, move: Any, partner: Partner) -> Any:
        if self._pads and self.padding_mode == "reflect":
            # It mirrors about the middle of the outermost pixel, which differs between scales.
            row = int((partner.scale != 1).argmax())
            raise partner.refusal(row, "use padding_mode='symmetric' instead of 'reflect'")
        return super()._rescaled(move, partner)

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: Any) -> None:
        for members, sizes, (crop,) in parameters:
            for name in members:
                if name in self._fills:
                    self._cut(chunk, name, crop, sizes)
            chunk.move([name for name in members if name not in self._fills], crop, sizes)

    def _cut(self, chunk: Chunk, name: str, crop: Crop, sizes: Sizes) -> None:
        if isinstance(chunk, DeviceChunk):
            sheets, fills = chunk.sheets(name), self._fills[name]
            chunk.columns[name] = windowed(sheets, crop, sizes, fills, self.padding_mode)
        elif not (self.padding_mode == "constant" and chunk.pad(name, crop, self._fills[name])):
            self._cut_on_host(chunk, name, crop, sizes)

    def _cut_on_host(self, chunk: Chunk, name: str, crop: Crop, sizes: Sizes) -> None:
        from .._kernels.copying import window

        top, left = crop.top, crop.left
        undecoded = isinstance(chunk.columns[name], Images)
        mirrors = self.padding_mode in ("reflect", "symmetric")
        # Each row decides for itself, or whether its damage is met would depend on its chunk.
        smaller = crop.height * crop.width < sizes.height * sizes.width
        if undecoded and not mirrors and smaller.any():
            whole = Crop(0 * top, 0 * left, *sizes)
            visible = Crop(*np.where(smaller, _visible(crop, sizes), whole))
            chunk.move([name], visible, sizes)  # so that the rest is never decoded
            top, left = top - visible.top, left - visible.left
        settings = by_row(np.int64, top, left, MODES.index(self.padding_mode))
        sizes = Sizes(crop.height, crop.width)
        draw(chunk, name, Drawing(window, settings, self._fills[name], sizes))


class Pad(_Window):
    """Add a margin around the picture.

    Args:
        padding: The margin in pixels: one number for all sides, `(x, y)`, or
            `(left, top, right, bottom)`. A negative one crops.
        fill: The value of new pixels in images: a number or one per channel, on the image's current
            scale. Masks get 0. A dict sets it by field name or kind, as in `{"mask": 255}` or
            `{fio.fields.Mask: 255, "others": 128}`.
        padding_mode: `"constant"` uses `fill`, and `"edge"` repeats the outermost pixels.
            `"reflect"` mirrors the picture without repeating them, and `"symmetric"` repeats them.
        on: The field or fields to move. By default every image, mask, boxes and keypoints field.

    Example:
        pipeline = [T.Pad(4, padding_mode="reflect"), T.RandomCrop(32)]
    """

    _follows_scales = True

    def __init__(
        self,
        padding: int | Sequence[int],
        fill: Any = 0,
        padding_mode: str = "constant",
        *,
        on: On = None,
    ) -> None:
        self.padding = _margins(padding)
        super().__init__(fill, padding_mode, on)

    @property
    def _reach(self) -> Reach:
        return Reach.DROPS if min(_margins(self.padding)) < 0 else Reach.SHIFTS

    def _moves(self, sizes: Sizes, draws: Draws) -> Sequence[Move]:
        left, top, right, bottom = _margins(self.padding)
        height, width = sizes.height + top + bottom, sizes.width + left + right
        if (empty := np.minimum(height, width) < 1).any():
            raise RowError(int(empty.argmax()), f"Pad({self.padding}) leaves no pixels")
        return [Crop(np.full_like(height, -top), np.full_like(width, -left), height, width)]


class RandomCrop(_Window):
    """Cut out a rectangle of `size` at a random place, after any padding.

    A picture that is a whole multiple or fraction of the first shows the same part of the scene,
    at its own scale (docs/super-resolution.md).

    Args:
        size: The result's `(height, width)` in pixels, or one number for a square.
        padding: A margin to add first, in pixels: one number for all sides, `(x, y)`, or
            `(left, top, right, bottom)`.
        pad_if_needed: Whether to pad an image that is smaller than `size`. Otherwise such an image
            is a `fio.DataError`.
        fill: The value of new pixels in images: a number or one per channel, on the image's current
            scale. Masks get 0. A dict sets it by field name or kind, as in `{"mask": 255}` or
            `{fio.fields.Mask: 255, "others": 128}`.
        padding_mode: `"constant"` uses `fill`, and `"edge"` repeats the outermost pixels.
            `"reflect"` mirrors the picture without repeating them, and `"symmetric"` repeats them.
        on: The field or fields to move. By default every image, mask, boxes and keypoints field.

    Example:
        pipeline = [T.RandomCrop(32, padding=4), T.RandomHorizontalFlip()]
    """

    _follows_scales = True

    def __init__(
        self,
        size: int | Sequence[int],
        padding: int | Sequence[int] | None = None,
        pad_if_needed: bool = False,
        fill: Any = 0,
        padding_mode: str = "constant",
        *,
        on: On = None,
    ) -> None:
        self.size = height_and_width(size)
        self.padding = None if padding is None else _margins(padding)
        self.pad_if_needed = bool(pad_if_needed)
        super().__init__(fill, padding_mode, on)

    @property
    def _pads(self) -> bool:
        return self.pad_if_needed or max(_margins(self.padding or 0)) > 0

    @property
    def _decoder_move(self) -> str | None:
        return None if self._pads else "crop"

    def _moves(self, sizes: Sizes, draws: Draws) -> Sequence[Move]:
        return self._moves_on_grid(sizes, draws, 1)

    def _moves_on_grid(self, sizes: Sizes, draws: Draws, grid: Grid) -> Sequence[Move]:
        left, top, right, bottom = _margins(self.padding or 0)
        height, width = height_and_width(self.size)
        room = np.stack([sizes.height + top + bottom - height, sizes.width + left + right - width])
        if not self.pad_if_needed and (small := (room < 0).any(axis=0)).any():
            row = int(small.argmax())
            raise RowError(
                row,
                f"RandomCrop cannot take {height}x{width} from {room[0, row] + height}x"
                f"{room[1, row] + width}; resize first, or pass pad_if_needed=True",
            )
        # What is missing is added on both sides, which leaves as much room to move in.
        steps = (draws.uniforms(0, 2) * (abs(room) // grid + 1)).astype(np.int64)
        y, x = steps * grid + np.minimum(room, 0)
        return [Crop(y - top, x - left, np.full_like(y, height), np.full_like(x, width))]

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: Any) -> None:
        (_Window if self._pads else GeometricOp)._apply(self, chunk, names, parameters)


class RandomTranslate(_Window):
    """Shift the picture by a random number of whole pixels, keeping its size, as FFCV does.

    Args:
        padding: The longest shift in either direction along each axis, in pixels.
        fill: The value of new pixels in images: a number or one per channel, on the image's current
            scale. Masks get 0. A dict sets it by field name or kind, as in `{"mask": 255}` or
            `{fio.fields.Mask: 255, "others": 128}`.
        on: The field or fields to move. By default every image, mask, boxes and keypoints field.

    Example:
        pipeline = [T.CenterCrop(32), T.RandomTranslate(2, fill=(125, 123, 114))]
    """

    _follows_scales = True

    def __init__(self, padding: int, fill: Any = 0, *, on: On = None) -> None:
        self.padding = integer("padding", padding, 0)
        super().__init__(fill, "constant", on)

    @property
    def _keeps_sizes(self) -> bool:
        return True

    def _moves(self, sizes: Sizes, draws: Draws) -> Sequence[Move]:
        return self._moves_on_grid(sizes, draws, 1)

    def _moves_on_grid(self, sizes: Sizes, draws: Draws, grid: Grid) -> Sequence[Move]:
        reach = self.padding // grid
        top, left = ((draws.uniforms(0, 2) * (2 * reach + 1)).astype(np.int64) - reach) * grid
        return [Crop(top, left, *sizes)]
