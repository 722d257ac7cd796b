"""Write the API pages of the manual from the docstrings. `python ci/run.py docs` runs this.

A docstring is Markdown, followed by the sections `Args:`, `Attributes:` and `Example:`. A page that
it names, as in docs/storage.md#urls, becomes a link. Annotations are left out, because how they
print depends on the versions of Python and numpy.
"""

import enum
import functools
import importlib
import inspect
import pkgutil
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import fastio_ffcv
import fastio_transforms as T
import pyfastio as fio

DOCS = Path(__file__).resolve().parent.parent / "docs"
WIDTH = 100
NOTICE = "<!-- Written from the docstrings by `python ci/run.py docs`. Edit those instead. -->"
API_INTRODUCTION = """\
This page is made from the docstrings, so `help(fio.Loader)` says the same. The `fastio` command is
in [its own page](cli.md), the C header in [primitives](primitives.md#from-c), and `fastio_ffcv` in
[the FFCV layer's reference](api-ffcv.md). The examples expect files such as the [guide](guide.md)'s
`photos/` and `train.fio`, and these imports:

```python
import numpy as np

import fastio_transforms as T
import pyfastio as fio
```"""
FFCV_INTRODUCTION = """\
This page is made from the docstrings. [From FFCV](from-ffcv.md) shows a whole program, and what
differs from FFCV. The examples expect `import numpy as np`, and a `train.beton` with the fields
`image` and `label`."""

# The top-level names of pyfastio, but for the sources, which are found by their base class.
FIO_GROUPS = {
    "Loading": ["Loader", "Budget", "Grouped", "Repeated", "Ragged", "BadSample"],
    "At the keyboard": ["show", "apply"],
    "Sources": ["open", "Source"],
    "Writing": ["pack", "PackReport", "Writer", "index"],
    "Errors and limits": ["FastioError", "DataError", "UsageError", "limits"],
    "Primitives": ["File", "memcpy", "SharedArray"],
}
# The operations are grouped by the folder that defines them.
OPERATION_GROUPS = {
    "_geometry": "Crops, resizes and warps",
    "_colour": "Colour, erasing and mixing",
    "_policies": "Policies",
    "_arrays": "Conversions, arrays and sequences",
    "_detection": "Detection",
    "_audio": "Audio",
    "_nested": "Choices and views",
    "_timm": "Ready-made pipelines",
    "_user": "Your own operations",
}


class Docstring(NamedTuple):
    text: str
    args: dict[str, str]
    attributes: dict[str, str]
    example: str


class Group(NamedTuple):
    title: str
    text: str
    things: dict[str, Any]  # by the name under which the page lists each


def parse(thing: Any) -> Docstring:
    """The thing's own docstring, never an inherited one."""
    whole = inspect.cleandoc(thing.__doc__ or "")
    text, *rest = re.split(r"(?m)^(Args|Attributes|Example):\n", whole)
    sections = dict(zip(rest[::2], map(textwrap.dedent, rest[1::2]), strict=True))

    def entries(section: str) -> dict[str, str]:
        items = re.split(r"\n(?=\S)", sections[section].strip()) if section in sections else []
        pairs = (" ".join(item.split()).partition(": ") for item in items)
        return {name: meaning for name, _, meaning in pairs}

    example = sections.get("Example", "").strip()
    return Docstring(text.strip(), entries("Args"), entries("Attributes"), example)


def exported(module: ModuleType, prefix: str) -> dict[str, Any]:
    things = {prefix + name: getattr(module, name) for name in module.__all__}
    return {name: x for name, x in things.items() if inspect.isclass(x) or inspect.isfunction(x)}


def api_groups() -> list[Group]:
    top = {
        title: {f"fio.{name}": getattr(fio, name) for name in names}
        for title, names in FIO_GROUPS.items()
    }
    for name, thing in exported(fio, "fio.").items():
        if inspect.isclass(thing) and issubclass(thing, fio.Source):
            top["Sources"][name] = thing
    operations: dict[str, dict[str, Any]] = {title: {} for title in OPERATION_GROUPS.values()}
    for name, thing in exported(T, "T.").items():
        operations[OPERATION_GROUPS[thing.__module__.split(".")[1]]][name] = thing
    groups = [Group(title, "", things) for title, things in top.items()]
    return [
        *groups[:2],
        Group("Field kinds", parse(fio.fields).text, exported(fio.fields, "fio.fields.")),
        groups[2],
        Group("Operations", parse(T).text, {"fio.Op": fio.Op}),
        *(Group(title, "", things) for title, things in operations.items()),
        *groups[3:],
        Group("NUMA", parse(fio.numa).text, exported(fio.numa, "fio.numa.")),
    ]


def ffcv_groups() -> list[Group]:
    """Each name is listed once, under the shortest path that it can be imported from."""
    found = pkgutil.walk_packages(fastio_ffcv.__path__, "fastio_ffcv.")
    modules = ["fastio_ffcv", *(each.name for each in found if "._" not in each.name)]
    # Programs take decoders from this module, rather than from their homes.
    modules.sort(key=lambda name: (name.count("."), not name.endswith(".decoders"), name))
    groups: list[Group] = []
    seen: set[Any] = set()
    for module in map(importlib.import_module, modules):
        if things := {name: x for name, x in exported(module, "").items() if x not in seen}:
            seen.update(things.values())
            groups.append(Group(f"`{module.__name__}`", parse(module).text, things))
    return sorted(groups, key=lambda group: group.title.strip("`"))


