"""Compiling kernels with numba, and caching them on disk."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from .cache import check_on_loading, load_without_compiler

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_HELPER_OPTIONS = {**_OPTIONS, "no_cpython_wrapper": True}


def kernel(function: _Function) -> _Function:
    try:
        compiled = numba.njit(cache=True, **_OPTIONS)(function)
        check_on_loading(compiled)
        load_without_compiler(compiled)
    except (RuntimeError, AttributeError):  # no cache can be written, or it cannot be checked
        compiled = numba.njit(**_OPTIONS)(function)
    return cast(_Function, compiled)


def helper(function: _Function) -> _Function:
    """A function that only kernels call, and that is cached as part of them."""
    return cast(_Function, numba.njit(**_HELPER_OPTIONS)(function))


def inlined(function: _Function) -> _Function:
    """A helper for inner loops, where a call that passes arrays would cost more than its work."""
    return cast(_Function, numba.njit(forceinline=True, **_HELPER_OPTIONS)(function))
