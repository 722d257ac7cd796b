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
_States = tuple[Any, bytes]
_QUIET_CALLS = 64  # After so many without a draw, a transform no longer waits for its turn.
_REPEATS_AS_PROOF = 16  # Another thread may draw as much in two calls by chance, but not so often.
_STRAYS_AS_PROOF = 3  # One would not do, as a transform may draw to set itself up at first.


class _Shared:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.turn = threading.Lock()
        self.unseeded: set[threading.Lock] = set()  # Each is held by a call that took no turn.
        self.thread = threading.local()


_shared = _Shared()
call_in_forked_children(_shared.reset)  # The threads that held its locks stay with the parent.


def _states() -> _States:
    """Those of both generators, in a form that can be compared."""
    return random.getstate(), pickle.dumps(np.random.get_state(legacy=False))


def _unseeded(call: Callable[[], _T]) -> tuple[_T, bool]:
    """The result, and whether anything drew meanwhile."""
    with (running := threading.Lock()):
        try:
            with _shared.turn:
                _shared.unseeded.add(running)
            before = _states()
            return call(), _states() != before
        finally:
            _shared.unseeded.discard(running)


def _seeded(call: Callable[[], _T], seeds: np.ndarray) -> tuple[_T, _States | None]:
    """The result, and where any draws led. It runs alone, and puts the generators back."""
    with _shared.turn:
        for running in _shared.unseeded.copy():
            with running:  # This waits for its call to end.
                pass
        python, numpy = random.getstate(), np.random.get_state(legacy=False)
        try:
            random.seed(seeds[0].tobytes())
            np.random.seed(seeds[1])
            before = _states()
            result, after = call(), _states()
            return result, None if after == before else after
        finally:
            random.setstate(python)
            np.random.set_state(numpy)


class GlobalDraws:
    """Runs one transform. What it remembers changes no result, unless another thread draws.

    A transform's own draws repeat when it runs again from the same seeds. Draws that do not repeat
    are another thread's, which seeding would only disturb.
    """

    def __init__(self) -> None:
        self._turns_left = 1
        self._repeats = self._strays = 0

    @property
    def _is_known_to_draw(self) -> bool:
        return self._repeats >= _REPEATS_AS_PROOF

    def run(self, call: Callable[[], _T], rng: np.random.Generator) -> _T:
        """`call` may be made up to three times."""
        left_alone = self._strays >= _STRAYS_AS_PROOF and not self._is_known_to_draw
        if left_alone or getattr(_shared.thread, "busy", False):  # One may call another.
            return call()
        try:
            _shared.thread.busy = True
            if self._turns_left <= 0:
                result, drew = _unseeded(call)
                if not drew:
                    return result
            return self._in_turn(call, rng.integers(1 << 32, size=(2, 2)))
        finally:
            _shared.thread.busy = False

    def _in_turn(self, call: Callable[[], _T], seeds: np.ndarray) -> _T:
        result, reached = _seeded(call, seeds)
        if reached and not self._is_known_to_draw:
            if _seeded(call, seeds)[1] == reached:
                self._repeats += 1
            else:
                self._strays += 1
                reached = None
        self._turns_left = _QUIET_CALLS if reached else self._turns_left - 1
        return result
