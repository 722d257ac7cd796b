"""Compiling a user's function with numba. Imported on first use."""

import ctypes
import inspect
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import is_jitted

from pyfastio import FastioError, UsageError
from pyfastio._ops import (
    Arrays,
    Numeric,
    UserCodeError,
    carrier_dtype,
    describe_exception,
    flat,
    from_flat,
    generator,
    pass_on_interruption,
    shapes_of,
)
from pyfastio.fields import Field

from .._shared.settings import name_of

_typeof: Any = numba.typeof
_njit: Any = numba.njit
_GENERATOR = _typeof(np.random.default_rng(0))
_CURE = (
    "Use only the numpy and math that numba supports, decorate the functions that it calls with "
    "numba.njit, or leave out jit=True"
)


def _state_words(rng: np.random.Generator) -> np.ndarray:
    """A view of SFC64's four words, and of a fifth that holds half of a draw for later."""
    bits = rng.bit_generator
    words = np.ctypeslib.as_array((ctypes.c_uint64 * 5).from_address(bits.ctypes.state_address))
    if (words[:4] != bits.state["state"]["state"]).any():
        raise FastioError(f"jit=True cannot seed the generators of numpy {np.__version__}")
    return words


def _shape_reader(rank: int) -> Any:
    """A function from a row of `rank` lengths to a tuple, whose size numba must know in advance."""
    if rank == 0:
        return _njit(inline="always")(lambda lengths: ())
    earlier = _shape_reader(rank - 1)
    return _njit(inline="always")(lambda lengths: earlier(lengths) + (lengths[rank - 1],))


def _result_type(function: Any, value: Any) -> Any:
    """Found through a caller, since the user may have fixed the function's own signatures."""
    caller = _njit([(value, _GENERATOR)])(lambda value, rng: function(value, rng))
    return caller.nopython_signatures[0].return_type


def _loop(function: Any, rank: int, result_rank: int, dtype: Any, to_planes: bool) -> Any:
    """One call for all of a chunk's rows, so that the GIL is taken once."""
    takes_number, gives_number = rank == 0, result_rank == 0
    shape_of = _shape_reader(rank)

    def loop(data: Any, shapes: Any, states: Any, words: Any, rng: Any, result_shapes: Any) -> Any:
        results, start, total = [], 0, 0
        for row in range(len(states)):
            for word in range(4):
                words[word] = states[row, word]
            words[4] = 0
            if takes_number:
                value = data[row]
            else:
                size = 1
                for axis in range(rank):
                    size *= shapes[row, axis]
                stored = data[start : start + size].reshape(shape_of(shapes[row]))
                start += size
                if to_planes:
                    value = stored.transpose((2, 0, 1)).copy()
                else:
                    value = stored
            result = function(value, rng)
            if gives_number:
                results.append(np.full(1, result, dtype))
            else:
                results.append(result.ravel())
                for axis in range(result_rank):
                    result_shapes[row, axis] = result.shape[axis]
            result_shapes[row, result_rank] = 1  # done
            total += len(results[-1])
        joined, start = np.empty(total, dtype), 0
        for values in results:
            place = joined[start:]
            for i in range(len(values)):
                place[i] = values[i]
            start += len(values)
        return joined

    return numba.njit(nogil=True)(loop)


class Compiled:
    """A function, compiled for one field's values. Raises UsageError if it cannot be."""

    def __init__(self, fn: Callable[..., Any], name: str, field: Field) -> None:
        title, self._name = name_of(fn), name
        if not inspect.isfunction(fn) and not is_jitted(fn):
            raise UsageError(
                f"numba compiles plain functions, and {title} is a {type(fn).__name__}. Read what "
                "it needs into variables for a nested function to use, or leave out jit=True"
            )
        if not isinstance(field, Numeric) or field._dtype == "float16":
            raise UsageError(f"numba cannot take {name!r}, which is {field}; leave out jit=True")
        assert field._dtype is not None and field._shape is not None
        element, rank = numba.from_dtype(carrier_dtype(field._dtype)), len(field._shape)
        value = types.Array(element, rank, "C") if rank else element
        function: Any = fn if is_jitted(fn) else numba.njit(nogil=True, boundscheck=True)(fn)
        table, words = types.int64[:, ::1], types.uint64[::1]
        try:
            result = _result_type(function, value)
            if not isinstance(result, types.Array | types.Number | types.Boolean):
                raise UsageError(f"{title} must return an array or a number, not {result}")
            self._rank = getattr(result, "ndim", 0)
            planes = getattr(field, "layout", None) == "channels_last"
            self._loop = _loop(function, rank, self._rank, getattr(result, "dtype", result), planes)
            self._loop.compile(
                (element[::1], table, types.uint64[:, ::1], words, _GENERATOR, table)
            )
        except UsageError:
            raise
        except Exception as error:  # numba's errors have no common base
            pass_on_interruption(error)
            raise UsageError(
                f"numba cannot compile {title}(value, rng) for {name!r}. {_CURE}. It says:\n{error}"
            ) from None

    def __call__(self, column: Arrays, states: np.ndarray, op: object) -> Arrays:
        rng, shapes = generator(states[0]), np.zeros((len(states), self._rank + 1), np.int64)
        data = flat(column).copy(), np.ascontiguousarray(shapes_of(column))
        try:
            values = self._loop(*data, states, _state_words(rng), rng, shapes)
        except (FastioError, MemoryError):
            raise
        except Exception as error:
            row = int(shapes[:, -1].argmin())
            cause = f"{op!r} raised {describe_exception(error)}"
            raise UserCodeError(row, cause, self._name) from error
        return from_flat(values, shapes[:, :-1].copy())
