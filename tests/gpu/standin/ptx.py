"""Parsing the PTX that NVRTC writes."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from .errors import Fault

_COMMENT = re.compile(r"//[^\n]*")
_STATEMENT = re.compile(
    r"""\s*(
        \.(?:version|target|address_size|file|loc)\b[^\n]*   # These end with their line.
      | (?:\.visible\s+)?\.entry\b[^{]*
      | [{}]
      | [\w$]+:(?!:)
      | [^;]+;
    )""",
    re.VERBOSE,
)
_IGNORED = (".version", ".target", ".address_size", ".file", ".loc ", ".loc\t", ".pragma")
_VARIABLE = re.compile(
    r"(?:\.visible )?\.(?P<space>param|const|global|shared|local) (?:\.align (?P<align>\d+) )?"
    r"\.[bsuf](?P<bits>\d+) (?:\.ptr (?:\.global )?\.align \d+ )?"
    r"(?P<name>[\w$]+)(?:\[(?P<count>\d+)\])?(?: = \{?(?P<values>[-\d, ]+)\}?)?"
)
_INSTRUCTION = re.compile(r"(?:@(?P<guard>\S+) )?(?P<opcode>[a-z][\w.:]*) ?(?P<operands>.*)")
_OPERAND = re.compile(r"\{[^}]*\}|[^, ][^,]*")
_NAME = re.compile(r"(?<![\w.])[%$a-zA-Z_][\w$]*")
# A register as the parser renames it, which is also its name in C.
REGISTER = re.compile(r"\br\d+_\w+")


class Variable(NamedTuple):
    space: str
    name: str
    size: int
    alignment: int
    contents: bytes


class Label(NamedTuple):
    name: str


class Instruction(NamedTuple):
    line: int
    guard: str | None
    opcode: str
    operands: list[str]


@dataclass
class Entry:
    name: str
    variables: list[Variable]
    most_threads: int
    body: list[Instruction | Label] = field(default_factory=list)
    jump_tables: dict[str, list[str]] = field(default_factory=dict)


def parse(text):
    """The kernels in `text`, each with the module's variables and its own."""
    statements = _statements(text)
    variables, entries = [], []
    for _, statement in statements:
        if ".entry " in statement:
            entries.append(_entry(statement, statements, variables))
        else:
            variables.append(_variable(statement))
    return entries


def _statements(text):
    text = _COMMENT.sub("", text).rstrip()
    position, line = 0, 1
    while position < len(text):
        match = _STATEMENT.match(text, position)
        if not match:
            raise Fault(f"the stand-in cannot parse the PTX after line {line}")
        line += text.count("\n", position, match.start(1))
        if not match[1].startswith(_IGNORED):
            yield line, " ".join(match[1].removesuffix(";").split())
        line += match[1].count("\n")
        position = match.end()


def _variable(declaration):
    match = _VARIABLE.fullmatch(declaration)
    if not match:
        raise Fault(f"the stand-in does not know the declaration {declaration[:120]!r}")
    width = int(match["bits"]) // 8
    size = width * int(match["count"] or 1)
    values = [int(value) % 256**width for value in re.findall(r"-?\d+", match["values"] or "")]
    contents = b"".join(value.to_bytes(width, "little") for value in values).ljust(size, b"\0")
    return Variable(match["space"], match["name"], size, int(match["align"] or width), contents)


def _entry(heading, statements, module_variables):
    name, parameters = re.search(r"\.entry (\w+) ?\((.*)\)", heading).groups()
    parameters = [_variable(text.strip()) for text in parameters.split(",") if text.strip()]
    bound = re.search(r"\.maxntid (\d+)", heading)
    entry = Entry(name, [*module_variables, *parameters], int(bound[1]) if bound else 1024)
    scopes = []
    for line, statement in statements:
        if statement == "{":
            scopes.append({})
        elif statement == "}":
            scopes.pop()
            if not scopes:
                return entry
        elif statement.startswith(".reg"):
            scopes[-1] |= _registers(statement, depth=len(scopes))
        elif statement.startswith(".branchtargets"):
            entry.jump_tables[entry.body.pop().name] = _NAME.findall(statement)
        elif statement.startswith("."):
            entry.variables.append(_variable(statement))
        elif statement.endswith(":"):
            entry.body.append(Label(statement[:-1]))
        else:
            entry.body.append(_instruction(line, statement, scopes))
    raise Fault(f"the PTX ends inside {name}")


def _registers(declaration, depth):
    """New names, by the old. The depth keeps those of inline assembly apart from the kernel's."""
    names = []
    for stem, count in re.findall(r"([%\w]+)(?:<(\d+)>)?(?:,|$)", declaration):
        names += [f"{stem}{number}" for number in range(int(count))] if count else [stem]
    return {name: f"r{depth}_{name.lstrip('%')}" for name in names}


def _instruction(line, statement, scopes):
    def rename(match):
        name = match[0]
        return next((scope[name] for scope in reversed(scopes) if name in scope), name)

    match = _INSTRUCTION.fullmatch(statement)
    if not match:
        raise Fault(f"the stand-in cannot parse {statement!r}, at line {line} of the PTX")
    guard = match["guard"] and _NAME.sub(rename, match["guard"])
    operands = _OPERAND.findall(_NAME.sub(rename, match["operands"]))
    return Instruction(line, guard, match["opcode"], [operand.strip() for operand in operands])
