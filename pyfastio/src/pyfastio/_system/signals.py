"""Telling what a signal's handler raised from the failures of the code that it interrupted."""

import inspect
import itertools
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeVar

from .platform import ALARM_SIGNAL

_Result = TypeVar("_Result")


def _signal_given(frame: FrameType, caller: FrameType) -> int | None:
    """A handler is called with its signal's number and the frame that it interrupts."""
    names, rest, _, values = inspect.getargvalues(frame)
    given = [values.get(name) for name in names]
    if rest and isinstance(values.get(rest), tuple):
        given += values[rest]
    pairs = itertools.pairwise(given)
    return next((n for n, second in pairs if second is caller and isinstance(n, int)), None)


def from_signal_handler(error: BaseException) -> bool:
    """Whether the traceback passes through a handler, as far as that can be known."""
    if threading.current_thread() is not threading.main_thread():
        return False
    handlers = map(signal.getsignal, signal.valid_signals())
    installed = {getattr(handler, "__code__", None) for handler in handlers}
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    for caller, frame in itertools.pairwise(frames):
        if frame.f_code in installed:
            return True
        if (number := _signal_given(frame, caller)) is not None:
            # An alarm whose handler is gone again was a time limit of the code that failed.
            return number != ALARM_SIGNAL or callable(signal.getsignal(number))
    return False


def without_losing_interruptions(work: Callable[[], _Result]) -> _Result:
    """Call `work`, and raise afterwards what a handler raised where Python cannot pass it on.

    That is so in a finalizer, and in a callback from C, which is how soundfile reads its bytes.
    """
    if threading.current_thread() is not threading.main_thread():
        return work()
    lost: list[BaseException] = []
    usual_hook = sys.unraisablehook

    def hook(unraisable: Any) -> None:
        error = unraisable.exc_value
        if error and (isinstance(error, KeyboardInterrupt) or from_signal_handler(error)):
            lost.append(error)
        else:
            usual_hook(unraisable)

    try:
        sys.unraisablehook = hook
        return work()
    finally:
        sys.unraisablehook = usual_hook
        if lost:
            raise lost.pop() from None
