"""A batch is the user's for as long as they hold it; nothing hangs; nothing is left behind."""

import gc
import signal
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from loading import Computed, run_python, snapshot
from systems import SPARSENESS


def augmented(source, **options):
    # Batches of 96 KiB, which is large enough for their memory to be reused.
    pipeline = [T.RandomResizedCrop(128), T.RandomHorizontalFlip()]
    return fio.Loader(source, 2, pipeline=pipeline, shuffle=True, **{"threads": 2, **options})


@pytest.fixture
def new_threads():
    """A function giving the threads that were started during the test and still run."""
    before = set(threading.enumerate())
    return lambda: set(threading.enumerate()) - before


@pytest.mark.parametrize("threads", [0, 2])
@pytest.mark.parametrize("ragged", [(), "image"])
def test_a_list_of_batches_stays_intact(class_folder, threads, ragged):
    expected = snapshot(augmented(class_folder, ragged=ragged))
    with augmented(class_folder, threads=threads, ragged=ragged) as loader:
        kept = list(loader)
        snapshot(loader)
    assert snapshot(kept) == expected


@pytest.mark.parametrize(
    ("output", "part"),
    [
        ("numpy", lambda images: images[1, 5:9, ::-3].T),
        ("numpy", lambda images: memoryview(images[1])),
        ("torch", lambda images: images[1].permute(2, 0, 1)[0]),
        ("torch", lambda images: images.detach().numpy()[0]),
    ],
)
def test_a_kept_part_of_a_batch_stays_intact(class_folder, output, part):
    if output == "torch":
        pytest.importorskip("torch", reason="needs PyTorch")
    loader, kept, expected = augmented(class_folder, output=output), [], []
    for _ in range(3):
        for batch in loader:
            kept.append(part(batch["image"]))
            expected.append(snapshot(kept[-1]))
    assert snapshot(kept) == expected


def test_writing_to_a_batch_changes_no_later_one(class_folder):
    loader = augmented(class_folder, fields=["image", "label", "__index__"], indices=range(24))
    expected = snapshot(loader)
    loader.set_epoch(0)
    for batch in loader:
        for array in batch.values():
            array[:] = 0
    loader.set_epoch(0)
    assert snapshot(loader) == expected


