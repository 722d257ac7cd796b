"""Read-ahead merges reads, keeps to its budget, changes nothing and leaves nothing behind."""

import gc
import sysconfig
import threading
import time
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastio_transforms as T
import pyfastio as fio
from loading import run_python
from packs import write
from pyfastio._engine import read_policy
from pyfastio._storage.local import LocalFiles
from stored import Rows, check_epoch, flip_sample

ROWS = Rows(6000, 256)


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    path = tmp_path_factory.mktemp("ahead") / "set"
    fio.pack(ROWS, path, shard_size=2500)
    fio.pack(path, path.with_suffix(".fio"))
    return path.with_suffix(".fio")


EARLIER_THREADS = set()


@pytest.fixture(scope="module", autouse=True)
def note_earlier_threads():
    """A loader that another test left in a traceback keeps its threads until it is collected."""
    EARLIER_THREADS.update(threading.enumerate())


def readers():
    threads = set(threading.enumerate()) - EARLIER_THREADS
    return [thread for thread in threads if thread.name.startswith("fastio-read")]


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Watch:
    """What read-ahead fetched and still holds, and how much the workers read themselves."""

    def __init__(self, monkeypatch):
        self.fetches, self.direct, self.peak = [], 0, 0
        self._alive = weakref.WeakValueDictionary()
        self._lock = threading.Lock()
        read, fetch = LocalFiles.read, LocalFiles.fetch

        def watched_read(store, ranges, checksums):
            if threading.current_thread().name.split("-")[-2:-1] == ["fastio"]:
                self.direct += len(ranges)
            read(store, ranges, checksums)

        def watched_fetch(store, parts):
            contents = fetch(store, parts)
            if threading.current_thread() in readers():
                with self._lock:
                    self.fetches += parts.sizes.tolist()
                    (self._alive[len(self.fetches)],) = contents.owners
                    self.peak = max(self.peak, sum(map(len, list(self._alive.values()))))
            return contents

        monkeypatch.setattr(LocalFiles, "read", watched_read)
        monkeypatch.setattr(LocalFiles, "fetch", watched_fetch)


@settings(max_examples=20)
@given(
    sharded=st.booleans(),
    budget=st.sampled_from([1, 5000, 100_000, 1 << 30]),
    threads=st.integers(0, 3),
    shuffle=st.sampled_from([False, True, "blocks"]),
    last_batch=st.sampled_from(["partial", "pad", "drop", "uneven"]),
    world=st.integers(1, 5),
    count=st.integers(100, 900),
)
def test_it_changes_nothing(packed, sharded, budget, threads, shuffle, last_batch, world, count):
    options = {"shuffle": shuffle, "last_batch": last_batch, "rank": world - 1, "world_size": world}
    options["indices"] = np.random.default_rng(count).integers(2000, 3000, count)
    source = packed.with_suffix("") if sharded else packed
    plain = fio.Loader(source, 17, threads=0, **options)
    with fio.Loader(source, 17, read_ahead=budget, threads=threads, **options) as loader:
        for _ in range(2):
            assert check_epoch(loader, ROWS) == check_epoch(plain, ROWS)


