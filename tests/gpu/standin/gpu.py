"""The pretend GPU, which the driver and torch.cuda share."""

import gc
import threading
from contextlib import contextmanager

from .allocator import Allocator
from .memory import Memory
from .streams import Stream


class Gpu:
    # No NVRTC knows it, so the product hands over PTX and not a cubin.
    CAPABILITY = (99, 0)

    def __init__(self):
        self.memory = Memory()
        self.allocator = Allocator(self)
        self.streams = []
        self.default_stream = Stream(self)
        # While this is set, no work is done, and what is copied back to the host is zeros.
        self.idle = False
        self.may_wait = True  # It is False in torch's debug mode that makes waiting an error.
        self.launches = []  # The name of each kernel launched.
        self.bytes_uploaded = 0
        # Kept as well as raised, because the product may catch one and carry on without the GPU.
        self._faults = []
        self._lock = threading.RLock()
        self._thread = threading.local()

    @property
    def current_stream(self):
        return getattr(self._thread, "stream", self.default_stream)

    @current_stream.setter
    def current_stream(self, stream):
        self._thread.stream = stream

    def submit(self, work, allocations, stream=None):
        """Queue `work`, which uses `allocations` but must not keep their tensors alive."""
        if self.idle:
            return
        stream = stream or self.current_stream
        with self.lock():
            stream.append(lambda: self._watch(work))
            for allocation in allocations:
                allocation.last_uses[stream] = stream.submitted

    def synchronize(self):
        for stream in self.streams:
            stream.synchronize()

    def report(self, error):
        self._faults.append(error)

    def take_faults(self):
        """Finish all work, and return the errors since the last call."""
        while any(stream.finished < stream.submitted for stream in self.streams):
            try:
                self.synchronize()
            except Exception as error:
                if error not in self._faults:
                    raise
        faults, self._faults = self._faults, []
        return faults

    @contextmanager
    def lock(self):
        with self._lock:
            for stream in self.allocator.collect():
                with _no_collector():
                    stream.run_until(stream.submitted)
            yield

    @contextmanager
    def running(self):
        with self.lock(), _no_collector():
            yield

    def _watch(self, work):
        try:
            work()
        except Exception as error:
            self.report(error)
            raise


@contextmanager
def _no_collector():
    """A finalizer that waited for a stream in the middle of its work would reorder that work."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
