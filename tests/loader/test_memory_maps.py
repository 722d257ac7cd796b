"""A memory map reaches other processes as a map where that gives its values, and else as a copy."""

import mmap
import os
import pickle
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import fastio_transforms as T
import pyfastio as fio
from loading import Computed
from pyfastio._system import memory_maps

VALUES = np.arange(6000, dtype="int32").reshape(20, 300)
removes = pytest.mark.skipif(sys.platform == "win32", reason="Windows keeps a mapped file")


@pytest.fixture
def path(tmp_path):
    np.save(tmp_path / "values.npy", VALUES)
    return tmp_path / "values.npy"


def reporting(arrays):
    """Sample i holds the values of array i, and whether they lie in a map where it is read."""

    def sample(index):
        base = array = arrays[index]
        while isinstance(base, np.ndarray):
            base = base.base
        facts = [array.tolist(), array.dtype.str, type(array).__name__]
        return {"facts": {"are": facts}, "mapped": int(isinstance(base, mmap.mmap))}

    return Computed(len(arrays), sample)


def mapped_in_a_worker(arrays):
    dataset = reporting(arrays)
    with fio.Loader(dataset, len(arrays), processes=1) as loader:
        batch = loader.peek()
    assert batch["facts"] == [dataset[index]["facts"] for index in range(len(arrays))]
    return batch["mapped"].tolist()


@pytest.mark.parametrize("system_lists_maps", [True, False])
def test_maps_and_their_views_stay_maps(path, tmp_path, monkeypatch, system_lists_maps):
    if not system_lists_maps:
        monkeypatch.setattr(memory_maps, "mapped_files", list)
    np.save(tmp_path / "columns.npy", np.asfortranarray(VALUES.astype(">f4")))
    monkeypatch.chdir(tmp_path)
    whole = np.load("values.npy", mmap_mode="r")
    written = np.memmap("new.bin", "int32", "w+", shape=VALUES.shape)
    written[:] = VALUES
    arrays = [
        *(whole, whole[3:], whole[::-3, 7::2], whole.T, whole[4].view("uint8")[1:]),
        *(np.asarray(whole)[5], np.broadcast_to(whole[2], (2, 300))),
        *(sliding_window_view(whole[1], 4), np.frombuffer(memoryview(whole), "int32", 9, 40)),
        *(np.load("columns.npy", mmap_mode="c")[2:], np.load(path, mmap_mode="r+")),
        *(np.memmap(path, "int32", "r", offset=8192), written),
    ]
    monkeypatch.chdir(tmp_path.parent)
    assert mapped_in_a_worker(arrays) == [1] * len(arrays)
    assert (np.fromfile(tmp_path / "new.bin", "int32") == VALUES.ravel()).all()


def test_what_the_file_does_not_hold_is_copied(path):
    changed, whole = np.load(path, mmap_mode="c"), np.load(path, mmap_mode="r")
    changed[19, 299] = -1
    with tempfile.TemporaryFile() as nameless:
        scratch = np.memmap(nameless, "int32", "w+", shape=5)
        scratch[:] = 3
        arrays = [changed, changed[:19], whole + 1, whole[[1, 2]], whole[:0], scratch]
        assert mapped_in_a_worker(arrays)[:5] == [0, 1, 0, 0, 0]


def replace(path):
    np.save(path.with_name("other.npy"), -VALUES)
    os.replace(path.with_name("other.npy"), path)


@removes
def test_a_file_that_is_gone_is_copied(path):
    replaced = np.load(path, mmap_mode="r")
    replace(path)
    np.save(path.with_name("brief.npy"), VALUES)
    removed = np.load(path.with_name("brief.npy"), mmap_mode="r")
    os.unlink(removed.filename)
    assert mapped_in_a_worker([replaced, removed, np.load(path, mmap_mode="r")]) == [0, 0, 1]


@removes
def test_a_file_that_is_replaced_as_the_workers_start_is_copied(path):
    with fio.Loader(np.load(path, mmap_mode="r"), 4, processes=2) as loader:
        epoch = iter(loader)
        replace(path)
        assert (np.concatenate([batch["data"] for batch in epoch]) == VALUES).all()


def test_an_operations_map_is_shared_but_never_written_to(path):
    table = np.load(path, mmap_mode="r+")

    def look_up(label, rng):
        if label:  # The trial, in this process, takes sample 0.
            table[label] += 1
        assert os.path.samefile(table.filename, path)  # A copy has no name.
        return table[label]

    with fio.Loader([0, 1, 2], 3, pipeline=[T.Map(look_up, on="label")], processes=1) as loader:
        assert (loader.peek()["label"] == VALUES[:3] + np.array([[0], [1], [1]])).all()
    assert (np.load(path) == VALUES).all()


def test_many_views_share_one_map(path):
    rows = pickle.loads(memory_maps.dumps(list(np.load(path, mmap_mode="r"))))
    assert np.diff([row.ctypes.data for row in rows]).tolist() == [1200] * 19


@pytest.mark.parametrize("workers_see_it", [True, pytest.param(False, marks=removes)])
def test_packing_on_an_executor(path, tmp_path, workers_see_it):
    class Elsewhere(ThreadPoolExecutor):
        def submit(self, *task):
            if not workers_see_it:
                path.unlink(missing_ok=True)
            return super().submit(*task)

    with Elsewhere(2) as pool:
        dataset = reporting(list(np.load(path, mmap_mode="r")))
        fio.pack(dataset, tmp_path / "set", shard_size=6, executor=pool)
    with fio.open(tmp_path / "set") as packed:
        assert [sample["facts"]["are"][0] for sample in packed] == VALUES.tolist()
        assert {sample["mapped"] for sample in packed} == {workers_see_it}
