"""Matching boxes with anchors, as single-shot detectors are trained."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from pyfastio import Ragged, UsageError
from pyfastio._ops import (
    Chain,
    Chunk,
    ChunkOp,
    DeviceChunk,
    EncodedBoxes,
    Numeric,
    RowError,
    Tensors,
    check_still_on_host,
    describe_fields,
    flat,
    scratch,
    shapes_of,
    starts_of,
)
from pyfastio.fields import Array, Boxes, Field, Image, Mask

from .._geometry.base import view_of
from .._on_device.anchors import matched_anchors, offsets_from, values_of_matches
from .._shared.linking import UNUSED, by_row, linked
from .._shared.settings import On, number, numbers
from .box_crops import leading_boxes

_SSD_SIDE = 300
# For each feature map: cells a side, their step and two sizes in pixels, and the aspect ratios.
_SSD_MAPS = (
    (38, 8, 21, 45, (2,)),
    (19, 16, 45, 99, (2, 3)),
    (10, 32, 99, 153, (2, 3)),
    (5, 64, 153, 207, (2, 3)),
    (3, 100, 207, 261, (2,)),
    (1, 300, 261, 315, (2,)),
)


def ssd300_anchors() -> np.ndarray:
    """Return SSD300's 8,732 anchors, for `BoxEncoder`.

    The array is float32 `(8732, 4)`: x1, y1, x2, y2 as fractions of the image. The anchors are in
    order of feature map, shape, row and column, as in NVIDIA's SSD.

    Example:
        encoder = T.BoxEncoder(T.ssd300_anchors())
    """
    groups = []
    for cells, step, size, next_size, ratios in _SSD_MAPS:
        shapes = [(size, size), (math.sqrt(size * next_size),) * 2]
        for root in map(math.sqrt, ratios):
            shapes += [(size * root, size / root), (size / root, size * root)]
        centres = (np.indices((cells, cells)).reshape(2, -1).T[:, ::-1] + 0.5) * step
        groups += [np.hstack([centres, np.full(centres.shape, shape)]) for shape in shapes]
    centres, sides = np.hsplit((np.vstack(groups) / _SSD_SIDE).clip(0, 1).astype(np.float32), 2)
    return np.hstack([centres - sides / 2, centres + sides / 2])


def _centred(corners: np.ndarray) -> np.ndarray:
    return np.hstack([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]])


def _checked_anchors(anchors: Any) -> np.ndarray:
    try:
        corners = np.array(anchors.tolist() if hasattr(anchors, "detach") else anchors, np.float32)
    except (TypeError, ValueError):
        corners = np.empty(0, np.float32)
    if not corners.size or corners.size % 4 or corners.shape[1:] not in ((), (4,)):
        raise UsageError(f"anchors must have the shape (A, 4), or be flat, not {anchors!r:.60}")
    corners = corners.reshape(-1, 4)
    if not (np.isfinite(corners).all() and (corners[:, 2:] > corners[:, :2]).all()):
        raise UsageError("each anchor must be x1, y1, x2, y2, with x1 < x2 and y1 < y2")
    if np.median(corners[:, 2:] - corners[:, :2]) > 2:
        raise UsageError("anchors are fractions of the image, not pixels; divide them by its size")
    return corners


def _picked(
    items: np.ndarray, counts: np.ndarray, matches: np.ndarray, background: np.ndarray = UNUSED
) -> Chain:
    """For each anchor, its match among the row's `counts` items, or else the background."""
    from .._kernels.copying import pick

    shapes = by_row(np.int64, counts, *items.shape[1:])
    chain = Chain.over(Ragged(items.reshape(-1), shapes))
    shapes = chain.shapes
    shapes[:, 0] = matches.shape[1]
    return linked(chain, pick, matches, background, shapes)


