"""Keeping pickles loadable, though the private modules that they name have moved."""

import importlib
import sys
import types
from collections.abc import Mapping
from functools import partial
from typing import Any


def _moved(new_module: str, name: str) -> Any:
    if name.startswith("__"):  # Tools that go through sys.modules ask for such names.
        raise AttributeError(name)
    return getattr(importlib.import_module(new_module), name)


def keep_old_modules(package: str, moves: Mapping[str, str]) -> None:
    """Make each old module of `package` answer with the names of the one that `moves` gives."""
    for old, new in moves.items():
        name = package + old
        # A package may have taken the name of a module.
        module = sys.modules.setdefault(name, types.ModuleType(name))
        vars(module)["__getattr__"] = partial(_moved, package + new)
