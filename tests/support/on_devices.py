"""Running one test on every torch device that the machine has."""

from contextlib import contextmanager

import pytest

torch = pytest.importorskip("torch")

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
needs_mps = pytest.mark.skipif(not torch.backends.mps.is_available(), reason="needs Apple's MPS")

DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda), pytest.param("mps", marks=needs_mps)]
on_each_device = pytest.mark.parametrize("device", DEVICES)


@contextmanager
def never_waiting(device):
    """On CUDA, makes any torch operation that waits for the device an error."""
    if device != "cuda":
        yield
        return
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")