class BoxEncoder(ChunkOp):
    """Replace boxes and their labels with one of each for every anchor, as DALI does.

    Each box claims its best anchor. Every other anchor takes its best box, if their IoU is above
    `criteria`. The boxes become `(A, 4)`: centre x, centre y, width and height, as fractions of the
    image. Labels and other per-box numbers become `(A,)`. An anchor without a match has the label
    0, and itself as its box.

    Put crops and flips before it, and leave per-box masks and keypoints out of the loader's
    `fields`.

    Args:
        anchors: An array or tensor of `(A, 4)`, or a flat list: x1, y1, x2, y2 as fractions of the
            image.
        criteria: The IoU that an unclaimed anchor must exceed to match a box, from 0 to 1.
        offset: Whether to give each box as `(t - means) / stds`, where `t` is the shift of its
            centre in sides of the anchor, then the logarithms of the sides' ratios. An anchor
            without a match then has zeros.
        means: The four numbers to subtract, with `offset`.
        stds: The four numbers to divide by, with `offset`.
        on: The name of the `Boxes` field. It is needed only if there are several.

    Example:
        pipeline = [T.RandomBoxCrop(), T.Resize((300, 300)), T.BoxEncoder(T.ssd300_anchors())]
    """

    _kinds = (Boxes,)

    def __init__(
        self,
        anchors: Any,
        *,
        criteria: float = 0.5,
        offset: bool = False,
        means: Sequence[float] = (0.0, 0.0, 0.0, 0.0),
        stds: Sequence[float] = (1.0, 1.0, 1.0, 1.0),
        on: On = None,
    ) -> None:
        super().__init__(on=on)
        self.anchors, self.criteria = _checked_anchors(anchors), number("criteria", criteria)
        if not 0 <= self.criteria <= 1:
            raise UsageError(f"criteria must be from 0 to 1, not {criteria!r}")
        self.offset = bool(offset)
        self.means, self.stds = numbers("means", means), numbers("stds", stds)
        if len(self.means) != 4 or len(self.stds) != 4 or 0 in self.stds:
            raise UsageError("means and stds need four numbers each, and no std can be zero")

    def __repr__(self) -> str:
        return f"BoxEncoder({len(self.anchors)} anchors)"

    def _reads(self, available: Mapping[str, Field]) -> Iterable[str]:
        return self.on or leading_boxes(available, available)[:1]

    def _select(self, fields: Mapping[str, Field]) -> Sequence[str]:
        """The boxes, then the fields that follow them."""
        boxes = self.on or leading_boxes(fields, fields)
        if len(boxes) != 1 or not isinstance(fields.get(boxes[0]), Boxes):
            raise UsageError(f"on= must name one Boxes field; there are {describe_fields(fields)}")
        return [*boxes, *(n for n in fields if getattr(fields[n], "per", None) == boxes[0])]

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        pictures = [name for name, field in fields.items() if isinstance(field, Image | Mask)]
        if not pictures:
            raise UsageError(f"encoding {names[0]!r} needs its image's size; add that to `fields`")
        anchors = _checked_anchors(self.anchors)
        self._canvas = view_of(fields, names[0]) or pictures[0]
        self._corners, self._centred = anchors.T.copy(), _centred(anchors)
        outputs = {**fields, names[0]: EncodedBoxes("float32", anchors.shape)}
        for name in names[1:]:
            field = fields[name]
            if not isinstance(field, Numeric) or len(field._shape or ()) != 1:
                raise UsageError(
                    f"{name!r} follows the boxes but is not one number for each; leave it out of "
                    "the loader's `fields`"
                )
            outputs[name] = Array(field._dtype, (len(anchors),))
        return outputs

    def _relative(self, chunk: Chunk, name: str) -> tuple[np.ndarray, np.ndarray]:
        column, (height, width) = chunk.arrays(name), chunk.sizes(self._canvas)
        counts = shapes_of(column)[:, 0].copy()
        extents = by_row(np.float32, width, height, width, height).repeat(counts, axis=0)
        boxes = flat(column).reshape(-1, 4) / extents
        sides = boxes[:, 2:] - boxes[:, :2]
        valid = (np.isfinite(sides) & (sides > 0 if self.offset else sides >= 0)).all(axis=1)
        if not valid.all():
            row = int(counts.cumsum().searchsorted(place := valid.argmin(), side="right"))
            box = flat(column).reshape(-1, 4)[place].tolist()
            raise RowError(row, f"BoxEncoder cannot encode the box {box}, which has no area", name)
        return boxes, counts

    def _offsets(self, boxes: np.ndarray, counts: np.ndarray, matches: np.ndarray) -> Chain:
        """Only the few pairs that match are computed."""
        rows, places = np.divmod(np.flatnonzero(matches >= 0), matches.shape[1])
        boxes = boxes[starts_of(counts)[rows] + matches[rows, places]].astype(np.float64)
        anchors = self._centred[places].astype(np.float64)
        shifts = (boxes[:, :2] - anchors[:, :2]) / anchors[:, 2:]
        offsets = np.hstack([shifts, np.log(boxes[:, 2:] / anchors[:, 2:])])
        pairs, picks = np.bincount(rows, minlength=len(counts)), matches.copy()
        picks[rows, places] = np.arange(len(rows)) - starts_of(pairs)[rows]
        return _picked(((offsets - self.means) / self.stds).astype(np.float32), pairs, picks)

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: None) -> None:
        from .._kernels.detection import match_anchors

        boxes, counts = self._relative(chunk, names[0])
        matches = scratch(len(chunk) * len(self._centred), np.dtype(np.int32))
        matches = matches.reshape(len(chunk), -1)
        match_anchors(boxes, counts, self._corners, np.float32(self.criteria), matches)
        for name in names[1:]:
            chunk.columns[name] = _picked(flat(chunk.arrays(name)), counts, matches)
        if self.offset:
            chunk.columns[names[0]] = self._offsets(_centred(boxes), counts, matches)
        else:
            chunk.columns[names[0]] = _picked(_centred(boxes), counts, matches, self._centred)

    def _check_device(self, fields: Mapping[str, Field], names: Sequence[str]) -> None:
        check_still_on_host(names[0])

    def _apply_on_device(self, chunk: DeviceChunk, names: Sequence[str], parameters: None) -> None:
        boxes, counts = self._relative(chunk, names[0])
        matches = matched_anchors(chunk.device, boxes, counts, self._corners, self.criteria)
        values = values_of_matches(chunk.upload(_centred(boxes)), matches)
        background = anchors = chunk.upload(self._centred)
        if self.offset:
            means, stds = chunk.upload(np.array([self.means, self.stds], np.float32))
            values, background = (offsets_from(anchors, values) - means) / stds, 0.0
        chunk.columns[names[0]] = Tensors.of_dense(
            values.where(matches[..., None] >= 0, background)
        )
        for name in names[1:]:
            values = values_of_matches(chunk.tensors(name).flat(), matches)
            chunk.columns[name] = Tensors.of_dense(values)
