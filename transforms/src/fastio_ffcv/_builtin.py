"""The base of the built-in operations, which run on fastio's columns and need no compiling."""

import os
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import (
    Chunk,
    ChunkOp,
    Column,
    Deferred,
    Images,
    Move,
    Sizes,
    resolve,
    shapes_of,
    warn_unless_held,
)
from pyfastio.fields import Image

from ._stored import Rows, StoredField
from ._tensors import is_torch_dtype
from .pipeline.operation import AllocationQuery, Operation, State

# While a custom function runs, for the built-in code that it may call.
CURRENT: ContextVar[Rows] = ContextVar("rows")


def concrete(value: Any) -> Any:
    return resolve(value) if isinstance(value, Deferred) else value


class BuiltIn(Operation):
    # Whether a sample's result depends on that sample alone, so that a batch can be cut up.
    _by_rows: ClassVar[bool] = True

    def _run(self, value: Any, rows: Rows) -> Any:
        """`value` may be changed in place. It is deferred only if `_by_rows` is set."""
        raise NotImplementedError

    def _called(self, value: Any, ids: Any, count: int) -> Any:
        rows = CURRENT.get(None) or Rows(np.arange(count), np.arange(count), (os.urandom(8).hex(),))
        own = replace(
            rows,
            ids=rows.ids if ids is None else np.asarray(ids, np.int64),
            stream=(*rows.stream, next(rows.calls)),
        )
        return concrete(self._run(value, own.stretched(count)))

    def _function(self) -> Callable[..., Any]:
        return lambda batch, buffer=None, ids=None: self._called(batch, ids, len(batch))

    def generate_code(self) -> Callable[..., Any]:
        """Return the operation as a function of a batch, for a subclass that wraps it."""
        function = self._function()
        function._built_in = True  # type: ignore[attr-defined]
        return function


def runs_natively(op: Operation) -> bool:
    return getattr(op.generate_code, "__func__", None) is BuiltIn.generate_code


class Decoder(BuiltIn):
    def _decode(self, stored: StoredField, rows: Rows) -> Any:
        raise NotImplementedError

    def _run(self, value: Any, rows: Rows) -> Any:
        if rows.stored is None:
            raise UsageError(
                f"{type(self).__name__} can only run in a Loader, unlike FFCV's; to read single "
                "samples, use pyfastio.open(path)[index]"
            )
        return self._decode(rows.stored, rows)

    def _function(self) -> Callable[..., Any]:
        return lambda ids, *rest: self._called(None, ids, len(ids))


def decoded_state(previous: State, shape: Any, dtype: Any) -> tuple[State, AllocationQuery]:
    state = replace(previous, jit_mode=True, shape=shape, dtype=dtype)
    return state, AllocationQuery(shape, dtype)


class ArrayTransform(BuiltIn):
    """Works on numpy batches, and keeps their shape and dtype."""

    def declare_state_and_memory(self, previous_state: State) -> tuple[State, Any]:
        if is_torch_dtype(previous_state.dtype):
            raise UsageError(f"{type(self).__name__} works on numpy arrays: put it before ToTensor")
        return decoded_state(previous_state, previous_state.shape, previous_state.dtype)


def sample_shape(column: Any) -> tuple[int, ...]:
    return tuple(shapes_of(column)[0].tolist())


def _is_image(shape: tuple[int, ...]) -> bool:
    return len(shape) == 3 and shape[2] in (1, 3, 4)


def runs_in_c(column: Any) -> bool:
    return bool(column.dtype == np.uint8) and _is_image(sample_shape(column))


def require_images(column: Any) -> None:
    if not runs_in_c(column):
        raise UsageError(
            "it takes uint8 images of shape (height, width, 1, 3 or 4), "
            f"not {column.dtype} {sample_shape(column)}"
        )


def sizes_of(column: Any) -> Sizes:
    return column.sizes if isinstance(column, Images) else Sizes(*shapes_of(column).T[:2])


def moved(column: Any, move: Move) -> Images:
    """Joins the move to the decoder's call wherever that cannot change the result."""
    result = column.moved(move) if isinstance(column, Images) else None
    if result is None:
        require_images(column)
        result = Images.from_pixels(concrete(column)).moved(move)
    assert result is not None
    return result


def filled(make: Callable[[list[Any]], ChunkOp], fill: Any, column: Any, rows: Rows) -> Column:
    """Run an operation of fastio_transforms, made with `fill` as the images' dtype holds it."""
    shape, values = sample_shape(column), np.atleast_1d(fill).astype(column.dtype)
    if len(shape) < 2:
        raise UsageError(f"it takes images, not samples of shape {shape}")
    # A fraction is cut off in silence, as a mean colour is usually given to FFCV.
    for extreme in (np.min(fill), np.max(fill)):
        warn_unless_held("fill", np.trunc(extreme), values.dtype.name, "the images")
    if not _is_image(shape):  # every plane gets the same draws
        planes = concrete(column).reshape(len(rows.positions), *shape[:2], -1, 1)
        fills = np.broadcast_to(values[:1] if len(set(values)) == 1 else values, shape[2:] or 1)
        for place, value in enumerate(fills.reshape(-1)):
            plane = np.ascontiguousarray(planes[:, :, :, place])
            planes[:, :, :, place] = concrete(filled(make, value, plane, rows))
        return np.asarray(planes).reshape(-1, *shape)
    op = make(values.tolist())
    fields: dict[str, Any] = {"image": Image(channels=shape[2], dtype=column.dtype)}
    valid = np.ones(len(rows.positions), bool)
    chunk = Chunk({"image": column}, fields, rows.positions, rows.positions, valid, 0, True)
    op._declare(fields, ["image"])
    op._apply(chunk, ["image"], op._plan(chunk, ["image"], rows.draws))
    return chunk.columns["image"]
