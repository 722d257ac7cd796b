"""Operations that send each sample down one of several branches."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import (
    Chain,
    Chunk,
    ChunkOp,
    Column,
    Deferred,
    DeviceChunk,
    Draws,
    Piece,
    Unfinished,
    among_rows,
    checked_operations,
    run_steps,
)
from pyfastio.fields import Array, Field, Image

from .._colour.mixing import Mixing
from .._shared.settings import numbers, probability
from .base import Container, nested_pipeline


def _idle(operations: Iterable[ChunkOp]) -> list[ChunkOp]:
    """What must still happen when `operations` are skipped."""
    idle: list[ChunkOp] = []
    for op in operations:
        if isinstance(op, Mixing):
            idle.append(op._skipped())
        elif isinstance(op, _Branching):
            idle += op._when_skipped()
    return idle


def _changed_by(step: Any) -> Sequence[str]:
    names: Sequence[str] = step.op._changed if isinstance(step.op, _Branching) else step.names
    return names


def _either_shape(one: Field | None, other: Field | None) -> Field | None:
    """The kind that holds both, if they are arrays that differ only in the lengths of axes."""
    if not (isinstance(one, Array) and isinstance(other, Array) and one.shape and other.shape):
        return None
    if len(one.shape) != len(other.shape) or dataclasses.replace(other, shape=one.shape) != one:
        return None
    shape = tuple(a if a == b else None for a, b in zip(one.shape, other.shape, strict=True))
    return dataclasses.replace(one, shape=shape)


class _Branching(Container):
    """With an operation on whole batches inside, one branch is chosen for the whole batch."""

    def __init__(self, transforms: Iterable[ChunkOp]) -> None:
        super().__init__()
        self.transforms = checked_operations(transforms)
        if not self.transforms:
            raise UsageError(f"{type(self).__name__} needs at least one operation")

    def _options(self) -> Sequence[Sequence[ChunkOp]]:
        raise NotImplementedError

    def _chosen(self, uniform: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _when_skipped(self) -> list[ChunkOp]:
        """What must happen to labels in any case. The first option that mixes says what."""
        return next(filter(None, map(_idle, self._options())), [])

    def _branches(self) -> Sequence[Sequence[ChunkOp]]:
        return [ops if _idle(ops) else [*ops, *self._when_skipped()] for ops in self._options()]

    @property
    def _whole_batch(self) -> bool:  # type: ignore[override]
        return any(op._whole_batch for op in self.transforms)

    @property
    def _stream_name(self) -> str:
        # Pipelines hold several of these, and adding one must not renumber the others.
        return f"{type(self).__name__}({self.transforms[0]._stream_name})"

    def _select(self, fields: Mapping[str, Field]) -> Sequence[str]:
        return list(fields)

    def _check_device(self, fields: Mapping[str, Field], names: Sequence[str]) -> None:
        """The operations inside are checked as their pipelines are built."""

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        self._pipelines = [nested_pipeline("its list", ops, fields) for ops in self._branches()]
        outputs, *others = (dict(pipeline.outputs) for pipeline in self._pipelines)
        for other in others:
            for name in {**outputs, **other}:
                if either := _either_shape(outputs.get(name), other.get(name)):
                    outputs[name] = either
                elif outputs.get(name) != other.get(name):
                    raise UsageError(
                        f"{name!r} would be {outputs.get(name, 'missing')} in some samples and "
                        f"{other.get(name, 'missing')} in others; move what changes it outside"
                    )
        steps = [step for pipeline in self._pipelines for step in pipeline.steps]
        self._changed = list(dict.fromkeys(name for step in steps for name in _changed_by(step)))
        # With kinds that stay, one branch can follow another on the same chains.
        self._chains = not self._whole_batch and all(
            pipeline.outputs == fields and pipeline.only_chains() for pipeline in self._pipelines
        )
        return outputs

    def _only_chains(self, fields: Mapping[str, Field], names: Sequence[str]) -> bool:
        return self._chains

    def _plan(self, chunk: Chunk, names: Sequence[str], draws: Draws) -> tuple[np.ndarray, Draws]:
        return self._chosen(draws.uniform(0)), draws

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: Any) -> None:
        if self._chains and chunk.fuse:
            self._extend_chains(chunk, *parameters)
        else:
            self._split(chunk, *parameters)

    def _extend_chains(self, chunk: Chunk, chosen: np.ndarray, draws: Draws) -> None:
        """Plans each branch for all rows, and lets those that took another skip its links."""
        # As in `_split`, what later steps can fuse must not depend on the chunk.
        for name, column in chunk.columns.items():
            if name in self._changed:
                chunk.columns[name] = chunk.chain(name)
            elif isinstance(column, Deferred) and not isinstance(column, Chain | Unfinished):
                chunk.arrays(name)
        for branch, pipeline in enumerate(self._pipelines):
            if pipeline.steps and (rows := chosen == branch).any():
                before = {name: chunk.chain(name) for name in self._changed}
                run_steps(pipeline.steps, chunk, draws.nested(branch))
                for name, chain in before.items():
                    chunk.columns[name] = chain.or_longer(chunk.chain(name), rows)

    def _split(self, chunk: Chunk, chosen: np.ndarray, draws: Draws) -> None:
        """Runs each branch on a chunk of its own rows."""
        if self._whole_batch:
            run_steps(self._pipelines[chosen[0]].steps, chunk, draws.nested(chosen[0]))
            return
        # Even if no row is chosen: what later steps can fuse must not depend on the chunk.
        chunk.stop_fusing()
        parts = []
        for branch in np.unique(chosen).tolist():
            places = np.flatnonzero(chosen == branch)
            if self._pipelines[branch].steps:
                columns = self._run(branch, chunk, places, draws.nested(branch))
                parts.append((columns, np.arange(len(places)), places))
            else:
                parts.append((chunk.columns, places, places))
        chunk.columns = (
            parts[0][0]
            if len(parts) == 1
            else {
                name: chunk.gather([Piece(columns[name], *rows) for columns, *rows in parts])
                for name in self._pipelines[0].outputs
            }
        )

    def _replaces_on_device(self, names: Sequence[str]) -> Iterable[str]:
        steps = [step for pipeline in self._pipelines for step in pipeline.steps]
        return [name for step in steps for name in step.op._replaces_on_device(step.names)]

    def _apply_on_device(self, chunk: DeviceChunk, names: Sequence[str], parameters: Any) -> None:
        for name, field in chunk.fields.items():
            if isinstance(field, Image):  # so that the training loop's thread never copies pixels
                chunk.tensors(name)
        bookkeeping = {name: each for name, each in chunk.columns.items() if name not in names}
        self._split(chunk, *parameters)
        chunk.columns = {**bookkeeping, **chunk.columns}

    def _run(self, branch: int, chunk: Chunk, rows: np.ndarray, seed: str) -> dict[str, Column]:
        places, whole = np.arange(len(rows)), len(rows) == len(chunk)
        part = dataclasses.replace(
            chunk,
            columns={
                name: column if whole else chunk.gather([Piece(column, rows, places)])
                for name, column in chunk.columns.items()
            },
            ids=chunk.ids[rows],
            positions=chunk.positions[rows],
            valid=chunk.valid[rows],
        )
        with among_rows(rows):
            run_steps(self._pipelines[branch].steps, part, seed)
            part.stop_fusing()
        return part.columns


class RandomApply(_Branching):
    """With probability `p`, run all of `transforms`.

    The choice is made for each sample, or once for a batch if an operation on whole batches is
    inside. The operations must leave dtypes and layouts as they are, but with `MixUp` or `CutMix`
    the labels become probabilities, and are smoothed, even in a batch that is not mixed.

    Args:
        transforms: The operations to run, in order.
        p: The probability that they run.

    Example:
        pipeline = [T.RandomResizedCrop(224), T.RandomApply([T.ColorJitter(0.4, 0.4)], p=0.8)]
    """

    def __init__(self, transforms: Iterable[ChunkOp], p: float = 0.5) -> None:
        super().__init__(transforms)
        self.p = probability(p)

    def _options(self) -> Sequence[Sequence[ChunkOp]]:
        return [self.transforms, ()]

    def _chosen(self, uniform: np.ndarray) -> np.ndarray:
        return (uniform >= self.p).astype(np.int64)


class RandomChoice(_Branching):
    """Run one of `transforms`, chosen at random.

    The choice is made for each sample, or once for a batch if an operation on whole batches is
    inside. Every choice must leave the same dtypes and layouts, but with `MixUp` or `CutMix` the
    labels become probabilities even in a batch that is not mixed. They are then smoothed as the
    first of those would.

    Args:
        transforms: The operations to choose from.
        p: A weight for each of them. The weights need not sum to 1, and `None` makes them equal.

    Example:
        mix = T.RandomChoice([T.MixUp(num_classes=1000), T.CutMix(num_classes=1000)])
        pipeline = [T.RandomResizedCrop(224), mix]
    """

    def __init__(self, transforms: Iterable[ChunkOp], p: Sequence[float] | None = None) -> None:
        super().__init__(transforms)
        self.p = p
        self._weights()

    def _weights(self) -> Sequence[float]:
        weights = (1.0,) * len(self.transforms) if self.p is None else numbers("p", self.p)
        if len(weights) != len(self.transforms) or min(weights) < 0 or not any(weights):
            raise UsageError(
                f"p must hold {len(self.transforms)} weights, from 0 up and not all 0: {self.p!r}"
            )
        return weights

    def _options(self) -> Sequence[Sequence[ChunkOp]]:
        return [[op] for op in self.transforms]

    def _chosen(self, uniform: np.ndarray) -> np.ndarray:
        bounds = np.cumsum(self._weights())
        return np.searchsorted(bounds / bounds[-1], uniform, side="right")
