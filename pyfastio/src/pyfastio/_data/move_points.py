"""Moves for boxes and keypoints."""

from collections.abc import Mapping, Sequence

import numpy as np

from .columns import Arrays, flat, from_flat, shapes_of
from .fields import Field
from .moves import Crop, Flip, Move, Resize, Sizes


def lineage(fields: Mapping[str, Field], name: str) -> list[str]:
    """`name`, the boxes that it follows, those that they follow, and so on."""
    names = [name]
    while (per := getattr(fields.get(names[-1]), "per", None)) and per not in names:
        names.append(per)
    return names


def _per_item(x: np.ndarray, y: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A per-row pair, repeated for each of the row's items."""
    return np.array([x, y]).T.repeat(counts, axis=0)


def move_boxes(column: Arrays, move: Move, sizes: Sizes) -> tuple[Arrays, np.ndarray | None]:
    """The moved boxes, and after a crop which of all the chunk's boxes still have an area."""
    shapes = shapes_of(column)
    counts = shapes[:, 0]
    corners = flat(column).reshape(-1, 2, 2)
    keep = None
    if isinstance(move, Crop):
        corners = corners - _per_item(move.left, move.top, counts)[:, None]
        corners = corners.clip(0, _per_item(move.width, move.height, counts)[:, None])
        keep = (corners[:, 1] > corners[:, 0]).all(axis=1)
    elif isinstance(move, Resize):
        factors = _per_item(move.width / sizes.width, move.height / sizes.height, counts)
        corners = corners * factors[:, None]
    else:
        mirrored = _per_item(sizes.width, sizes.height, counts)[:, None] - corners[:, ::-1]
        corners = np.where(_per_item(move.x, move.y, counts)[:, None], mirrored, corners)
    return from_flat(corners.astype(np.float32).reshape(-1), shapes), keep


def move_keypoints(column: Arrays, move: Move, sizes: Sizes) -> Arrays:
    """Points that a crop leaves out keep their place, and lose any visibility."""
    shapes = shapes_of(column)
    counts = shapes[:, :-1].prod(axis=1)
    points = flat(column).reshape(-1, shapes[0, -1]).copy()
    xy = points[:, :2]
    if isinstance(move, Crop):
        xy -= _per_item(move.left, move.top, counts)
        outside = (xy < 0) | (xy >= _per_item(move.width, move.height, counts))
        points[outside.any(axis=1), 2:] = 0
    elif isinstance(move, Flip):
        mirrored = _per_item(sizes.width, sizes.height, counts) - 1 - xy
        xy[...] = np.where(_per_item(move.x, move.y, counts), mirrored, xy)
    else:
        xy *= _per_item(move.width / sizes.width, move.height / sizes.height, counts)
    return from_flat(points.reshape(-1), shapes)


def swap_sides(column: Arrays, flip_order: Sequence[int], mirrored: np.ndarray) -> Arrays:
    """Exchange left and right keypoints in the rows that are `mirrored`."""
    shapes = shapes_of(column)
    figures = flat(column).reshape(-1, len(flip_order), shapes[0, -1])
    chosen = mirrored.repeat(shapes[:, :-2].prod(axis=1))[:, None, None]
    return from_flat(np.where(chosen, figures[:, list(flip_order)], figures).reshape(-1), shapes)


def keep_items(column: Arrays, keep: np.ndarray) -> Arrays:
    """Drop entries along each sample's first axis. `keep` runs over all the chunk's entries."""
    shapes = shapes_of(column)
    row_of_item = np.arange(len(shapes)).repeat(shapes[:, 0])
    data = flat(column)[keep.repeat(shapes[:, 1:].prod(axis=1)[row_of_item])]
    shapes[:, 0] = np.bincount(row_of_item[keep], minlength=len(shapes))
    return from_flat(data, shapes)
