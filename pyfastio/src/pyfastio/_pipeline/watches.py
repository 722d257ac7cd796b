"""Watching the first samples that reach a step, for targets that it puts out of step."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._base.doubts import Doubts
from .._base.errors import RowError
from .._data.columns import resolve, shapes_of
from .._data.fields import Array, Boxes, PlanarClip, is_planar
from .._data.gather import Piece, gather
from .._device.columns import Tensors
from .._media import lookalikes
from .._media.evidence import Evidence
from .._media.lookalikes import NO_SIGN, Reach, Sign
from .chunk import Chunk
from .chunk_op import Motion
from .steps import Watch

_Signs = Iterator[tuple[str, Sign | None]]


def _on_host(chunk: Chunk, name: str) -> bool:
    return not isinstance(chunk.columns[name], Tensors)


def _pixels(chunk: Chunk, name: str, row: int) -> np.ndarray:
    """One row's image as `(H, W, C)`. The chunk's stay undecoded, and so are fused as ever."""
    column: Any = gather([Piece(chunk.columns[name], np.array([row]), np.zeros(1, np.int64))])
    return np.moveaxis(resolve(column)[0], 0 if is_planar(chunk.fields[name]) else 2, 2)


class _OverRows(Watch):
    def __init__(self, name: str, motion: Motion) -> None:
        self._name, self._motion, self._evidence = name, motion, Evidence()

    def _signs(self, chunk: Chunk, row: int) -> _Signs:
        raise NotImplementedError

    def _message(self, path: str, sign: Sign) -> str:
        raise NotImplementedError

    def look(self, chunk: Chunk) -> None:
        with contextlib.suppress(RowError):  # The step itself will meet a bad sample.
            for row in range(len(chunk)):
                if not self._evidence.wanted:
                    return
                self._evidence.add(self._signs(chunk, row))

    def doubts(self) -> Doubts:
        verdict = self._evidence.verdict(self._motion.reach)
        return {self._name: self._message(*verdict)} if verdict else {}

    def _size(self, chunk: Chunk, row: int) -> tuple[int, int]:
        canvas = self._motion.canvas
        if isinstance(clip := chunk.fields[canvas], Array):
            axis = 2 if isinstance(clip, PlanarClip) else 1
            height, width = shapes_of(chunk._numeric(canvas))[row, axis : axis + 2]
        else:
            height, width = (sides[row] for sides in chunk.sizes(canvas))
        return int(height), int(width)


class LeftBehind(_OverRows):
    """An array, JSON or text that may be a mask, boxes or keypoints."""

    def __init__(self, name: str, motion: Motion, where: str) -> None:
        """`where` says where the user would declare it."""
        super().__init__(name, motion)
        self._where = where

    def _value(self, chunk: Chunk, row: int) -> Any:
        column = chunk.columns[self._name]
        if isinstance(column, list):
            return column[row]
        shapes = shapes_of(column)
        if _on_host(chunk, self._name) and shapes.prod(axis=1).max() <= lookalikes.MOST_NUMBERS:
            return chunk.arrays(self._name)[row]
        return np.broadcast_to(np.ones((), column.dtype), shapes[row])  # Its shape must tell.

    def _signs(self, chunk: Chunk, row: int) -> _Signs:
        boxes = (name for name, field in chunk.fields.items() if isinstance(field, Boxes))
        counts = {name: int(shapes_of(chunk._numeric(name))[row, 0]) for name in boxes}
        # An operation on arrays does move those that have the picture's size.
        moved = self._name in self._motion.moved
        follows = bool(getattr(chunk.fields[self._name], "per", None))
        value, size = self._value(chunk, row), self._size(chunk, row)
        for path, sign in lookalikes.signs_in(self._name, value, size, counts):
            seen_to = sign and (moved and sign.has_pixels or follows and sign.reach is Reach.DROPS)
            yield path, None if seen_to else sign

    def _message(self, path: str, sign: Sign) -> str:
        cure = f"declare {self._name!r}: {sign.cure(self._where)}"
        if path:
            cure = (
                f"make it a field of its own, declared as {sign.cure()}. A Python dataset's "
                "`fields` can name the key of an inner dict, and a fio.Op can add a field"
            )
        return (
            f"{self._motion.title} moves {self._motion.canvas!r} but not {self._name!r}{path}, "
            f"which {sign.looks}. To keep them in step, {cure}. If it is meant to stay, declare "
            "the kind that it has, or name the fields to move with on="
        )


class CornerColumns(_OverRows):
    """Four numbers with names such as `xmin`, as a table has for a box."""

    def __init__(self, names: Sequence[str], motion: Motion) -> None:
        super().__init__(", ".join(map(repr, names)), motion)
        self._names = names

    def _signs(self, chunk: Chunk, row: int) -> _Signs:
        if all(_on_host(chunk, name) for name in self._names):
            numbers = [chunk.arrays(name)[row] for name in self._names]
            yield "", lookalikes.as_one_box(numbers, self._size(chunk, row))

    def _message(self, path: str, sign: Sign) -> str:
        return (
            f"{self._motion.title} moves {self._motion.canvas!r} but not {self._name}, which look "
            "like its box. To keep them in step, join them in a fio.Op before it, whose "
            f"output_fields declares {sign.cure()}. If they are meant to stay, name the fields to "
            "move with on="
        )


class Blended(_OverRows):
    """An image that may be a mask. `photo` is another image of the sample."""

    def __init__(self, name: str, motion: Motion, where: str, photo: str | None) -> None:
        super().__init__(name, motion)
        self._where, self._photo = where, photo

    def _signs(self, chunk: Chunk, row: int) -> _Signs:
        if _on_host(chunk, self._name):
            beside = self._photo if self._photo and _on_host(chunk, self._photo) else None
            photo = partial(_pixels, chunk, beside, row) if beside else None
            sign = lookalikes.as_classes(self._name, _pixels(chunk, self._name, row), photo)
            if sign is not NO_SIGN:  # Decoding is dear, so one picture has to tell.
                self._evidence.settle()
            yield "", sign

    def _message(self, path: str, sign: Sign) -> str:
        return (
            f"{self._motion.title} blends the values of {self._name!r}, which is taken for a photo "
            f"but {sign.looks}. To keep them, declare {self._name!r}: {sign.cure(self._where)}. "
            "If it is a picture, declare it as fio.fields.Image"
        )


class Inverted(_OverRows):
    """Boxes that user code may have left in another format, as plain numbers."""

    def __init__(self, name: str, motion: Motion, culprit: str) -> None:
        super().__init__(name, motion)
        self._culprit = culprit

    def _signs(self, chunk: Chunk, row: int) -> _Signs:
        if _on_host(chunk, self._name):
            boxes = chunk.arrays(self._name)[row]
            if (boxes[:, 2:] < boxes[:, :2]).any():
                yield "", Sign("", "", reach=Reach.SHIFTS)
            elif not len(boxes):
                yield "", NO_SIGN

    def _message(self, path: str, sign: Sign) -> str:
        return (
            f"{self._motion.title} takes {self._name!r} for x1, y1, x2, y2, but after "
            f"{self._culprit} some end before they begin. Change their format only in the last step"
        )


class ConvertedBack(Watch):
    """Boxes that user code gave in another format, and that no later step takes."""

    def __init__(self, title: str, names: Sequence[str], formats: Mapping[str, str]) -> None:
        """The step fills in `formats` as it runs."""
        self._title, self._names, self._formats = title, names, formats

    def doubts(self) -> Doubts:
        return {
            name: f"{self._title} gives {name!r} as {self._formats[name]}, but Boxes are always "
            "x1, y1, x2, y2, so they are converted back. To deliver another format, end with "
            f"T.Map(convert, on={name!r}, returns=fio.fields.Array) and pass ragged={name!r}"
            for name in self._names
            if name in self._formats
        }
