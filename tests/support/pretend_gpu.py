"""A stand-in for CUDA's streams and copies, for tests of delivery that need no GPU."""

import contextlib
import ctypes

import pytest

torch = pytest.importorskip("torch")


class PretendGpu:
    """Stands in for CUDA. A copy happens only when its stream is waited for, as late as can be."""

    def __init__(self, monkeypatch):
        self.queue = []  # copies and events on the side stream
        self.sent = []  # the dtype and size of each copy
        self.recorded = set()
        gpu, real_to, real_empty = self, torch.Tensor.to, torch.empty

        class Event:
            def record(self, stream):
                gpu.queue.append(self)

            def query(self):
                return not any(item is self for item in gpu.queue)

            def synchronize(self):
                while not self.query():
                    gpu.run(gpu.queue.pop(0))

        class Stream:
            def wait_event(self, event):
                gpu.awaited = event

        def to(tensor, target, **options):
            if getattr(target, "type", None) != "cuda":
                return real_to(tensor, target, **options)
            gpu.sent.append((tensor.dtype, tensor.numel()))
            if gpu.eager:
                return tensor.clone()
            # By address, like a real copy, so that it does not keep the source alive.
            result = torch.zeros_like(tensor)
            gpu.queue.append((result, tensor.data_ptr()))
            return result

        self.eager = False
        for owner, name, value in [
            (torch.cuda, "device_count", lambda: 1),
            (torch.cuda, "current_device", lambda: 0),
            (torch.cuda, "device", lambda index: contextlib.nullcontext()),
            (torch.cuda, "stream", lambda stream: contextlib.nullcontext()),
            (torch.cuda, "Stream", lambda index: Stream()),
            (torch.cuda, "current_stream", lambda index: Stream()),
            (torch.cuda, "Event", Event),
            (torch, "empty", lambda *a, pin_memory=False, **options: real_empty(*a, **options)),
            (torch.Tensor, "pin_memory", lambda tensor: tensor),
            (torch.Tensor, "is_pinned", lambda tensor: True),
            (torch.Tensor, "record_stream", lambda t, stream: gpu.recorded.add(t.data_ptr())),
            (torch.Tensor, "to", to),
        ]:
            monkeypatch.setattr(owner, name, value)

    def run(self, item):
        if isinstance(item, tuple):
            ctypes.memmove(item[0].data_ptr(), item[1], item[0].nbytes)
