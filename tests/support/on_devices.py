"""Running one test on every torch device that the machine has."""

import subprocess
from contextlib import contextmanager

import pytest

torch = pytest.importorskip("torch")


def _has_mps():
    """In a virtual Mac, such as GitHub's, torch reports a device on which it cannot allocate."""
    is_virtual = ["/usr/sbin/sysctl", "-n", "kern.hv_vmm_present"]
    return torch.backends.mps.is_available() and not int(subprocess.check_output(is_virtual))


needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
needs_mps = pytest.mark.skipif(not _has_mps(), reason="needs Apple's MPS")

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
