"""numba, with the options that FFCV's operations are written for."""

from collections.abc import Callable
from typing import Any

from pyfastio._ffcv import usable_cpus

__all__ = ["Compiler"]


class Compiler:
    is_enabled = True
    num_threads = 1
    _made_parallel_code = False

    @classmethod
    def set_enabled(cls, b: bool) -> None:
        """False runs custom operations as Python, for debugging."""
        cls.is_enabled = b

    @classmethod
    def set_num_threads(cls, n: int) -> None:
        """For code that is generated from now on. Each loader sets it to its `num_workers`."""
        cls.num_threads = n if n >= 1 else usable_cpus()

    @classmethod
    def get_iterator(cls) -> Any:
        if cls.num_threads == 1:
            return range
        import numba

        return numba.prange

    @classmethod
    def compile(cls, code: Callable[..., Any], signature: Any = None) -> Callable[..., Any]:
        if not cls.is_enabled or getattr(code, "_built_in", False):
            return code
        import numba
        from numba.extending import is_jitted

        parallel = bool(getattr(code, "is_parallel", False)) and cls.num_threads > 1
        if is_jitted(code):
            parallel = bool(code.targetoptions.get("parallel"))
        if parallel:
            cls._made_parallel_code = True
            numba.get_num_threads()  # starts numba's pool, which on a worker could hang the exit
        if is_jitted(code):
            return code
        options: dict[str, Any] = {"nogil": True, "fastmath": True, "error_model": "numpy"}
        compiled: Callable[..., Any] = numba.njit(signature, parallel=parallel, **options)(code)
        return compiled
