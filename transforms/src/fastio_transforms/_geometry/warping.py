"""Moving pictures, boxes and keypoints by a matrix for each row."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import (
    Arrays,
    Chunk,
    ChunkOp,
    Sizes,
    flat,
    from_flat,
    is_planar,
    shapes_of,
    warp_link,
)
from pyfastio.fields import Boxes, Field, Image, Keypoints

from .._shared.fills import fill_tables
from .._shared.linking import by_row
from .._shared.settings import On, filter_name
from .._shared.sheets import BLENDABLE, Drawing, blend, draw
from .base import GeometricOp

_FAR = 1e15
_PILLOW_STEP = 2.0**-16


class Warp(NamedTuple):
    """`point` moves to `linear @ point + shift`. A picture spans 0 to its width and height."""

    linear: np.ndarray  # (rows, 2, 2), on (x, y)
    shift: np.ndarray  # (rows, 2)
    sizes: Sizes  # afterwards
    moving: np.ndarray | None = None  # The rows that it changes, where that is known.
    cubic: np.ndarray | None = None  # The rows that are bicubic, if the others are bilinear.

    def backwards(self) -> np.ndarray:
        """Six coefficients for each row, from an output pixel's indices to the source's."""
        a, b, c, d = self.linear.reshape(-1, 4).T
        xx, xy, yx, yy = np.array([d, -b, -c, a]) / (a * d - b * c)
        x, y = 0.5 - self.shift.T
        table = by_row(np.float64, xx, xy, xx * x + xy * y - 0.5, yx, yy, yx * x + yy * y - 0.5)
        # However absurd the arguments, a kernel must never turn a NaN into an index.
        return table if abs(table).max() <= _FAR else np.nan_to_num(table).clip(-_FAR, _FAR)

    def carry(self, points: np.ndarray, rows: np.ndarray) -> np.ndarray:
        moved = (self.linear[rows] * points[..., None, :]).sum(axis=-1) + self.shift[rows]
        return np.asarray(moved)

    def extent(self, rows: np.ndarray) -> np.ndarray:
        return np.stack([self.sizes.width[rows], self.sizes.height[rows]], axis=1)


def linear_map(angle: Any, scale: Any, shear_x: Any, shear_y: Any) -> np.ndarray:
    """Shear along x, shear along y, turn clockwise, then scale. Angles are in radians."""
    cos, sin, slant_x, slant_y = np.cos(angle), np.sin(angle), np.tan(shear_x), np.tan(shear_y)
    a, c = cos + sin * slant_y, sin - cos * slant_y
    entries = np.array([a, -a * slant_x - sin, c, cos - c * slant_x]) * scale
    return np.asarray(entries.T.reshape(-1, 2, 2))


def about(centre: np.ndarray, linear: np.ndarray, shift: Any, sizes: Sizes) -> Warp:
    """`linear` with `centre` as its fixed point, and then `shift`."""
    return Warp(linear, centre - (linear * centre[..., None, :]).sum(axis=-1) + shift, sizes)


def middle(sizes: Sizes) -> np.ndarray:
    return by_row(np.float64, sizes.width / 2, sizes.height / 2)


def _in_pillows_steps(matrices: np.ndarray) -> np.ndarray:
    """Pillow finds nearest pixels in fixed point, and midway between two it takes the later."""
    steps = np.floor(matrices / _PILLOW_STEP + 0.5)
    steps[:, 2::3] += 0.5
    return np.asarray(steps * _PILLOW_STEP)


def _warp_boxes(column: Arrays, warp: Warp) -> tuple[Arrays, np.ndarray]:
    shapes = shapes_of(column)
    rows = np.arange(len(shapes)).repeat(shapes[:, 0])
    corners = flat(column).reshape(-1, 4)[:, [[0, 1], [2, 1], [0, 3], [2, 3]]].swapaxes(0, 1)
    moved = warp.carry(corners, rows).clip(0, warp.extent(rows)).astype(np.float32)
    low, high = moved.min(axis=0), moved.max(axis=0)
    return from_flat(np.hstack([low, high]).reshape(-1), shapes), (high > low).all(axis=1)


def _warp_keypoints(column: Arrays, warp: Warp) -> Arrays:
    shapes = shapes_of(column)
    rows = np.arange(len(shapes)).repeat(shapes[:, :-1].prod(axis=1))
    points = flat(column).reshape(-1, shapes[0, -1]).copy()
    points[:, :2] = xy = warp.carry(points[:, :2], rows)
    points[((xy < 0) | (xy >= warp.extent(rows))).any(axis=1), 2:] = 0
    return from_flat(points.reshape(-1), shapes)


class WarpingOp(GeometricOp):
    def __init__(self, interpolation: Any, fill: Any, on: On) -> None:
        super().__init__(on=on)
        self.interpolation = interpolation
        self.interpolation = self._filter()
        self.fill = fill

    @property
    def _follows_timm(self) -> bool:
        """Whether it samples as Pillow does. Otherwise only bicubic is Pillow's."""
        return False

    @property
    def _fill(self) -> Any:
        return self.fill

    def _filter(self) -> str:
        """The name of `interpolation`. Raises UsageError unless this can warp with it."""
        names = ["nearest", "bilinear", "bicubic", *["random"] * self._follows_timm]
        with suppress(UsageError):
            if (name := filter_name(self.interpolation, random=True)) in names:
                return name
        raise UsageError(
            f"{self._title} warps with an interpolation of {', '.join(map(repr, names[:-1]))} or "
            f"{names[-1]!r}, not {self.interpolation!r}"
        )

    @property
    def _keeps_sizes(self) -> bool:
        return not getattr(self, "expand", False)

    def _check_device(self, fields: Mapping[str, Field], names: Sequence[str]) -> None:
        """Warps are not among the moves that a device can make."""
        ChunkOp._check_device(self, fields, names)

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        self._filter_name = self._filter()
        self._fills = fill_tables(self._fill, fields, names)
        return super()._declare(fields, names)

    def _only_chains(self, fields: Mapping[str, Field], names: Sequence[str]) -> bool:
        field = fields[names[0]]
        return len(names) == 1 and isinstance(field, Image) and field.dtype in BLENDABLE

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: Any) -> None:
        for members, _, (warp,) in parameters:
            self._warp(chunk, members, warp)

    def _warp(self, chunk: Chunk, names: Sequence[str], warp: Warp) -> None:
        kept = {}
        for name in names:
            field = chunk.fields[name]
            if isinstance(field, Boxes):
                chunk.columns[name], keep = _warp_boxes(chunk.arrays(name), warp)
                if field.per is None and not keep.all():
                    kept[name] = keep
            elif isinstance(field, Keypoints):
                chunk.columns[name] = _warp_keypoints(chunk.arrays(name), warp)
            elif not isinstance(field, Image) or self._filter_name == "nearest":
                self._nearest(chunk, name, warp)
            elif self._filter_name == "bilinear" and not self._follows_timm:
                self._bilinear(chunk, name, warp)
            elif field.dtype == "uint8":
                self._as_pillow(chunk, name, warp)
            else:
                self._bicubic_floats(chunk, name, warp)
        for name, keep in kept.items():
            chunk.keep_boxes(name, keep)

    def _nearest(self, chunk: Chunk, name: str, warp: Warp) -> None:
        from .._kernels.copying import warp_nearest

        matrices = _in_pillows_steps(warp.backwards()) if self._follows_timm else warp.backwards()
        arguments = matrices, self._fills[name], warp.sizes, warp.moving
        draw(chunk, name, Drawing(warp_nearest, *arguments))

    def _bilinear(self, chunk: Chunk, name: str, warp: Warp) -> None:
        from .._kernels.blending import warp_bilinear

        constants = np.append(self._fills[name], self.fill is not None).astype(np.float32)
        arguments = warp.backwards(), constants, warp.sizes, warp.moving
        blend(chunk, name, Drawing(warp_bilinear, *arguments))

    def _as_pillow(self, chunk: Chunk, name: str, warp: Warp) -> None:
        chain, planar = chunk.chain(name), is_planar(chunk.fields[name])
        cubic = self._filter_name == "bicubic" if warp.cubic is None else warp.cubic
        settings = by_row(np.float64, *warp.backwards().T, cubic)
        shapes, axis = chain.shapes, int(planar)
        shapes[:, axis], shapes[:, axis + 1] = warp.sizes
        link = warp_link(settings, self._fills[name], shapes, planar, warp.moving)
        chunk.columns[name] = chain.then(link)

    def _bicubic_floats(self, chunk: Chunk, name: str, warp: Warp) -> None:
        from .._kernels.bicubic import warp_bicubic

        fills = self._fills[name].astype(np.float64).reshape(-1)
        arguments = warp.backwards(), fills, warp.sizes, warp.moving
        blend(chunk, name, Drawing(warp_bicubic, *arguments))