@pytest.mark.parametrize(
    ("shuffle", "budget", "most_fetches"), [(False, 1 << 20, 200), ("blocks", 4 << 20, 2000)]
)
def test_neighbours_are_merged_within_the_budget(
    packed, monkeypatch, shuffle, budget, most_fetches
):
    watch = Watch(monkeypatch)
    with fio.Loader(packed, 50, shuffle=shuffle, read_ahead=budget, threads=1) as loader:
        batches = iter(loader)
        eventually(lambda: watch.peak > budget // 2)  # with nobody asking for a batch
        assert len(set(check_epoch(batches, ROWS))) == len(ROWS)
    # A thread may be about to let go of its last. Free-threaded, it frees them only as it wakes.
    assert watch.peak <= budget * (2 if sysconfig.get_config_var("Py_GIL_DISABLED") else 1.05)
    assert len(watch.fetches) < most_fetches
    assert 0.8 < sum(watch.fetches) / packed.stat().st_size <= 1


def test_photos_and_their_indexes_come_from_it(class_folder, tmp_path, monkeypatch):
    fio.pack(class_folder, tmp_path / "photos.fio")
    watch, options = Watch(monkeypatch), {"shuffle": True, "pipeline": [T.RandomResizedCrop(16)]}
    with fio.Loader(tmp_path / "photos.fio", 5, read_ahead=1 << 26, **options) as loader:
        for ours, theirs in zip(loader, fio.Loader(class_folder, 5, **options), strict=True):
            np.testing.assert_array_equal(ours["image"], theirs["image"])
    assert watch.fetches
    assert watch.direct == 0


@pytest.mark.parametrize("budget", [20_000, 1 << 26])  # some of the images, or all
def test_images_that_are_decoded_where_they_lie_are_still_checked(tmp_path, budget):
    images = np.random.default_rng(0).integers(0, 256, (40, 20, 20, 3), np.uint8)
    path = write(tmp_path / "a.fio", {"image": fio.fields.Image()}, [(image,) for image in images])
    data = bytearray(path.read_bytes())
    data[data.index(images[25].tobytes()) + 9] ^= 1
    path.write_bytes(data)
    with fio.Loader(path, 10, pipeline=[T.RandomHorizontalFlip(1)], read_ahead=budget) as loader:
        batches = iter(loader)
        kept = [next(batches)["image"], next(batches)["image"]]
        with pytest.raises(fio.DataError, match="sample 25 .*damaged"):
            next(batches)
        kept.append(next(batches)["image"])
    np.testing.assert_array_equal(np.concatenate(kept), images[np.r_[:20, 30:40], :, ::-1])


def test_damage_fails_one_batch_and_names_the_sample(tmp_path):
    rows = Rows(100)
    fio.pack(rows, tmp_path / "rows.fio")
    flip_sample(tmp_path / "rows.fio", rows, 42)
    batches = iter(fio.Loader(tmp_path / "rows.fio", 40, read_ahead=1 << 20))
    next(batches)
    with pytest.raises(fio.DataError, match="sample 42 .*field 'x'.*damaged"):
        next(batches)
    assert check_epoch(batches, rows) == list(range(80, 100))


def test_a_file_is_read_ahead_only_while_it_comes_from_a_disk(tmp_path, monkeypatch):
    rows, blocks = Rows(60, 10_000), iter(range(1 << 30, 1 << 60, 1 << 30))
    fio.pack(rows, tmp_path / "rows.fio")
    monkeypatch.setattr(read_policy, "_LOOK_EVERY", 1)
    monkeypatch.setattr(read_policy, "blocks_read", lambda: 0)
    watch = Watch(monkeypatch)
    with fio.Loader(tmp_path / "rows.fio", 2, shuffle=True) as loader:
        check_epoch(loader, rows)
        assert not watch.fetches
        monkeypatch.setattr(read_policy, "blocks_read", lambda: next(blocks))
        batches = iter(loader)
        next(batches)
        eventually(lambda: watch.fetches)
        monkeypatch.setattr(read_policy, "blocks_read", lambda: 0)
        check_epoch(batches, rows)
        eventually(lambda: not readers())


@pytest.mark.parametrize("ending", ["close", "drop"])
def test_no_thread_outlives_the_loader(packed, ending):
    loader = fio.Loader(packed, 50, shuffle="blocks")
    batches = iter(loader)
    next(batches)
    assert readers()
    if ending == "close":
        loader.close()
    else:
        gc.disable()
        del loader, batches
        gc.enable()
    eventually(lambda: not readers())


def test_where_it_cannot_work(packed):
    for source, options, cause in [
        (packed, {"read_ahead": -1}, "at least 0"),
        (ROWS, {"read_ahead": 1 << 20}, "read_ahead is for stored bytes.*pack it first"),
    ]:
        with pytest.raises(fio.FastioError, match=cause):
            fio.Loader(source, 4, **options)


def test_a_program_ends_though_a_reading_thread_was_stopped_with_its_lock(tmp_path):
    """Python stops daemon threads wherever they are, and only then frees a loader left open."""
    fio.pack([{"x": np.zeros(100)}] * 50, tmp_path / "a.fio")
    code = """
        import operator, sys, threading
        import pyfastio as fio

        batches = iter(fio.Loader(sys.argv[1], 5, read_ahead=1 << 20))
        next(batches)
        lock, held = batches._prefetcher.read_ahead._lock, threading.Event()
        acts = [lock.acquire, held.set, threading.Event().wait]
        # The thread must not refer to this module, or that would never be freed.
        threading.Thread(target=list, args=[map(operator.call, acts)], daemon=True).start()
        print(held.wait(60))
    """
    assert run_python(code, tmp_path / "a.fio") == "True"
