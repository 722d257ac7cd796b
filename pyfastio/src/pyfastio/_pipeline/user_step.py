"""The base of steps that call user code, and the step that runs a subclass of `fio.Op`."""

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np

from .._base.errors import (
    FastioError,
    RowError,
    UsageError,
    UserCodeError,
    describe_exception,
    map_rows,
)
from .._base.random import hashed
from .._data.columns import Column, common_shape, shapes_of
from .._data.draws import Draws
from .._data.fields import (
    INDEX,
    KINDS,
    NAME,
    VALID,
    Boxes,
    Field,
    Numeric,
    describe_fields,
    is_field_name,
)
from .._data.ragged import Ragged
from .._media.arrays import as_array
from .._media.kinds import codec_of
from .._media.tv_tensors import as_corners, is_upright_boxes
from .._system.blame import pass_on_interruption
from . import op as _op
from .chunk import Chunk
from .chunk_op import ChunkOp
from .device_chunk import DeviceChunk
from .levels import Levels, LevelsByField
from .trial import TRIAL
from .user_tensors import batch_tensors, holds_tensors, stand_in, tensors_of
from .user_values import batch_value, column_of, detached, kind_of

NewRng = Callable[[], "np.random.Generator"]
_LOADERS_OWN = (INDEX, NAME, VALID)  # User code may receive these, but not change them.
_TRIAL_STATES = np.arange(1, 9, dtype=np.uint64).reshape(2, 4) * np.uint64(0x1357_9BDF_0246_8ACE)

# A loader holds user code to the kinds of its trial, but each call of `fio.apply` stands alone.
RECHECKING_KINDS = ContextVar("rechecking_kinds", default=False)


class KindsChangedError(FastioError):
    """A new trial would find other kinds. It is raised only while `RECHECKING_KINDS` is set."""


def generator(state: np.ndarray) -> "np.random.Generator":
    """A generator in this state. It is SFC64, whose four words compiled code can set."""
    bits = np.random.SFC64(int(state[0]))  # `spawn` draws on this seed
    bits.state = {**bits.state, "state": {"state": state}}
    return np.random.Generator(bits)


def _checked_kinds(kinds: Any, fields: Mapping[str, Field]) -> dict[str, Field]:
    if not isinstance(kinds, Mapping):
        raise UsageError(f"output_fields must return a dict of kinds, or None, not {kinds!r}")
    checked = {}
    for name, kind in kinds.items():
        checked[name] = field = kind() if kind in KINDS.values() else kind
        if not is_field_name(name):
            raise UsageError(f"{name!r} cannot be a field name")
        if not isinstance(field, Field):
            raise UsageError(f"{name!r} is declared as {kind!r}, not as a kind from fio.fields")
    outputs = {**fields, **checked}
    for name, field in outputs.items():
        if (per := getattr(field, "per", None)) and not isinstance(outputs.get(per), Boxes):
            raise UsageError(f"{name!r} follows {per!r}, which would not be Boxes after this step")
    return checked


def _unsettled(field: Field) -> bool:
    return isinstance(field, Numeric) and None in (field._shape, field._dtype)


def _column(chunk: Chunk, field: Field, values: Any) -> Column:
    if isinstance(chunk, DeviceChunk) and isinstance(field, Numeric) and holds_tensors(values):
        return tensors_of(chunk.device, field, values)
    return column_of(field, values)


