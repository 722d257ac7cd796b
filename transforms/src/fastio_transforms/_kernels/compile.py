"""Compiling kernels with numba, and caching them on disk."""

import functools
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from .cache import load_or_compile, renamed, unique_name

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_HELPER_OPTIONS = {**_OPTIONS, "no_cpython_wrapper": True}
_typeof: Any = numba.typeof
_njit: Any = numba.njit


def _type_key(value: object) -> object:
    """A key that settles a value's numba type, and is quicker to find than the type itself."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    if isinstance(value, float | bool | np.number):
        return type(value)
    if type(value) is int and abs(value) < 1 << 63:
        return int
    if isinstance(value, tuple):
        return type(value), *map(_type_key, value)
    return _typeof(value)


def _compiled(function: Callable[..., Any], types: tuple[Any, ...]) -> Any:
    copy = renamed(function, unique_name(function, types), function.__globals__)
    return load_or_compile(
        copy,
        lambda cache: _njit([types], cache=cache, **_OPTIONS)(copy),
        lambda compiled: compiled.signatures == [types],
    )


def kernel(function: _Function) -> _Function:
    """A function that Python calls, compiled and cached for each set of argument types."""
    by_key: dict[tuple[object, ...], Any] = {}
    by_types: dict[tuple[Any, ...], Any] = {}
    lock = threading.Lock()

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        if (key := tuple(map(_type_key, arguments))) not in by_key:
            with lock:
                if (types := tuple(map(_typeof, arguments))) not in by_types:
                    by_types[types] = _compiled(function, types)
                by_key[key] = by_types[types]
        return by_key[key](*arguments)

    return cast(_Function, call)


def helper(function: _Function) -> _Function:
    """A function that only kernels call, and that is cached as part of them."""
    return cast(_Function, numba.njit(**_HELPER_OPTIONS)(function))


def inlined(function: _Function) -> _Function:
    """A helper for inner loops, where a call that passes arrays would cost more than its work."""
    return cast(_Function, numba.njit(forceinline=True, **_HELPER_OPTIONS)(function))
