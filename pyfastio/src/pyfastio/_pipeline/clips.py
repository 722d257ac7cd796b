"""Running an image operation on `(frames, H, W, C)` arrays, with one draw for each clip."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._base.errors import RowError, UsageError, among_rows
from .._data.columns import Arrays, Column, Deferred, flat, shapes_of, starts_of
from .._data.draws import Draws
from .._data.fields import Array, Boxes, Field, Image, Keypoints, Mask, PlanarClip
from .._data.gather import Piece
from .._device.columns import Tensors
from .chunk import Chunk
from .chunk_op import ChunkOp, Motion
from .levels import LevelsByField
from .trial import TRIAL


def _has_axes(field: Field | None, rank: int) -> bool:
    return isinstance(field, Array) and field.per is None and len(field.shape or ()) == rank


def _channel_axis(clip: Field) -> int:
    return 1 if isinstance(clip, PlanarClip) else 3


def frame_kind(name: str, field: Field) -> Image | None:
    """The kind of a frame if the field holds clips, or else None. It is for use in `_declare`."""
    if not (isinstance(field, Array) and field.shape and _has_axes(field, 4)):
        return None
    axis = _channel_axis(field)
    channels = field.shape[axis]
    if channels is None:  # so a sample has to tell
        channels = TRIAL.get().run(lambda chunk: int(shapes_of(chunk._numeric(name))[0, axis]), 1)
    if channels not in (1, 3, 4):
        return None
    return Image(channels=channels, dtype=field.dtype, layout="HWC" if axis == 3 else "CHW")


def _clip_kind(frame: Field, length: int | None) -> Field:
    assert isinstance(frame, Image | Mask)
    layout = getattr(frame, "layout", None)
    if layout == "channels_last":
        raise UsageError("clips have no 'channels_last' layout; use 'CHW' or 'HWC'")
    return (PlanarClip if layout == "CHW" else Array)(frame.dtype, (length, *frame._shape))


def _clip_shapes(frames: Arrays | Deferred, counts: np.ndarray) -> np.ndarray:
    return np.hstack([counts[:, None], shapes_of(frames)[starts_of(counts)]])


class _Clips(Deferred):
    """A column of frames, seen as clips. The next image operation takes the frames up again."""

    def __init__(self, frames: Arrays | Deferred, counts: np.ndarray) -> None:
        self.frames, self._counts = frames, counts
        self.stage = getattr(frames, "stage", "transform")

    @property
    def shapes(self) -> np.ndarray:
        return _clip_shapes(self.frames, self._counts)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.frames.dtype)

    def write(self, out: np.ndarray) -> None:
        if not isinstance(self.frames, Deferred):
            out.reshape(-1)[:] = flat(self.frames)
            return
        with among_rows(np.arange(len(self._counts)).repeat(self._counts)):
            self.frames.write(out.reshape(-1))


def _as_clips(frames: Arrays | Deferred, counts: np.ndarray) -> Column:
    if isinstance(frames, Tensors):
        return Tensors(frames.flat(), _clip_shapes(frames, counts))
    return _Clips(frames, counts)


def _is_target(field: Field) -> bool:
    return isinstance(field, Image | Mask | Boxes | Keypoints) or bool(getattr(field, "per", None))


def _rows(chunk: Chunk, name: str, rows: np.ndarray) -> Column:
    column = chunk.columns[name]
    values = column if isinstance(column, Tensors) else chunk.arrays(name)
    return chunk.gather([Piece(values, rows, np.arange(len(rows)))])


class _OverFrames(ChunkOp):
    """Runs an image operation with a row for each frame. The frames of a clip share draws."""

    def __init__(self, op: ChunkOp, clips: Sequence[str]) -> None:
        super().__init__(on=op.on)
        self._op, self._clips = op, clips
        self._whole_batch = op._whole_batch  # type: ignore[misc]

    def __repr__(self) -> str:
        return repr(self._op)

    @property
    def _title(self) -> str:
        return self._op._title

    @property
    def _stream_name(self) -> str:
        return self._op._stream_name

    def _matches(self, original: ChunkOp) -> bool:
        return self._op._matches(original)

    def _select(self, fields: Mapping[str, Field]) -> Sequence[str]:
        self._inputs = dict(fields)
        for name in self._clips:
            clip: Any = fields[name]
            if _has_axes(clip, 3):
                self._inputs[name] = Mask(dtype=clip.dtype)
            elif frame := frame_kind(name, clip):
                self._inputs[name] = frame
            else:
                raise UsageError(
                    f"{name!r} is no clip of (frames, H, W, C) with 1, 3 or 4 channels; Transpose "
                    "it first, or for a volume use RandomSlice and RandomFlip"
                )
        return self._op._select(self._inputs)

    def _check_device(self, fields: Mapping[str, Field], names: Sequence[str]) -> None:
        self._op._check_device(self._inputs, names)

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        outputs = dict(self._op._declare(self._inputs, names))
        for name in self._clips:
            clip: Any = fields[name]
            outputs[name] = _clip_kind(outputs[name], clip.shape[0])
        return outputs

    def _motions(self, fields: Mapping[str, Field], names: Sequence[str]) -> Sequence[Motion]:
        return self._op._motions(self._inputs, names)

    def _levels(self, before: LevelsByField, names: Sequence[str]) -> LevelsByField:
        return self._op._levels(before, names)

    def _plan(self, chunk: Chunk, names: Sequence[str], draws: Draws) -> Draws:
        return draws

    def _frame_counts(self, chunk: Chunk) -> np.ndarray:
        counts = shapes_of(chunk._numeric(self._clips[0]))[:, 0]
        for name in self._clips:
            shapes, frame = shapes_of(chunk._numeric(name)), self._inputs[name]
            valid = shapes.all(axis=1) & (shapes[:, 0] == counts)
            if isinstance(frame, Image):
                valid &= shapes[:, _channel_axis(chunk.fields[name])] == frame.channels
            if not valid.all():
                row = int(valid.argmin())
                raise RowError(
                    row,
                    f"{self._title} cannot take a clip of shape {tuple(shapes[row].tolist())}: it "
                    "must not be empty, and needs as many channels as the others in its field and "
                    "as many frames as the others in its sample",
                    name,
                )
        return counts

    def _frames(self, chunk: Chunk, name: str, rows: np.ndarray) -> Column:
        if isinstance(column := chunk.columns[name], _Clips):
            return column.frames
        return chunk.reshaped(name, shapes_of(chunk._numeric(name))[rows, 1:])

    def _check_none_left_behind(self, chunk: Chunk) -> None:
        """Refuse to move a clip without an array whose shape suggests a mask for each frame."""
        clip = self._clips[0]
        sizes = np.delete(shapes_of(chunk._numeric(clip)), _channel_axis(chunk.fields[clip]), 1)
        for name in (name for name, field in chunk.fields.items() if _has_axes(field, 3)):
            if (shapes_of(chunk._numeric(name)) == sizes).all(axis=1).any():
                raise UsageError(
                    f"{self._title} would leave {name!r} behind, which has a value for each pixel "
                    f"of {clip!r}; pass on={[*self._clips, name]} to move it too, or on={clip!r}"
                )

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: Draws) -> None:
        counts = self._frame_counts(chunk)
        if self.on is None and Mask in self._op._kinds:
            self._check_none_left_behind(chunk)
        if self._whole_batch:  # it mixes whole samples, whatever axes lie before a picture's
            chunk.fields = self._inputs
            return chunk.perform(self._op, names, self._op._plan(chunk, names, parameters))
        rows = np.arange(len(chunk)).repeat(counts)
        columns = {name: self._frames(chunk, name, rows) for name in self._clips}
        # What belongs to the whole clip goes along with each frame, and comes back from the first.
        targets = [name for name in names if name not in columns]
        if Boxes in self._op._kinds:
            targets = [name for name, field in chunk.fields.items() if _is_target(field)]
        columns |= {name: _rows(chunk, name, rows) for name in targets}
        frames = dataclasses.replace(
            chunk,
            columns=columns,
            fields={name: kind for name, kind in self._inputs.items() if name in columns},
            ids=chunk.ids[rows],
            positions=chunk.positions[rows],
            valid=chunk.valid[rows],
        )
        with among_rows(rows):
            plan = self._op._plan(frames, names, parameters.of_rows(rows))
            frames.perform(self._op, names, plan)
            for name in targets:
                chunk.columns[name] = _rows(frames, name, starts_of(counts))
        for name in self._clips:
            chunk.columns[name] = _as_clips(frames._numeric(name), counts)


def for_clips(op: ChunkOp, fields: Mapping[str, Field]) -> ChunkOp:
    """`op` itself, unless it is an image operation that is to act on clips."""
    if Image not in op._kinds or Array in op._kinds:
        return op
    if op.on is None and any(isinstance(field, Image) for field in fields.values()):
        return op
    clips = [name for name in op.on or fields if _has_axes(fields.get(name), 4)]
    if not clips:
        return op
    masks = [name for name in op.on or () if Mask in op._kinds and _has_axes(fields.get(name), 3)]
    return _OverFrames(op, clips + masks)
