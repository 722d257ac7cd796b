"""Checkpoints that are remembered from one epoch to the next, in memory that processes share."""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from damaged_jpegs import DAMAGED, HARMLESS
from jpegs import folder_and_pack, write_folder
from loading import run_python, snapshot
from packs import tree
from photos import encode, photo, pillow_rgb
from pyfastio._media.image import checkpoints
from pyfastio._native import ffi
from remembering import COUNT, counted, first_epoch, loader_of, scanned_jpegs

pytestmark = pytest.mark.usefixtures("own_checkpoints")

VARIABLE = "FASTIO_CHECKPOINT_MEMORY"
RANK = """
import sys
from remembering import counted, loader_of
loader = loader_of(sys.argv[1])
print(counted(loader)[1], flush=True)
sys.stdin.read()
"""


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path, scanned_jpegs())


def dataset():
    samples = [{"image": data} for data in scanned_jpegs()]
    return fio.open(samples, fields={"image": fio.fields.Image})


def memory_of(loader):
    return np.frombuffer(ffi.buffer(loader._storage.checkpoints.memo.start), np.uint8)


def started_rank(folder):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command, pipe = [sys.executable, "-c", RANK, folder], subprocess.PIPE
    return subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, text=True)


@pytest.mark.parametrize("approximate", [False, True])
@pytest.mark.parametrize("as_bytes", [False, True])
def test_each_file_is_scanned_once_and_gives_a_packs_bytes(
    tmp_path, monkeypatch, approximate, as_bytes
):
    folder, pack = folder_and_pack(tmp_path, scanned_jpegs())
    source = dataset() if as_bytes else folder
    with loader_of(source, approximate=approximate) as loader:
        epochs = [counted(loader) for _ in range(8)]
    assert [scans for _, scans in epochs[1:]] == [0] * 7
    counts = loader.stats()["checkpoints"]
    assert (counts["files"], counts["scans"]) == (COUNT, COUNT)
    assert counts["hits"] >= 7 * COUNT
    monkeypatch.setenv(VARIABLE, "0")
    for other in (pack, source):
        with loader_of(other, approximate=approximate) as plain:
            assert [snapshot(plain) for _ in epochs] == [batches for batches, _ in epochs]
            assert set(plain.stats()["checkpoints"].values()) == {0}


def test_a_file_that_changes_between_epochs_is_scanned_again(tmp_path):
    files = [encode(photo(90, 120, seed), quality=90) for seed in range(3)]
    longest = max(map(len, files[:2]))
    files[:2] = [data.ljust(longest, b"\0") for data in files[:2]]
    path = write_folder(tmp_path, files[:1]) / "0000.jpg"
    date = path.stat().st_mtime_ns
    with loader_of(path.parent, pipeline=[]) as loader:
        for data in files + files:
            path.write_bytes(data)
            os.utime(path, ns=(date, date))
            assert np.array_equal(loader.peek()["image"][0], pillow_rgb(data))
        assert loader.stats()["checkpoints"]["scans"] == 3


def test_damage_has_the_same_verdict_in_every_epoch(tmp_path, monkeypatch):
    folder = write_folder(tmp_path, [*HARMLESS.values(), *(data for data, _ in DAMAGED.values())])
    options = {"pipeline": [T.CenterCrop(8)], "fields": ["image", "__valid__"], "max_errors": 1.0}
    with loader_of(folder, **options) as loader:
        epochs = [snapshot(loader) for _ in range(3)]
        assert 0 < loader.stats()["checkpoints"]["files"] <= len(HARMLESS)
    assert loader.stats()["replaced"] == 3 * len(DAMAGED)
    monkeypatch.setenv(VARIABLE, "0")
    with loader_of(folder, **options) as plain:
        assert ([snapshot(plain) for _ in epochs], plain.errors) == (epochs, loader.errors)


def test_a_full_memory_keeps_what_it_has(tmp_path, monkeypatch):
    folder = write_folder(tmp_path, [encode(photo(150, 200, n), quality=90) for n in range(30)])
    expected = first_epoch(folder)[0]
    monkeypatch.setattr(checkpoints, "_KEY", f"only for {os.getpid()}")
    monkeypatch.setenv(VARIABLE, "4099")
    with loader_of(folder) as loader:
        assert counted(loader) == (expected, 30)
        counts = loader.stats()["checkpoints"]
        assert 0 < counts["files"] < 30
        assert counts["bytes"] <= counts["budget"] == len(memory_of(loader)) == 4099
        assert [counted(loader)[1] for _ in range(2)] == [30 - counts["files"]] * 2


