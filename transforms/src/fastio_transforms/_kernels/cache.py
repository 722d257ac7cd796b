"""Using numba's cache on disk so that processes and machines can share it.

numba keeps one index for each function name, and gives new code the first file name that is free in
it, without a lock. Racing writers could so leave code filed under other types or another CPU. Here
everything that the code depends on is part of the function's name, so they write the same thing.
"""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import llvmlite.binding as llvm
import numba

from pyfastio._ops import pass_on_interruption

_njit: Any = numba.njit


@cache
def _target() -> tuple[object, ...]:
    """The compiler's version and the CPU that it compiles for."""
    config: Any = numba.config
    features = ""
    with suppress(RuntimeError):  # LLVM cannot list the features on every system.
        features = llvm.get_host_cpu_features().flatten()
    host = llvm.get_process_triple(), llvm.get_host_cpu_name(), features
    return numba.__version__, host, config.CPU_NAME, config.CPU_FEATURES, config.ENABLE_AVX


@cache
def _shared_source() -> bytes:
    """Kernels compile in the options, the entry point and the numbers of these files."""
    names = "compile.py", "links.py", "adjustments.py"
    return b"".join(Path(__file__).with_name(name).read_bytes() for name in names)


def unique_name(function: Any, types: tuple[Any, ...]) -> str:
    """A name that is unique to a function's source, these types and the target."""
    source = Path(inspect.getfile(function)).read_bytes() + _shared_source()
    digest = hashlib.sha256(source + repr((types, _target())).encode()).hexdigest()
    return f"{function.__qualname__}_{digest[:12]}"


def renamed(function: Any, name: str, namespace: dict[str, Any]) -> FunctionType:
    """Copy a function, under another name and with these globals."""
    copy = FunctionType(function.__code__, namespace, closure=function.__closure__)
    copy.__qualname__ = name
    return copy


def load_or_compile(
    function: FunctionType, build: Callable[[bool], Any], fits: Callable[[Any], bool]
) -> Any:
    """Return `build(cache)`, which compiles `function`. A cache that is unusable costs only time.

    `fits` tells the right code from another function's, which a damaged cache may hold.
    """
    try:
        if fits(compiled := build(True)):
            return compiled
    except Exception as error:  # Unpickling a damaged file can raise anything.
        pass_on_interruption(error)
    with suppress(RuntimeError, OSError):  # No folder is writable, or the disk is full.
        _njit(cache=True)(function).recompile()  # This empties its index.
        return build(True)
    return build(False)
