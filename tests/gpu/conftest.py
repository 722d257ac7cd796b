"""The GPU that these tests run on: a real one, or under `ci/run.py gpu` the stand-in."""

import pytest


@pytest.fixture
def standin(pytestconfig):
    """The pretend GPU. ci/gpu/standin.py sets up its plugin, with all else that it needs."""
    if not (plugin := pytestconfig.pluginmanager.get_plugin("standin.plugin")):
        pytest.skip("needs the stand-in for CUDA: run `python ci/run.py gpu` without a GPU")
    return plugin.GPU


@pytest.fixture
def cuda():
    """For a test that uses `device="cuda"`. Read results with `.cpu().numpy()`."""
    if not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs a CUDA GPU, or the stand-in for one: run `python ci/run.py gpu`")
    pytest.importorskip("cuda.bindings")
    return "cuda"