class UserStep(ChunkOp):
    """Calls user code on each sample, or with `_whole_batch` on the batch."""

    _kinds = (Field,)

    def _call(self, values: dict[str, Any], new_rng: NewRng) -> Mapping[str, Any]:
        raise NotImplementedError

    def _declared(self, fields: Mapping[str, Field]) -> Mapping[str, Field] | None:
        """The kinds that the user stated, given those of the fields that the code receives."""
        return None

    def _advice(self, error: Exception) -> str:
        """What to add to the message of an exception from the user's code."""
        return ""

    def _select(self, fields: Mapping[str, Field]) -> Sequence[str]:
        for name in self.on or ():
            if name not in fields and name not in _LOADERS_OWN:
                raise UsageError(f"there is no field {name!r}, only {describe_fields(fields)}")
        return self.on or list(fields)

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        trial = TRIAL.get()
        trial.met_user_code = True
        self._inputs = dict(fields)
        self._naming_source = trial.source if NAME in names else None
        kinds, needs_trial = self._stated_kinds(names)
        self._stated = kinds
        # These are given as a Ragged even in a batch whose samples happen to have one shape.
        self._ragged = trial.joined_as_ragged() if self._whole_batch else set()
        self._formats: dict[str, str] = {}  # of the boxes that had to be converted back
        if needs_trial:
            # A batch of one would stop a module that normalises by its batch.
            found = trial.run(partial(self._found_kinds, names, kinds), 1 + self._whole_batch)
            kinds = _checked_kinds(found, fields)
        self._outputs = {**fields, **kinds}
        return self._outputs

    def _stated_kinds(self, names: Sequence[str]) -> tuple[dict[str, Field], bool]:
        """Those that the user states, and whether they leave anything for a trial to find."""
        fields = self._inputs
        stated = self._declared({name: fields[name] for name in names if name in fields})
        kinds = _checked_kinds({} if stated is None else stated, fields)
        return kinds, stated is None or any(map(_unsettled, kinds.values()))

    def _found_kinds(
        self, names: Sequence[str], stated: Mapping[str, Field], chunk: Chunk
    ) -> dict[str, Field]:
        arrays = (name for name in names if isinstance(chunk.fields.get(name), Numeric))
        unequal = {name for name in arrays if common_shape(chunk._numeric(name)) is None}
        results = self._results(chunk, names, _TRIAL_STATES[: len(chunk)])
        kinds = self._kinds_of(results, stated, chunk)
        self._ragged |= unequal  # The code has coped with a Ragged, and may count on one.
        return kinds

    def _kinds_of(
        self, results: Mapping[str, Any], stated: Mapping[str, Field], chunk: Chunk
    ) -> dict[str, Field]:
        kinds = dict(stated)
        for name, values in results.items():
            try:
                first = stand_in(values[0]) if isinstance(chunk, DeviceChunk) else values[0]
                if name in stated:
                    kinds[name] = codec_of(stated[name]).settled(first)
                else:
                    kinds[name] = kind_of(first, chunk.fields.get(name))
            except RowError as error:
                raise UserCodeError(0, f"what {self!r} returned: {error.cause}", name) from None
        return kinds

    def _recheck_kinds(
        self, chunk: Chunk, names: Sequence[str], results: Mapping[str, Any]
    ) -> None:
        kinds, needs_trial = self._stated_kinds(names)
        if needs_trial:
            kinds = self._kinds_of(results, kinds, chunk)
        if {**self._inputs, **kinds} != self._outputs:
            raise KindsChangedError

    def _levels(self, before: LevelsByField, names: Sequence[str]) -> LevelsByField:
        """User code may scale the values, so their range is no longer known."""
        given = {name: before[name] for name in names if name in before}
        return {**before, **{n: Levels(each.gain, each.offset) for n, each in given.items()}}

    def _plan(self, chunk: Chunk, names: Sequence[str], draws: Draws) -> np.ndarray:
        """The state of each row's generator."""
        return hashed(draws.keys[:, None], np.arange(1, 5))

    def _called(self, values: dict[str, Any], state: np.ndarray) -> Mapping[str, Any]:
        try:
            returned = self._call(dict(values), partial(generator, state))
        except MemoryError:
            raise
        except Exception as error:
            pass_on_interruption(error)
            cause = f"{self!r} raised {describe_exception(error)}{self._advice(error)}"
            raise UserCodeError(0, cause) from error
        if not isinstance(returned, Mapping):
            raise UserCodeError(0, f"{self!r} must return a dict of values, not {returned!r:.60}")
        for name, value in returned.items():
            if value is None and isinstance(self._inputs.get(name), Numeric):
                cause = f"{self!r} returned None; it must return the new value"
                raise UserCodeError(0, cause, name)
        merged = values | {name: self._as_corners(name, each) for name, each in returned.items()}
        return {name: value for name, value in merged.items() if name not in _LOADERS_OWN}

    def _as_corners(self, name: str, value: Any) -> Any:
        """Convert torchvision's boxes back, if they are to be Boxes and have another format."""
        if not isinstance(self._stated.get(name, self._inputs.get(name)), Boxes):
            return value
        if self._whole_batch and isinstance(value, list | tuple):
            return [self._as_corners(name, sample) for sample in value]
        if not is_upright_boxes(value):
            return value
        if value.format.name != "XYXY":
            self._formats[name] = value.format.name
        return as_corners(value)

    def _rows(self, chunk: Chunk, name: str, value: Any) -> Any:
        count = len(chunk)
        if hasattr(value, "detach") and not isinstance(chunk, DeviceChunk):
            value = as_array(value)
        listed = isinstance(value, list | tuple | Ragged) or np.ndim(value) > 0
        if not listed or len(value) != count:
            got = f"{len(value)} values" if listed else f"{value!r:.60}"
            raise UserCodeError(0, f"{self!r} returned {got} as {name!r} for {count} samples")
        return value

    def _received(self, chunk: Chunk, name: str) -> Any:
        if name == NAME and self._naming_source is not None:
            return self._naming_source._delivered_names(chunk.ids)
        if isinstance(chunk, DeviceChunk):
            return batch_tensors(chunk, name, name in self._ragged)
        return batch_value(chunk, name, name in self._ragged)

    def _results(self, chunk: Chunk, names: Sequence[str], states: np.ndarray) -> dict[str, Any]:
        """Call the user's code, and return what it gave: by field, a value for each row."""
        batch = {name: self._received(chunk, name) for name in names}
        if self._whole_batch:
            try:
                returned = self._called(batch, states[0])
                return {name: self._rows(chunk, name, each) for name, each in returned.items()}
            except RowError as error:  # no one sample is to blame
                samples = f"{chunk.ids.tolist()!s:.100}"
                message = f"{error.cause} (in the batch of samples {samples})"
                raise FastioError(message) from error.__cause__

        def one(row: int) -> Mapping[str, Any]:
            returned = self._called({name: batch[name][row] for name in names}, states[row])
            return {name: detached(value) for name, value in returned.items()}

        rows = map_rows(one, range(len(chunk)))
        returned_names = dict.fromkeys(name for row in rows for name in row)
        return {name: self._gathered(chunk, name, rows) for name in returned_names}

    def _gathered(self, chunk: Chunk, name: str, rows: list[Mapping[str, Any]]) -> list[Any]:
        """One field's value from each row's result. A row that left it out keeps its old value."""
        if all(name in row for row in rows):
            return [row[name] for row in rows]
        if name in chunk.fields:
            before = batch_value(chunk, name)
            return [row.get(name, before[place]) for place, row in enumerate(rows)]
        having = [name in row for row in rows]
        raise self._inconsistent(having.index(name not in self._outputs), name)

    def _inconsistent(self, row: int, name: str) -> RowError:
        return UserCodeError(row, f"{self!r} must return {name!r} for every sample or for none")

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: np.ndarray) -> None:
        results = self._results(chunk, names, parameters)
        if RECHECKING_KINDS.get():
            self._recheck_kinds(chunk, names, results)
        for name in {**self._outputs, **results}:
            if name in self._inputs and self._inputs[name] != self._outputs[name]:
                if name not in results:
                    results[name] = batch_value(chunk, name)
            elif name not in self._inputs and (name in results) != (name in self._outputs):
                raise self._inconsistent(0, name)
        self._store(chunk, results)

    def _store(self, chunk: Chunk, results: Mapping[str, Any]) -> None:
        for name, values in results.items():
            try:
                chunk.columns[name] = _column(chunk, self._outputs[name], values)
            except RowError as error:
                kind = self._outputs[name]
                cause = f"{self!r} must return {kind} for every sample, but {error.cause}"
                raise UserCodeError(error.row, cause, name) from None
        self._check_followers(chunk)

    def _check_followers(self, chunk: Chunk) -> None:
        for name, field in self._outputs.items():
            if per := getattr(field, "per", None):
                own, boxes = (shapes_of(chunk._numeric(each))[:, 0] for each in (name, per))
                if (own != boxes).any():
                    row = int((own != boxes).argmax())
                    cause = (
                        f"after {self!r} it has {own[row]} entries for the {boxes[row]} boxes of "
                        f"{per!r}; one operation must add or drop them in both"
                    )
                    raise UserCodeError(row, cause, name)


