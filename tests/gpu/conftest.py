"""The GPU that these tests run on: a real one, or under `ci/run.py gpu` the stand-in."""

import os

import pytest

# ci/gpu/standin.py sets this, along with all else that the stand-in needs.
USES_STANDIN = os.environ.get("FASTIO_TEST_STANDIN") == "1"


@pytest.fixture
def standin():
    """The pretend GPU. A fault on it fails the test, unless the test calls `take_faults`."""
    if not USES_STANDIN:
        pytest.skip("needs the stand-in for CUDA: run `python ci/run.py gpu` without a GPU")
    from standin import HAS_ASAN, install

    assert HAS_ASAN, "without ASan, the stand-in would miss overruns"
    gpu = install()
    gpu.launches.clear()
    gpu.bytes_uploaded = 0
    yield gpu
    if faults := gpu.take_faults():
        raise faults[0]


@pytest.fixture
def cuda(request):
    """Makes `device="cuda"` work. Read results with `.cpu().numpy()`."""
    if USES_STANDIN:
        request.getfixturevalue("standin")
    elif not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs a CUDA GPU, or the stand-in for one: run `python ci/run.py gpu`")
    pytest.importorskip("cuda.bindings")
    return "cuda"
