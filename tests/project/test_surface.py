"""What is public must stay for good, so it is pinned in golden/surface.txt, and is in the manual.

To add to it on purpose, run this file as a script with tests/support on PYTHONPATH,
and review the difference.
"""

import argparse
import enum
import importlib
import inspect
import pkgutil
import re
import sys
from pathlib import Path

import numpy as np

import fastio_ffcv
import fastio_transforms as T
import pickled
import pyfastio as fio
from loading import run_python
from places import ROOT
from pyfastio import _cli, integrations
from tars import write_shards

GOLDEN = ROOT / "tests" / "golden" / "surface.txt"
MODULES = {"fio": fio, "fio.fields": fio.fields, "fio.numa": fio.numa, "T": T}


def read(path):
    return path.read_text(encoding="utf-8")


def public(thing):
    return [name for name in dir(thing) if not name.startswith("_")]


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare))


def members(kind):
    """Without those that it inherits from the standard library, which vary with Python."""
    if issubclass(kind, enum.Enum):
        return list(kind.__members__)
    bases = [b for b in kind.__mro__ if b.__module__.split(".")[0] in sys.stdlib_module_names]
    return [name for name in public(kind) if not any(hasattr(base, name) for base in bases)]


def lines_of(title, thing):
    is_class = inspect.isclass(thing)
    plain = not callable(thing) or (is_class and issubclass(thing, Exception | enum.Enum))
    yield title if plain else title + signature(thing)
    for member in members(thing) if is_class else ():
        value = getattr(thing, member)
        yield f"{title}.{member}{signature(value) if callable(value) else ''}"


def python_surface():
    for prefix, module in MODULES.items():
        for name in sorted(module.__all__):
            yield from lines_of(f"{prefix}.{name}", getattr(module, name))


def ffcv_surface():
    """FFCV's programs import from home modules too. A name's members are listed in its home."""
    found = pkgutil.walk_packages(fastio_ffcv.__path__, "fastio_ffcv.")
    for prefix in ["fastio_ffcv", *sorted(each.name for each in found if "._" not in each.name)]:
        module = importlib.import_module(prefix)
        for name in sorted(module.__all__):
            thing, title = getattr(module, name), f"{prefix}.{name}"
            if inspect.isclass(thing) and thing.__module__ != prefix:
                yield f"{title} is {thing.__module__}.{thing.__name__}"
            else:
                yield from lines_of(title, thing)


def command_surface(parser, title):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, command in action.choices.items():
                yield from command_surface(command, f"{title} {name}")
        elif not isinstance(action, argparse._HelpAction):
            yield f"{title} {' '.join(action.option_strings) or action.metavar}"


def variables():
    code = "".join(read(path) for path in sorted(ROOT.glob("*/src/**/*.py")))
    limits = [f"FASTIO_MAX_{name.upper()}" for name in fio.limits()]
    return sorted({*re.findall(r'"(FASTIO_[A-Z_]+)"', code), *limits})


def c_surface():
    text = re.sub(r"/\*.*?\*/", "", read(ROOT / "libfastio/include/fastio.h"), flags=re.DOTALL)
    text = " ".join(re.sub(r"(?m)^#.*", "", text).split())
    return re.findall(r"FASTIO_API [^;]*;|typedef struct \w+ \{.*?\}|FASTIO_\w+ = \d+", text)


def surface():
    commands = command_surface(_cli._parser(), "fastio")
    adapters = [f"fio.integrations.{name}" for name in integrations.__all__]
    return [*python_surface(), *adapters, *ffcv_surface(), *commands, *variables(), *c_surface()]


def test_the_surface_is_the_pinned_one():
    pinned, now = set(read(GOLDEN).splitlines()), set(surface())
    assert {"gone": pinned - now, "new": now - pinned} == {"gone": set(), "new": set()}


def test_every_name_option_flag_and_variable_is_in_the_manual():
    manual = "".join(read(path) for path in (ROOT / "docs").glob("*.md"))
    code = " ".join(re.findall(r"`([^`]+)`", re.sub(r"(?s)```.*?```", "", manual)))
    lines = [*python_surface(), *command_surface(_cli._parser(), "fastio"), *variables()]
    without_defaults = re.sub(r"=(\([^)]*\)|'[^']*'|[^,)]*)", "", "\n".join(lines))
    words = set(re.findall(r"[\w-]+", without_defaults))
    assert words - set(re.findall(r"[\w-]+", code)) == set()


def test_modules_export_nothing_else():
    for module in MODULES.values():
        imported = {"integrations"} if module is fio else set()  # by this file
        assert public(module) == sorted(set(module.__all__) - {"__version__"} | imported)
    assert public(integrations) == []  # Its names come on first use.
    for package, expected in [(fio, ["fields", "numa"]), (T, [])]:
        files = Path(package.__file__).parent.glob("[!_]*.py")
        assert sorted(path.stem for path in files) == expected


def test_importing_the_packages_imports_no_large_library():
    large = "{'torch', 'numba', 'soundfile', 'PIL', 'accelerate', 'transformers'}"
    packages = "fastio_ffcv, fastio_transforms, pyfastio.integrations"
    code = f"import sys, {packages}; print({large} & set(sys.modules))"
    assert run_python(code) == "set()"


def test_objects_show_nothing_else(class_folder, tmp_path):
    assert public(fio.pack(class_folder, tmp_path / "a.fio")) == ["samples", "skipped"]
    fio.pack(class_folder, tmp_path / "set", shard_size=20)
    np.save(tmp_path / "a.npy", np.zeros(2))
    (tmp_path / "a.csv").write_bytes(b"label\n1\n")
    files = [tmp_path / name for name in ("a.fio", "set", "a.npy", "a.csv")]
    for given in (class_folder, *files, write_shards(tmp_path), [1, 2]):
        with fio.open(given) as source, fio.Loader(source, 1) as loader:
            assert public(source) == ["classes", "close", "column", "fields", "lengths"]
            assert public(loader) == public(fio.Loader)
            assert public(iter(loader)) == []


def test_operations_show_only_their_settings_and_what_every_op_has():
    for op in (op for pipeline in pickled.used_pipelines() for op in pipeline):
        known = {*inspect.signature(type(op)).parameters, *public(fio.Op)}
        fixed = {"padding_mode"} if isinstance(op, T.RandomTranslate) else set()
        assert set(public(op)) - known == fixed, op


if __name__ == "__main__":
    GOLDEN.write_text("\n".join(surface()) + "\n", encoding="utf-8", newline="\n")
