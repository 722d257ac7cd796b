"""Fixtures and settings for the whole suite."""

import gc
import itertools
import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from hugging import keep_offline
from packs import declared_entry_points, put
from photos import write_class_folder
from served import remote, s3, s3_port, web  # noqa: F401
from systems import UNDER_WINE

# The same examples on every run, and no verdict that depends on how busy the machine is.
settings.register_profile(
    "fastio",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=20 if UNDER_WINE else 50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("fastio")
keep_offline()
# Otherwise gcsfs asks Google what kind of bucket it is given. It reads this as it is imported,
# which any test may cause: Lightning imports it to handle a checkpoint.
os.environ["GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT"] = "false"
# Only equal budgets share a memory of checkpoints, so no other process shares this one's.
_BUDGETS = itertools.count(8)
os.environ["FASTIO_CHECKPOINT_MEMORY"] = str((next(_BUDGETS) << 22) + os.getpid())


@pytest.fixture(autouse=True)
def own_limits(monkeypatch):
    """A limit that one test sets must not outlast it."""
    monkeypatch.setattr("pyfastio._base.limits._chosen", {})


@pytest.fixture(autouse=True)
def prompt_storage(monkeypatch):
    """Under Wine or on a busy machine, reads can wait long enough to start read-ahead."""
    monkeypatch.setattr("pyfastio._engine.read_policy._Pace.is_slow", lambda pace: False)


@pytest.fixture
def own_checkpoints(monkeypatch):
    """A memory of checkpoints that is empty at first, and which nothing else uses. Its budget."""
    gc.collect()  # Loaders that earlier tests dropped must not decode into it.
    budget = (next(_BUDGETS) << 22) + os.getpid()
    monkeypatch.setenv("FASTIO_CHECKPOINT_MEMORY", str(budget))
    return budget


@pytest.fixture
def no_collector():
    """So that a test fails if only the cycle collector would free something."""
    gc.disable()
    yield
    gc.enable()


@pytest.fixture
def ctrl_c():
    """SIGINT raises KeyboardInterrupt. A suite that is run in the background ignores it."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, usual)


@pytest.fixture
def gcs_at():
    """A function that gives the options for a mock of GCS at a URL, and for no other server."""
    gcsfs = pytest.importorskip("gcsfs", exc_type=ImportError)
    assert gcsfs.GCSFileSystem is gcsfs.core.GCSFileSystem
    return lambda url: {"token": "anon", "project": "dummy", "endpoint_url": url}


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets, which are not part of the project."""
    folder = os.environ.get("FASTIO_TEST_DATA")
    if not folder:
        pytest.skip("needs real data: set FASTIO_TEST_DATA to its folder")
    if not Path(folder).is_dir():
        pytest.skip(f"needs real data: FASTIO_TEST_DATA is {folder}, which is not a folder")
    return Path(folder)


@pytest.fixture(scope="session")
def class_folder(tmp_path_factory):
    """24 small JPEG photos of different sizes in three class folders. Shared: do not change it."""
    root = tmp_path_factory.mktemp("class_folder")
    write_class_folder(root)
    return root


@pytest.fixture(scope="session")
def tiny_cifar(tmp_path_factory):
    """What the training examples expect: 270 small photos to train on, and 9 to test."""
    root = tmp_path_factory.mktemp("tiny_cifar")
    write_class_folder(root / "train", per_class=90, size=(32, 32))
    write_class_folder(root / "test", per_class=3, size=(32, 32))
    return root


@pytest.fixture
def transforms(tmp_path, monkeypatch):
    """The metadata that installing fastio-transforms writes, for a run from the source tree."""
    ((group, entries),) = declared_entry_points("transforms").items()
    lines = [f"[{group}]", *(f"{name} = {target}" for name, target in entries.items())]
    files = {"METADATA": b"Name: standin\n", "entry_points.txt": "\n".join(lines).encode()}
    put(tmp_path / "site" / "standin-1.dist-info", files)
    monkeypatch.syspath_prepend(tmp_path / "site")


@pytest.fixture
def user_cache(tmp_path_factory, monkeypatch):
    """An empty home folder, in which sidecars go that cannot lie beside their data."""
    folder = tmp_path_factory.mktemp("home")
    for variable in ("XDG_CACHE_HOME", "LOCALAPPDATA", "HOME"):
        monkeypatch.setenv(variable, str(folder))
    for variable in ("FASTIO_SIDECAR_DIR", "FASTIO_TAR_INDEX_DIR"):
        monkeypatch.delenv(variable, raising=False)
    return folder
