"""numba, with the options that FFCV's operations are written for."""

from collections.abc import Callable
from typing import Any

from pyfastio._ffcv import usable_cpus

__all__ = ["Compiler"]


class Compiler:
    """Compiles the functions of custom operations with numba, with FFCV's options.

    Its settings belong to the class, and so to the whole process.

    Example:
        from fastio_ffcv.pipeline.compiler import Compiler

        parallel_range = Compiler.get_iterator()

        def invert(images, buffer):
            for row in parallel_range(len(images)):
                images[row] = 255 - images[row]
            return images

        invert.is_parallel = True
    """

    is_enabled = True
    num_threads = 1
    _made_parallel_code = False

    @classmethod
    def set_enabled(cls, b: bool) -> None:
        """Turn compiling on or off.

        Args:
            b: Whether to compile. `False` runs custom operations as Python, for debugging.
        """
        cls.is_enabled = b

    @classmethod
    def set_num_threads(cls, n: int) -> None:
        """Set the threads of code generated from now on. A loader sets them to `num_workers`.

        Args:
            n: The number of threads. Below 1, one for each CPU.
        """
        cls.num_threads = n if n >= 1 else usable_cpus()

    @classmethod
    def get_iterator(cls) -> Any:
        """Return `numba.prange` if there are several threads, and otherwise `range`."""
        if cls.num_threads == 1:
            return range
        import numba

        return numba.prange

    @classmethod
    def compile(cls, code: Callable[..., Any], signature: Any = None) -> Callable[..., Any]:
        """Return a function compiled, or as it is if compiling is off or numba has it already.

        Args:
            code: The function. If its attribute `is_parallel` is true, its `prange` loops run on
                several threads.
            signature: A numba signature to compile for at once. `None` compiles at the first call.
        """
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
