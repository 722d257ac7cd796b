"""Checks for the arguments of public functions."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any, TypeVar, cast

import numpy as np

from .errors import UsageError

_T = TypeVar("_T")

# To numpy these words mean other widths, or a width that depends on the platform.
_TORCH_ALIASES = {"torch.float": "float32", "torch.int": "int32", "torch.long": "int64"}


def integer(name: str, value: Any, minimum: int | None = None) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise UsageError(f"{name} must be an integer, not {value!r}")
    number = operator.index(value)
    if minimum is not None and number < minimum:
        raise UsageError(f"{name} must be at least {minimum}, not {number}")
    return number


def choice(name: str, value: _T, choices: Sequence[object]) -> _T:
    if value not in choices:
        raise UsageError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return cast(_T, choices[choices.index(value)])  # True, say, for numpy's, which JSON refuses


def executor(value: object) -> None:
    if value is not None and not isinstance(value, Executor):
        raise UsageError(
            f"executor must be a concurrent.futures.Executor, not a {type(value).__name__}; "
            "for Dask, pass client.get_executor()"
        )


def field_names(name: str, value: str | Iterable[str]) -> tuple[str, ...]:
    """One name or several, as a tuple."""
    names = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    if isinstance(value, set | frozenset):  # whose order differs from run to run
        names = tuple(sorted(names, key=str))
    if not all(isinstance(item, str) for item in names) or len(set(names)) != len(names):
        raise UsageError(f"{name} must be a field name or a list of distinct ones, not {value!r}")
    return names


def renaming(value: Any, example: str) -> dict[str, str]:
    pairs = {} if value is None else value
    if not isinstance(pairs, Mapping) or not all(
        isinstance(n, str) for n in (*pairs, *pairs.values())
    ):
        raise UsageError(f"rename must map new names to old, as in {example}, not {value!r:.80}")
    return dict(pairs)


def is_long_double(name: object) -> bool:
    """Whether a dtype's name is of long doubles, which differ by platform and which torch lacks."""
    return name in ("float96", "float128", "complex192", "complex256")


def dtype_name(value: Any, long_doubles: bool = False) -> str:
    """The name of a numeric numpy or torch dtype, without importing torch."""
    if isinstance(value, str) or type(value).__module__ == "torch":
        value = _TORCH_ALIASES.get(str(value), str(value).removeprefix("torch."))
        if value == "bfloat16":
            return "bfloat16"
    try:
        dtype = None if value is None else np.dtype(value)
    except (TypeError, ValueError, SyntaxError):
        dtype = None
    if dtype is not None and dtype.name == "bfloat16":  # That of ml_dtypes, which is JAX's too.
        return "bfloat16"
    if dtype is None or dtype.kind not in "biufc":
        raise UsageError(f"{value!r} is not a numeric dtype; use one such as 'float32'")
    if is_long_double(dtype.name) and not long_doubles:
        raise UsageError(f"{dtype} is too wide here; use a dtype such as 'float64'")
    return str(dtype.name)


def carrier_dtype(name: str) -> np.dtype[Any]:
    """How numpy holds a dtype. It has no bfloat16, so those values travel as exact float32."""
    return np.dtype("float32" if name == "bfloat16" else name)
