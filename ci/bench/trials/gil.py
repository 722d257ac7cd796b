"""The sampler in `gil.c`, which tells how much CPU time holds the GIL."""

import ctypes
import sys

from . import native

UNAVAILABLE = "" if sys.platform == "linux" else "sampling the GIL needs Linux"
COUNTS = ("gil_samples", "sampled_nanoseconds", "gil_nanoseconds")


class Sampler:
    """Samples this thread, and the threads that start later, until the process ends.

    With `ticks_only` it uses the slower timer, as it does where the faster one is forbidden.
    """

    def __init__(self, *, ticks_only: bool = False) -> None:
        self._library = native.load("gil")
        start = self._library.start_sampling
        start.restype = ctypes.c_bool
        if not start(ctypes.pythonapi.PyGILState_Check, ctypes.c_bool(ticks_only)):
            raise OSError("the system gives no timer to sample the GIL with")

    def counters(self) -> dict[str, int]:
        return {name: ctypes.c_longlong.in_dll(self._library, name).value for name in COUNTS}
