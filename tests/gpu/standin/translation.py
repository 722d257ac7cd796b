"""A kernel as a C function that runs one thread as far as its next barrier."""

from .errors import Fault
from .instructions import Translator, UnknownInstruction
from .liveness import live_after
from .ptx import REGISTER, Label

_BARRIERS = ("bar.sync", "barrier.sync", "barrier.sync.aligned")

_TEMPLATE = """\
#define KEPT_REGISTERS {kept}
#include "arithmetic.h"
#include "scheduler.h"

static void start_block(const struct launch *launch) {{
    {fill_shared}
}}

static int resume(const struct launch *launch, struct thread *self) {{
    const struct space global_space = launch->global, param_space = launch->param,
        const_space = launch->constant, shared_space = launch->shared, local_space = self->local;
    u64 {registers};
    u32 jumps = 0;
    switch (self->barrier) {{ {resumptions} }}
    {fill_local}
{body}
    return FINISHED;
}}
"""


def to_c(entry, layout):
    function = _Function(entry, layout)
    body = "\n".join(function.line(index, item) for index, item in enumerate(entry.body))
    registers = sorted(set(REGISTER.findall(body)))
    return _TEMPLATE.format(
        kept=max([1, *map(len, function.kept.values())]),
        registers=", ".join(f"{name} = JUNK_BITS" for name in ["spare", *registers]),
        resumptions=" ".join(f"case {line}: goto after_{line};" for line in function.kept),
        fill_shared=_fill(layout.places["shared"], "launch->shared"),
        fill_local=_fill(layout.places["local"], "local_space"),
        body=body,
    )


def _fill(places, space):
    return " ".join(f"fill({space}, {offset}, {variable.size});" for variable, offset in places)


class _Function:
    def __init__(self, entry, layout):
        self._entry = entry
        self._translator = Translator(layout.addresses)
        waits = any(getattr(item, "opcode", None) in _BARRIERS for item in entry.body)
        self._live = live_after(entry) if waits else None
        self._labels = set()
        self.kept = {}  # For each barrier, by its line, the registers that outlive it.

    def line(self, index, item):
        if isinstance(item, Label):
            self._labels.add(item.name)
            return f"{item.name}:;"
        try:
            statement = self._statement(index, item)
        except UnknownInstruction:
            text = f"{item.opcode} {', '.join(item.operands)}"
            raise Fault(
                f"the stand-in does not know the instruction {text!r}, in {self._entry.name} at "
                f"line {item.line} of the PTX; add it to instructions.py"
            ) from None
        if "*at = " in statement or "fail(" in statement:
            statement = f"current_line = {item.line}; {statement}"
        return f"    {f'if ({item.guard}) ' if item.guard else ''}{{ {statement} }}"

    def _statement(self, index, item):
        opcode, operands = item.opcode, item.operands
        if opcode in ("ret", "exit"):
            return "return FINISHED;"
        if opcode == "trap":
            return 'fail("a trap");'
        if opcode in ("bra", "bra.uni"):
            return self._jump(operands[0])
        if opcode in ("brx.idx", "brx.idx.uni"):
            labels = self._entry.jump_tables[operands[1]]
            cases = " ".join(f"case {i}: {self._jump(label)}" for i, label in enumerate(labels))
            return f'switch ((u32){operands[0]}) {{ {cases} }} fail("a jump outside its table");'
        if opcode in _BARRIERS and operands == ["0"]:
            return self._barrier(item.line, sorted(self._live[index]))
        return self._translator.statement(opcode, operands)

    def _jump(self, label):
        backwards = label in self._labels
        check = 'if (++jumps == MOST_JUMPS) { fail("an endless loop"); } ' if backwards else ""
        return f"{check}goto {label};"

    def _barrier(self, line, registers):
        self.kept[line] = registers
        save = " ".join(f"self->kept[{i}] = {name};" for i, name in enumerate(registers))
        restore = " ".join(f"{name} = self->kept[{i}];" for i, name in enumerate(registers))
        return f"{save} return {line}; after_{line}:; {restore}"
