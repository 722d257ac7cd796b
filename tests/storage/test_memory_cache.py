"""cache="memory": bytes are read and verified once on a machine."""

import gc
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from pyfastio._data.contents import RANGE
from pyfastio._sources.packed import file as reader
from pyfastio._storage.memory_cache import MemoryCache
from stored import Rows, check_epoch, flip_sample, start_python


@pytest.fixture
def rows():
    """Unlike any other test's, since equal data shares a cache wherever it lies."""
    return Rows(200, salt=int.from_bytes(os.urandom(3), "little"))


def blank(path):
    """Wipe a packed file's samples and table, and leave its ends."""
    with open(path, "r+b") as file:
        end = file.read().rindex(b'{"fields"')
        file.seek(16)
        file.write(bytes(end - 16))


@pytest.mark.parametrize("shard_size", [None, 70])
@pytest.mark.parametrize("options", [{}, {"shuffle": "blocks"}, {"processes": 2}], ids=str)
def test_later_epochs_do_not_touch_the_file(rows, tmp_path, monkeypatch, shard_size, options):
    monkeypatch.setattr(reader, "_RESIDENT_TABLE_SIZE", 0)
    fio.pack(rows, tmp_path / "data.fio", shard_size=shard_size)
    with fio.Loader(
        tmp_path / "data.fio", 16, cache="memory", **{"shuffle": True, **options}
    ) as one:
        assert sorted(check_epoch(one, rows)) == list(range(200))
        for path in filter(os.path.isfile, tmp_path.rglob("*.fio")):
            blank(path)
        assert sorted(check_epoch(one, rows)) == list(range(200))
    with pytest.raises(fio.DataError, match="damaged"):
        next(iter(fio.Loader(tmp_path / "data.fio", 16)))


RANK = """
import sys, pyfastio as fio, stored
rows = stored.Rows(200, salt=int(sys.argv[2]))
loader = fio.Loader(sys.argv[1], 16, cache="memory", rank=int(sys.argv[3]), world_size=2)
print(len(stored.check_epoch(loader, rows)), flush=True)
sys.stdin.read()
"""


def test_ranks_fill_one_cache_that_ends_with_them(rows, tmp_path):
    path = tmp_path / "rows.fio"
    fio.pack(rows, path)
    start = lambda rank: start_python(RANK, path, rows.salt, rank, stdin=subprocess.PIPE)  # noqa: E731
    with start(0) as first, start(1) as second:
        assert first.stdout.readline() == second.stdout.readline() == "100\n"
        flip_sample(path, rows, 10)
        flip_sample(path, rows, 11)
        with fio.Loader(path, 16, cache="memory") as loader:
            first.kill()
            second.kill()
            first.wait()
            second.wait()
            assert check_epoch(loader, rows) == list(range(200))
    gc.collect()
    with pytest.raises(fio.DataError, match="sample 10 "):
        list(fio.Loader(path, 16, cache="memory"))


def test_damaged_bytes_are_never_kept(rows, tmp_path):
    path = tmp_path / "rows.fio"
    fio.pack(rows, path)
    intact = path.read_bytes()
    flip_sample(path, rows, 42)
    with fio.Loader(path, 50, cache="memory", threads=0, indices=[1, 2, 3]) as other:
        list(other)
        loader = fio.Loader(path, 50, cache="memory", threads=0)
        for _ in range(2):
            with pytest.raises(fio.DataError, match="sample 42 .*field 'x'"):
                list(loader)
    with path.open("r+b") as file:
        file.write(intact)
    assert len(check_epoch(loader, rows)) == 200


@pytest.mark.parametrize("processes", [0, 1])
def test_a_folder_is_read_once(class_folder, tmp_path, processes):
    root = shutil.copytree(class_folder, tmp_path / "photos")
    options = {"shuffle": True, "pipeline": [T.RandomResizedCrop(16)]}
    plain = fio.Loader(class_folder, 5, **options)
    with fio.Loader(root, 5, cache="memory", processes=processes, **options) as loader:
        for _ in range(2):
            for ours, theirs in zip(loader, plain, strict=True):
                np.testing.assert_array_equal(ours["image"], theirs["image"])
            shutil.rmtree(root, ignore_errors=True)


def test_a_new_loader_sees_an_edited_folder(class_folder, tmp_path):
    root = shutil.copytree(class_folder, tmp_path / "photos")
    with fio.Loader(root, 24, cache="memory", ragged="image", threads=0) as loader:
        list(loader)
        victim = sorted(root.glob("*/*"))[3]
        victim.write_bytes(bytes(victim.stat().st_size))
        with pytest.raises(fio.DataError, match=victim.name):
            list(fio.Loader(root, 24, cache="memory", ragged="image"))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse memory that they lack")
def test_data_that_does_not_fit_is_refused_at_once(rows, tmp_path, monkeypatch):
    fio.pack(rows, tmp_path / "rows.fio")
    monkeypatch.setattr("pyfastio._system.shared_memory.available_memory", lambda: 1000)
    with pytest.raises(MemoryError, match="rows.fio is too large for cache='memory'"):
        fio.Loader(tmp_path / "rows.fio", 16, cache="memory")


def test_what_cannot_be_cached(rows):
    with pytest.raises(fio.FastioError, match="pack it first"):
        fio.Loader(rows, 16, cache="memory")
    with pytest.raises(fio.FastioError, match="cache must be one of"):
        fio.Loader(rows, 16, cache="disk")


@pytest.mark.parametrize("width", [1024, 1021])
def test_batches_larger_than_the_processors_caches(tmp_path, width):
    rows = Rows(1200, width)
    fio.pack(rows, tmp_path / "rows.fio")
    with fio.Loader(tmp_path / "rows.fio", 1200, shuffle=True, cache="memory", threads=1) as loader:
        for _ in range(5):
            assert len(set(check_epoch(loader, rows))) == 1200


def test_a_read_large_enough_to_be_streamed_copies_each_range_and_no_more(tmp_path):
    count, room, rng = 300, 16 << 10, np.random.default_rng(0)
    data = rng.integers(1, 256, (count, room), np.uint8)
    cache, ranges = MemoryCache(str(tmp_path), data.size, "data"), np.zeros(count, RANGE)
    ranges["offset"], ranges["size"] = np.arange(count) * room, room - rng.integers(0, 200, count)
    ranges["dest"] = data.ctypes.data + ranges["offset"]
    cache.keep(ranges)
    out = np.zeros((count, room + 1), np.uint8)  # so that its rows start at every alignment
    ranges["dest"] = out.ctypes.data + np.arange(count) * (room + 1)
    assert not len(cache.read(ranges))
    np.testing.assert_array_equal(out[:, :room], data * (np.arange(room) < ranges["size"][:, None]))
