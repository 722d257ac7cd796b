"""Seeding the global generators of `random` and numpy for a transform that draws from them.

All threads share those generators, so such transforms take turns. Others run side by side, and are
only checked for having drawn nothing.
"""

import pickle
import random
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from pyfastio._ops import call_in_forked_children

_T = TypeVar("_T")
_QUIET_CALLS = 64  # After so many without a draw, a transform no longer waits for its turn.


class _Shared:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.turn = threading.Lock()
        self.unseeded: set[threading.Lock] = set()  # Each is held by a call that took no turn.
        self.thread = threading.local()


_shared = _Shared()
call_in_forked_children(_shared.reset)  # The threads that held its locks stay with the parent.


def _states() -> tuple[Any, Any]:
    return random.getstate(), np.random.get_state(legacy=False)


def _have_moved_from(states: tuple[Any, Any]) -> bool:
    python, numpy = _states()
    return python != states[0] or pickle.dumps(numpy) != pickle.dumps(states[1])


def _unseeded(call: Callable[[], _T]) -> tuple[_T, bool]:
    """The result, and whether anything drew meanwhile."""
    with (running := threading.Lock()):
        try:
            with _shared.turn:
                _shared.unseeded.add(running)
            before = _states()
            return call(), _have_moved_from(before)
        finally:
            _shared.unseeded.discard(running)


def _seeded(call: Callable[[], _T], rng: np.random.Generator) -> tuple[_T, bool]:
    """As `_unseeded`, but alone, and leaving the generators as they were."""
    python_seed, numpy_seed = rng.integers(1 << 32, size=(2, 2))
    with _shared.turn:
        for running in _shared.unseeded.copy():
            with running:  # This waits for its call to end.
                pass
        python, numpy = _states()
        try:
            random.seed(python_seed.tobytes())
            np.random.seed(numpy_seed)
            before = _states()
            return call(), _have_moved_from(before)
        finally:
            random.setstate(python)
            np.random.set_state(numpy)


class GlobalDraws:
    """Runs one transform. What it remembers changes the speed, and never a result."""

    def __init__(self) -> None:
        self._turns_left = 1

    def run(self, call: Callable[[], _T], rng: np.random.Generator) -> _T:
        """`call` is made again if it draws unexpectedly."""
        if getattr(_shared.thread, "busy", False):  # A transform has called another.
            return call()
        try:
            _shared.thread.busy = True
            if self._turns_left <= 0:
                result, drew = _unseeded(call)
                if not drew:
                    return result
            result, drew = _seeded(call, rng)
            self._turns_left = _QUIET_CALLS if drew else self._turns_left - 1
            return result
        finally:
            _shared.thread.busy = False
