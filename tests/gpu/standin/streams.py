"""Streams and events. Work runs only when the host waits for it, or for work that needs it."""

from collections import deque

# A loop that polls an event must end, but one that merely looks must not help the work along.
_PATIENCE = 100


class Stream:
    def __init__(self, gpu):
        self._gpu = gpu
        self._work = deque()
        self.submitted = 0
        self.finished = 0
        self.cuda_stream = len(gpu.streams)  # As in CUDA, the default stream's handle is 0.
        gpu.streams.append(self)

    def submit(self, work):
        with self._gpu.lock():
            self.append(work)

    def append(self, work):
        self._work.append(work)
        self.submitted += 1

    def run_until(self, count):
        while self.finished < count:
            work = self._work.popleft()
            self.finished += 1
            work()

    def wait_event(self, event):
        # Recording the event again later does not change what is waited for.
        if stream := event.stream:
            count = event.count
            self.submit(lambda: stream.run_until(count))

    def wait_stream(self, stream):
        self.wait_event(stream.record_event())

    def record_event(self):
        event = Event(self._gpu)
        event.record(self)
        return event

    def synchronize(self):
        """As in torch, the debug mode forbids this, but not a wait for an event."""
        if not self._gpu.may_wait:
            raise RuntimeError("called a synchronizing CUDA operation")
        self.record_event().synchronize()


class Event:
    def __init__(self, gpu):
        self._gpu = gpu
        self._queries = 0
        self.stream = None
        self.count = 0

    def record(self, stream=None):
        self.stream = stream or self._gpu.current_stream
        self.count = self.stream.submitted
        self._queries = 0

    def wait(self, stream=None):
        (stream or self._gpu.current_stream).wait_event(self)

    def query(self):
        self._queries += 1
        if self._queries >= _PATIENCE or self._gpu.idle:
            self.synchronize()
        with self._gpu.lock():
            return not self.stream or self.stream.finished >= self.count

    def synchronize(self):
        if self.stream:
            with self._gpu.running():
                self.stream.run_until(self.count)
