"""From a loader's pipelines to the steps of an epoch."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyfastio import UsageError

from ._allocation import allocator
from ._builtin import BuiltIn, Decoder, runs_natively
from ._data import StoredData
from ._functions import Function
from ._steps import CustomStep, NativeStep, Plan, Stage, Step
from ._tensors import import_torch, is_module, is_torch_dtype, on_cpu
from .pipeline.operation import Operation, State
from .pipeline.pipeline_spec import PipelineSpec
from .transforms import ModuleWrapper, ToTensor


def _operation(name: str, item: Any) -> Operation:
    if is_module(item):
        return ModuleWrapper(item)
    if isinstance(item, Decoder):
        raise UsageError(
            f"{type(item).__name__} cannot stand there in pipeline {name!r}: a decoder comes "
            "first, and is of the field's own kind"
        )
    if not isinstance(item, Operation):
        hint = "; is it from ffcv rather than fastio_ffcv?" * ("ffcv" in str(type(item).__mro__))
        raise UsageError(f"pipeline {name!r} holds {item!r}, not an Operation or a module{hint}")
    return item


def _resolved(name: str, given: Any, data: StoredData) -> PipelineSpec:
    """A pipeline as a spec with its decoder in place. The caller's list is left as it is."""
    if isinstance(given, Sequence):
        given = PipelineSpec(name, transforms=given)
    if not isinstance(given, PipelineSpec):
        raise UsageError(f"pipeline {name!r} must be a list of operations, a PipelineSpec or None")
    source, decoder, items = given.source, given.decoder, list(given.transforms)
    if not isinstance(source, str):
        if decoder is not None:
            raise UsageError(f"pipeline {name!r} branches from an operation, so takes no decoder")
    elif source in data.handlers:
        if decoder is None and not items:
            items = [ToTensor()]
        default = data.handlers[source].get_decoder_class()
        if items and isinstance(items[0], default):
            decoder = items.pop(0)
        try:
            decoder = default() if decoder is None else decoder
        except TypeError as error:
            raise UsageError(f"pipeline {name!r} must begin with a decoder: {error}") from error
    elif source in data.source.fields:
        raise UsageError(
            f"FFCV has no field like {source!r}, whose shapes may differ; pass "
            f"pipelines={{{source!r}: None}}, or use pyfastio.Loader"
        )
    else:
        raise UsageError(f"there is no field {source!r}, only {list(data.handlers)}")
    return PipelineSpec(source, decoder, [_operation(name, item) for item in items])


def resolved_specs(pipelines: Mapping[str, Any], data: StoredData) -> dict[str, PipelineSpec]:
    """The outputs: fields in the file's order, then the others as they were given."""
    wanted: dict[str, Any] = dict.fromkeys([*data.source.fields, *data.handlers], ())
    wanted.update(pipelines)
    return {name: _resolved(name, spec, data) for name, spec in wanted.items() if spec is not None}


@dataclass(eq=False)
class _Node:
    op: Operation
    parent: "_Node | None"
    field: str
    output: str
    number: int
    functions: tuple[Function, Function | None] | None = None  # for the batch and the shared state


class Graph:
    def __init__(self, specs: Mapping[str, PipelineSpec], data: StoredData) -> None:
        self._data = data
        self._nodes: list[_Node] = []
        ends: dict[str, _Node] = {}
        while len(ends) < len(specs):
            waiting = [name for name in specs if name not in ends]
            for name in waiting:
                if (end := self._add(name, specs[name])) is not None:
                    ends[name] = end
            if all(name not in ends for name in waiting):
                raise UsageError(f"the source of pipeline {waiting[0]!r} is in no other pipeline")
        for name, spec in specs.items():
            if len(self._uses(spec.source)) > 1:
                raise UsageError(f"the source of pipeline {name!r} is used in more than one place")
        self._outputs = {name: ends[name] for name in specs}

    def _uses(self, source: object) -> list[_Node]:
        return [
            node
            for node in self._nodes
            if node.op is source
            or (isinstance(node.op, ModuleWrapper) and node.op.module is source)
        ]

    def _add(self, name: str, spec: PipelineSpec) -> _Node | None:
        """The pipeline's last node, or None while the operation that it branches from is absent."""
        end, operations = None, spec.transforms
        if isinstance(spec.source, str):
            field, operations = spec.source, [spec.decoder, *operations]
        elif uses := self._uses(spec.source):
            end, field = uses[0], uses[0].field
        else:
            return None
        for op in operations:
            self._nodes.append(end := _Node(op, end, field, name, len(self._nodes)))
        return end

    def keep_only(self, output: str) -> None:
        self._outputs = {output: self._outputs[output]}
        node: _Node | None = self._outputs[output]
        self._nodes = []
        while node is not None:
            self._nodes.insert(0, node)
            node = node.parent

    def _introduce(self, node: _Node) -> None:
        # Built-in operations do without, which spares them the import of numba.
        custom = not runs_natively(node.op) and not isinstance(node.op, ModuleWrapper)
        reader = self._data.memory_read() if custom else None
        node.op.accept_field(self._data.handlers[node.field])
        node.op.accept_globals(self._data.cells(node.field), reader)

    def _step(
        self, node: _Node, before: State, least: Stage, regenerate: bool
    ) -> tuple[Step, State]:
        op, name = node.op, type(node.op).__name__
        self._introduce(node)
        state, query = op.declare_state_and_memory(copy.copy(before))
        stage = max(least, Stage.BATCH) if on_cpu(state.device) else Stage.DEVICE
        title = f"{name} in pipeline {node.output!r}"
        place = node.number, node.parent.number if node.parent else None
        stored = self._data.field(node.field)
        if runs_natively(op):
            assert isinstance(op, BuiltIn)
            if least is Stage.CHUNK and op._by_rows and not is_torch_dtype(state.dtype):
                stage = Stage.CHUNK
            # A copy, so that a change to the operation waits for the next epoch.
            return NativeStep(title, *place, stage, stored, copy.copy(op)), state
        shared = op.declare_shared_memory(copy.copy(before))
        if regenerate or node.functions is None:
            compiled = state.jit_mode or node.parent is None
            function = Function(op.generate_code(), name, compiled)
            prepare = op.generate_code_for_shared_state()
            node.functions = function, Function(prepare, name, compiled) if prepare else None
        allocators = allocator(query), None if shared is None else allocator(shared)
        parts = id(op), *node.functions, *allocators, self._data
        return CustomStep(title, place[0], place[1], stage, stored, *parts), state

    def plan(self, regenerate: bool) -> Plan:
        start = State(True, import_torch().device("cpu"), None, np.dtype(np.uint8))
        made: dict[_Node, tuple[Step, State]] = {}
        for node in self._nodes:
            before, least = start, Stage.CHUNK
            if node.parent is not None:
                before, least = made[node.parent][1], made[node.parent][0].stage
            made[node] = self._step(node, before, least, regenerate)
        outputs = [node.number for node in self._outputs.values()]
        return Plan(self._data.source, [step for step, _ in made.values()], outputs)
