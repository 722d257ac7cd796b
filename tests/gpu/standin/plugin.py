"""A pytest plugin that gives every test the pretend GPU, before any of them looks for one."""

import pytest

from . import HAS_ASAN, install

assert HAS_ASAN, "without ASan, the stand-in would miss overruns"
GPU = install()


@pytest.fixture(autouse=True)
def no_faults():
    """A fault on the GPU fails the test, unless the test calls `take_faults`."""
    GPU.launches.clear()
    GPU.bytes_uploaded = 0
    yield
    if faults := GPU.take_faults():
        raise faults[0]