def test_abandoned_epochs_leave_threads_and_memory_flat(class_folder, new_threads, no_collector):
    def abandon(epochs):
        for _ in range(epochs):
            next(iter(loader))
        return tracemalloc.get_traced_memory()[0]

    with augmented(class_folder) as loader:
        abandon(900 // SPARSENESS)
        # Tracing is slow. It sees numpy's buffers, so a batch lost per epoch would be 9 MB.
        tracemalloc.start()
        try:
            assert abandon(100) < 4 << 20
        finally:
            tracemalloc.stop()
        assert len(new_threads()) == 2
    assert not new_threads()


def test_abandoned_epochs_leave_no_objects(class_folder, no_collector):
    with fio.Loader(class_folder, 2, fields="label", shuffle=True, threads=2) as loader:
        next(iter(loader))  # It starts the threads and their pools.
        before = len(gc.get_objects())
        for _ in range(1000):
            next(iter(loader))
        assert len(gc.get_objects()) - before < 500


def test_a_break_stops_the_reading():
    calls = []
    with fio.Loader(Computed(100_000, lambda i: calls.append(i) or i), 4, threads=2) as loader:
        next(iter(loader))
        time.sleep(0.1)
    assert len(calls) < 100


@pytest.mark.parametrize("steps", [1, 12])
def test_a_dropped_loader_stops_its_threads(class_folder, steps, new_threads, no_collector):
    epoch = iter(augmented(class_folder))
    for _ in range(steps):
        next(epoch)
    assert len(new_threads()) == 2
    del epoch
    assert not new_threads()


@pytest.mark.parametrize("workers", [{"threads": 2}, {"processes": 1}], ids=str)
def test_a_loader_that_failed_stops_its_threads(workers, new_threads, no_collector):
    # The last batch fails, so no later work wakes the thread that met the error.
    loader = fio.Loader(Computed(4, lambda i: 1 // (3 - i)), 2, **workers)
    with pytest.raises(fio.DataError):
        list(loader)
    assert new_threads()
    del loader
    # A worker may be the last to let go. Without the GIL, this thread too must run meanwhile.
    deadline = time.monotonic() + 20
    while new_threads() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not new_threads()


def test_ctrl_c_just_as_a_lock_is_taken_leaves_no_thread(class_folder, new_threads):
    def interrupted(read_ahead, *position):
        read_ahead._lock.acquire()  # Python 3.14 can leave a `with` so.
        raise KeyboardInterrupt

    expected = snapshot(augmented(class_folder, threads=0))
    with augmented(class_folder, read_ahead=1 << 20) as loader:
        batches = [next(epoch := iter(loader))]
        with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr("pyfastio._engine.read_ahead.ReadAhead.follow", interrupted)
            next(epoch)
        assert snapshot([*batches, *epoch]) == expected
    assert not new_threads()


def test_two_iterators_of_one_loader(class_folder):
    reference, loader = augmented(class_folder, threads=0), augmented(class_folder)
    expected = list(zip(snapshot(reference), snapshot(reference), strict=True))
    assert [tuple(snapshot(pair)) for pair in zip(loader, loader, strict=True)] == expected
    assert snapshot(loader) == snapshot(reference)


def test_loaders_on_several_threads_share_a_source(class_folder, tmp_path):
    fio.pack(class_folder, tmp_path / "photos.fio")
    expected = [snapshot(augmented(class_folder, seed=seed, threads=0)) for seed in range(4)]
    with fio.open(tmp_path / "photos.fio") as source, ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda seed: snapshot(augmented(source, seed=seed)), range(4))
        assert list(results) == expected


def stuck_at_one(entered, release):
    def sample(index):
        if index == 1:
            entered.set()
            release.wait(60)
        return index

    return Computed(4, sample)


def test_closing_wakes_a_waiting_consumer():
    entered, release = threading.Event(), threading.Event()
    loader = fio.Loader(stuck_at_one(entered, release), 2, threads=1)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(list, loader)
        assert entered.wait(30)
        loader.close()
        error = waiting.exception(30)
        release.set()
    assert isinstance(error, fio.FastioError)
    assert "stopped" in str(error)


def test_closing_just_as_a_batch_is_finished():
    def sample(index):
        if index == 1:
            loader.close()
        return index

    loader = fio.Loader(Computed(4, sample), 2, threads=0)
    with pytest.raises(fio.FastioError, match="stopped"):
        list(loader)


def test_closing_while_the_workers_start_leaves_none(monkeypatch):
    before, loader = set(threading.enumerate()), fio.Loader([1, 2], 1)
    monkeypatch.setattr(
        "pyfastio._loader.workers.default_threads", lambda node: loader.close() or 2
    )
    with pytest.raises(fio.FastioError):
        iter(loader)
    assert set(threading.enumerate()) <= before


def test_ctrl_c_interrupts_a_wait_and_loses_no_batch(ctrl_c):
    entered, release = threading.Event(), threading.Event()

    def press_ctrl_c():
        if entered.wait(30):
            time.sleep(0.3)
            signal.raise_signal(signal.SIGINT)

    try:
        epoch = iter(fio.Loader(stuck_at_one(entered, release), 2, threads=2))
        with pytest.raises(KeyboardInterrupt):
            threading.Thread(target=press_ctrl_c).start()
            next(epoch)
    finally:
        release.set()
    assert np.concatenate([batch["label"] for batch in epoch]).tolist() == [0, 1, 2, 3]


def test_exit_with_loaders_at_work_and_stuck(class_folder):
    code = """
        import sys, time
        import pyfastio as fio, fastio_transforms as T

        class Stuck(list):
            def __getitem__(self, index):
                time.sleep(1000 * index)
                return index

        stuck = iter(fio.Loader(Stuck(range(9)), 1, threads=2))
        next(stuck)
        busy = iter(fio.Loader(sys.argv[1], 4, pipeline=[T.Resize((900, 900))], threads=4))
        batch = next(busy)
        print(len(batch["image"]), "torch" in sys.modules, "numba" in sys.modules)
    """
    assert run_python(code, class_folder) == "4 False False"