class Subclass(UserStep):
    """Runs a user's `fio.Op`. It holds the object itself, and so sees changes to it."""

    def __init__(self, op: _op.Op) -> None:
        self._op = op
        per_sample, per_batch = overrides(op)
        if per_sample == per_batch:
            raise UsageError(f"{self!r} must define either transform or transform_batch")
        super().__init__(on=op.on)

    def __repr__(self) -> str:
        return self._op.__class__.__name__

    @property
    def _title(self) -> str:
        return repr(self)

    @property
    def _whole_batch(self) -> bool:  # type: ignore[override]
        # It is not stored, because pickles from earlier releases hold it under another name.
        return overrides(self._op)[1]

    def _declared(self, fields: Mapping[str, Field]) -> Mapping[str, Field] | None:
        try:
            return self._op.output_fields(fields)
        except Exception as error:
            pass_on_interruption(error)
            raise UsageError(describe_exception(error)) from error

    def _call(self, values: dict[str, Any], new_rng: NewRng) -> Mapping[str, Any]:
        transform = self._op.transform_batch if self._whole_batch else self._op.transform
        return transform(values, new_rng())


def overrides(op: _op.Op) -> tuple[bool, bool]:
    """Whether its class defines `transform`, and whether `transform_batch`."""
    own, base = op.__class__, _op.Op  # `type` would not see through a weak proxy.
    return own.transform is not base.transform, own.transform_batch is not base.transform_batch


def as_step(op: _op.Op) -> ChunkOp:
    if not isinstance(op, ChunkOp):
        return Subclass(op)
    if any(overrides(op)):
        raise UsageError(
            f"{type(op).__name__} extends a built-in operation, which never calls transform; "
            "subclass fio.Op instead"
        )
    return op
