"""Calling a custom operation's function: compiled if numba can, and otherwise as Python."""

import threading
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from pyfastio._ffcv import pass_on_interruption

from .pipeline.compiler import Compiler

# numba's own pool of threads may abort the process if two threads use it at once.
_PARALLEL = threading.RLock()


def _reason(error: Exception) -> str:
    lines = (line.strip() for line in str(error).replace("\x1b[1m", "").splitlines())
    told = next((line for line in lines if line and not line.startswith("Failed in")), "")
    return told.replace("\x1b[0m", "")[:200] or type(error).__name__


class Function:
    """Compiles at its first call, when the types of its arguments are known."""

    def __init__(self, code: Callable[..., Any], owner: str, compiled: bool) -> None:
        self.with_indices = bool(getattr(code, "with_indices", False))
        self._code = self._python = code
        self._owner = owner
        self._threads = Compiler.num_threads
        self._lock = threading.Lock()
        self.compiled = compiled and Compiler.is_enabled and not hasattr(code, "_built_in")
        self._settled = not self.compiled
        self._uses_numba = self.compiled
        if self.compiled:
            try:
                self._code = Compiler.compile(code)
            except TypeError as error:  # a method or another callable object
                self._fall_back(error)

    def _fall_back(self, error: Exception) -> None:
        self._code = getattr(self._python, "py_func", self._python)
        self.compiled, self._settled = False, True
        warnings.warn(
            f"numba cannot compile the function of {self._owner}, so it runs as Python, which is "
            "slower. If it reads self.something, copy that to a local variable in generate_code, "
            "and use the variable in the function. If it is meant to run as Python, declare "
            f"jit_mode=False. numba says: {_reason(error)}",
            stacklevel=2,
        )

    def settle(self, *arguments: Any) -> None:
        """Compile for these arguments if that is still to do, so that `compiled` is final."""
        if self._settled:
            return
        import numba

        dispatcher: Any = self._code
        typeof: Any = numba.typeof
        with self._lock:
            try:
                if not self._settled and not dispatcher.signatures:
                    dispatcher.compile(tuple(map(typeof, arguments)))
            except Exception as error:  # numba's errors have no common base
                pass_on_interruption(error)
                self._fall_back(error)
            self._settled = True

    def __call__(self, *arguments: Any) -> Any:
        self.settle(*arguments)
        parallel = self._uses_numba and Compiler._made_parallel_code
        with _PARALLEL if parallel else nullcontext():
            if parallel:
                import numba

                config: Any = numba.config
                numba.set_num_threads(min(self._threads, config.NUMBA_NUM_THREADS))
            return self._code(*arguments)