def test_the_budget(folder, monkeypatch):
    monkeypatch.setattr(checkpoints, "_KEY", f"only for {os.getpid()}")
    monkeypatch.delenv(VARIABLE)
    total = pytest.importorskip("psutil").virtual_memory().total
    with loader_of(folder) as loader:
        assert 0 < loader.stats()["checkpoints"]["budget"] <= total // 16
    monkeypatch.setenv(VARIABLE, str(10**17))  # No system can map so much.
    with loader_of(folder) as loader:
        assert (len(snapshot(loader)), loader.stats()["checkpoints"]["budget"]) == (2, 0)


@pytest.mark.parametrize(
    ("text", "size"),
    [("2M", 2 << 20), ("512kB", 512_000), (" 1.5 mib", 3 << 19), ("0G", 0), ("9" * 18 + "T", 0)],
)
def test_a_budget_may_have_a_unit(folder, monkeypatch, text, size):
    monkeypatch.setenv(VARIABLE, text)
    with loader_of(folder) as loader:
        assert loader.stats()["checkpoints"]["budget"] == size


@pytest.mark.parametrize("text", ["-1", "lots", "1,5G", "10%", "G"])
def test_a_budget_that_is_no_size_is_refused(folder, monkeypatch, text):
    monkeypatch.setenv(VARIABLE, text)
    with pytest.raises(fio.UsageError, match=f"{VARIABLE} must be a size.*'{text}'"):
        loader_of(folder)


def test_damaged_memory_changes_no_batch(folder, monkeypatch):
    monkeypatch.setattr(checkpoints, "_KEY", f"only for {os.getpid()}")
    monkeypatch.setenv(VARIABLE, "16384")
    random, rescanned = np.random.default_rng(0), 0
    with loader_of(folder) as loader:
        expected, memory = snapshot(loader), memory_of(loader)
        intact = memory.copy()
        written = intact.nonzero()[0]
        for round in range(60):
            memory[:] = intact
            if round < 50:
                memory[random.choice(written, 1 + round % 5)] ^= 1 << round % 8
            else:  # As if writers had been killed, or worse.
                start = random.choice(written)
                memory[start:] = [0, 255, random.integers(256, size=16384 - start)][round % 3]
            loader.set_epoch(0)
            batches, scans = counted(loader)
            assert batches == expected
            rescanned += scans > 0
    assert rescanned > 40


def test_worker_processes_share_it(folder):
    # No worker starts on a dataset's next epoch, so the counts stand still after this one.
    with loader_of(dataset(), threads=1, processes=2, shuffle=True) as loader:
        batches = snapshot(loader)
        assert loader.stats()["checkpoints"]["files"] == COUNT
        assert first_epoch(folder, shuffle=True) == (batches, 0)


@pytest.mark.skipif(sys.platform == "darwin", reason="there, it is found only through its creator")
def test_ranks_share_it_until_the_last_has_gone(folder):
    with started_rank(folder) as first:
        assert first.stdout.readline().strip() == str(COUNT)
        loader = loader_of(folder)
        first.kill()
    with loader:
        assert counted(loader)[1] == 0
        assert run_python(RANK, folder) == "0"
    assert first_epoch(folder)[1] == COUNT


@pytest.mark.skipif(sys.platform != "linux", reason="looks at /proc")
def test_it_is_taken_as_it_fills_and_nothing_is_left(
    folder, tmp_path, monkeypatch, own_checkpoints
):
    def held():
        files = []
        for link in Path("/proc/self/fd").iterdir():
            with contextlib.suppress(OSError):
                files.append(link.stat())
        return [file for file in files if file.st_size == own_checkpoints]

    (home := tmp_path / "home").mkdir()
    for variable in ("HOME", "XDG_CACHE_HOME", "TMPDIR"):
        monkeypatch.setenv(variable, str(home))
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.setattr("pyfastio._system.keyed_memory.private_folder", None)
    before = tree(tmp_path)
    with loader_of(folder) as loader:
        snapshot(loader)
        (memory,) = held()
    # No name leads to it, so the size of /dev/shm is no limit, and a kill leaves nothing.
    assert memory.st_nlink == 0
    assert 0 < 512 * memory.st_blocks <= own_checkpoints // 4
    assert (held(), tree(tmp_path)) == ([], before)