def is_property(member: Any) -> bool:
    return isinstance(member, property | functools.cached_property)


def members(kind: type, listed: set[Any]) -> dict[str, Any]:
    """The methods and properties that `kind` adds to its listed bases, or describes anew."""
    bases = [base for base in kind.__mro__[1:] if base in listed]
    found = {}
    for owner in reversed(kind.__mro__):
        if not owner.__module__.startswith(("pyfastio", "fastio_")):
            continue
        for name in (name for name in vars(owner) if not name.startswith("_")):
            member = getattr(kind, name)
            if not (is_property(member) or inspect.isroutine(member)):
                continue
            inherited = any(hasattr(base, name) for base in bases)
            if not inherited or (owner is kind and member.__doc__):
                found[name] = member
    return found


def parameters(thing: Any) -> list[inspect.Parameter] | None:
    """None for what a user does not call."""
    if is_property(thing) or (inspect.isclass(thing) and issubclass(thing, Exception | enum.Enum)):
        return None
    return [each for each in inspect.signature(thing).parameters.values() if each.name != "self"]


def signature(name: str, given: list[inspect.Parameter]) -> str:
    words = []
    for each in given:
        if each.kind is each.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        if each.default is each.empty:
            words.append(str(each.replace(annotation=each.empty)))
        elif isinstance(each.default, enum.Enum):
            words.append(f"{each.name}={type(each.default).__name__}.{each.default.name}")
        else:
            words.append(f"{each.name}={each.default!r}".replace("'", '"'))
    lines = [f"{name}("]
    for place, word in enumerate(words):
        word += "," if place < len(words) - 1 else ""
        if len(lines[-1]) + len(word) + 2 > WIDTH:
            lines.append("   ")
        lines[-1] += f" {word}" if place else word
    return "\n".join(lines) + ")"


def anchor(title: str) -> str:
    """As GitHub makes them."""
    return "#" + re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")


class Page:
    def __init__(self, title: str, introduction: str, groups: list[Group]) -> None:
        self._title, self._introduction, self.groups = title, introduction, groups
        self.things = {name: x for group in groups for name, x in group.things.items()}
        self._names = {thing: name for name, thing in self.things.items()}

    def members(self, thing: Any) -> dict[str, Any]:
        return members(thing, set(self._names)) if inspect.isclass(thing) else {}

    def _linked(self, text: str) -> str:
        def link(code: re.Match[str]) -> str:
            return f"[{code[0]}]({anchor(code[1])})" if code[1] in self.things else code[0]

        text = re.sub(r"docs/(([\w-]+)\.md(#[\w-]+)?)", r"see [\2](\1)", text)
        return re.sub(r"`([^`\n]+)`", link, text)

    def _table(self, heading: str, entries: dict[str, str]) -> str:
        rows = [f"| {heading} | Meaning |", "|---|---|"]
        for name, meaning in entries.items():
            cell = self._linked(meaning).replace("|", r"\|")
            rows.append(f"| `{name}` | {cell} |")
        return "\n".join(rows) if entries else ""

    def _description(self, name: str, thing: Any) -> Iterator[str]:
        docstring = parse(thing)
        if given := parameters(thing):
            yield f"```text\n{signature(name, given)}\n```"
        yield self._linked(docstring.text)
        yield self._table("Argument", docstring.args)
        yield self._table("Attribute", docstring.attributes)
        if docstring.example:
            yield f"```python\n{docstring.example}\n```"

    def _entry(self, name: str, thing: Any) -> Iterator[str]:
        yield f"### `{name}`"
        yield from self._description(name, thing)
        bases = [self._names.get(base) for base in getattr(thing, "__mro__", ())[1:]]
        if (base := next(filter(None, bases), None)) and not name.startswith(("T.", "fio.fields.")):
            yield self._linked(f"Base class: `{base}`.")
        for member_name, member in self.members(thing).items():
            yield f"#### `{thing.__name__}.{member_name}{'' if is_property(member) else '()'}`"
            yield from self._description(member_name, member)

    def _blocks(self) -> Iterator[str]:
        yield from [NOTICE, f"# {self._title}", self._linked(self._introduction)]
        rows = ["| Contents | |", "|---|---|"]
        for group in self.groups:
            links = (f"[`{name.rpartition('.')[2]}`]({anchor(name)})" for name in group.things)
            rows.append(f"| [{group.title}]({anchor(group.title)}) | {', '.join(links)} |")
        yield "\n".join(rows)
        for group in self.groups:
            yield from [f"## {group.title}", self._linked(group.text)]
            for name, thing in group.things.items():
                yield from self._entry(name, thing)

    def markdown(self) -> str:
        return "\n\n".join(filter(None, self._blocks())) + "\n"


def pages() -> dict[str, Page]:
    """By their names in docs/."""
    _summary, about = parse(fio).text.split("\n\n", 1)
    return {
        "api.md": Page("API reference", f"{API_INTRODUCTION}\n\n{about}", api_groups()),
        "api-ffcv.md": Page("API reference of `fastio_ffcv`", FFCV_INTRODUCTION, ffcv_groups()),
    }


if __name__ == "__main__":
    for file_name, page in pages().items():
        (DOCS / file_name).write_text(page.markdown(), encoding="utf-8", newline="\n")
        print(f"wrote docs/{file_name}")
