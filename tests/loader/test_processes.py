"""Loader(processes=N), and loaders across fork."""

import faulthandler
import gc
import os
import subprocess
import sys
import textwrap
import threading
import time

import numpy as np
import psutil
import pytest

import fastio_transforms as T
import pyfastio as fio
from loading import Computed

PIPELINE = [T.RandomResizedCrop(96), T.RandomHorizontalFlip(), T.Normalize(0.5, 0.25)]


def large_rows(index):
    return {"x": np.full(40_000, index, np.int32), "pid": os.getpid()}


def gone(pid, seconds=20):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.05)
    return False


def script(tmp_path, text):
    path = tmp_path / "train.py"
    path.write_text("import os, sys, time, pyfastio as fio\n" + textwrap.dedent(text))
    return [sys.executable, str(path)]


@pytest.mark.parametrize(("packed", "threads"), [(False, None), (True, 2)])
def test_same_bytes_as_threads(class_folder, tmp_path, packed, threads):
    options = {"pipeline": PIPELINE, "shuffle": True, "seed": 5, "last_batch": "pad"}
    source = class_folder
    if packed:
        source = tmp_path / "photos.fio"
        fio.pack(class_folder, source)
    with (
        fio.Loader(class_folder, 5, threads=2, **options) as reference,
        fio.Loader(source, 5, processes=2, threads=threads, **options) as loader,
    ):
        for _ in range(2):
            for expected, batch in zip(reference, loader, strict=True):
                assert list(batch) == ["image", "label", "__valid__"]
                for name in batch:
                    np.testing.assert_array_equal(batch[name], expected[name], strict=True)


def test_lambdas_ragged_arrays_and_text():
    dataset = Computed(9, lambda i: {"x": np.arange(i * 9000.0), "word": "é" * i})
    with fio.Loader(dataset, 4, processes=1, ragged=["x"]) as loader:
        rows = [row for batch in loader for row in zip(batch["x"], batch["word"], strict=True)]
    assert [word for _, word in rows] == ["é" * i for i in range(9)]
    for i, (x, _) in enumerate(rows):
        np.testing.assert_array_equal(x, np.arange(i * 9000.0))


def test_workers_last_across_epochs_and_kept_batches_outlive_them():
    with fio.Loader(Computed(200, large_rows), 1, processes=2) as loader:
        kept = list(loader)
        workers = {batch["pid"].item() for batch in kept}
        assert len(workers) == 2 and os.getpid() not in workers
        for _ in range(50):
            next(iter(loader))
        assert {batch["pid"].item() for batch in loader} == workers
    assert all(gone(pid) for pid in workers)
    assert all((batch["x"] == i).all() for i, batch in enumerate(kept))
    kept[0]["x"] += 1  # still writable


def test_shared_blocks_are_reused():
    with fio.Loader(Computed(300, large_rows), 1, processes=1) as loader:
        addresses = {batch["x"].ctypes.data for batch in loader}
    assert len(addresses) < 20


def test_dropping_the_loader_ends_its_workers_and_threads():
    before = set(threading.enumerate())
    loader = fio.Loader(Computed(8, large_rows), 2, processes=1)
    pid = loader.peek()["pid"][0].item()
    del loader
    gc.collect()
    assert gone(pid)
    assert set(threading.enumerate()) <= before


def test_an_exception_names_the_sample_and_carries_the_traceback():
    with fio.Loader(Computed(8, lambda i: 1 // (i - 5)), 4, processes=1) as loader:
        batches = iter(loader)
        next(batches)
        with pytest.raises(fio.DataError, match="sample 5 .*ZeroDivisionError") as caught:
            next(batches)
    assert "in <lambda>" in str(caught.value.__cause__)


def crash_at_five(index):
    if index == 5:
        faulthandler._sigsegv()
    return index


def test_a_crash_is_raised_with_its_traceback():
    with fio.Loader(Computed(8, crash_at_five), 2, processes=1) as loader:
        with pytest.raises(fio.FastioError, match="(?s)worker process .*crash_at_five"):
            list(loader)


def test_a_killed_worker_is_raised_and_the_next_epoch_is_whole():
    with fio.Loader(Computed(40, large_rows), 2, processes=2) as loader:
        batches = iter(loader)
        psutil.Process(next(batches)["pid"][0].item()).kill()
        with pytest.raises(fio.FastioError, match=r"worker process \d+ (was killed|exited)"):
            list(batches)
        assert [batch["x"][0, 0] for batch in loader] == list(range(0, 40, 2))


def test_what_cannot_be_pickled_is_a_clear_error():
    lock = threading.Lock()
    with fio.Loader(Computed(4, lambda i: int(lock.locked())), 2, processes=1) as loader:
        with pytest.raises(fio.FastioError, match="Computed dataset.*cannot pickle.*use threads"):
            next(iter(loader))


def test_a_replaced_file_is_refused(class_folder, tmp_path):
    fio.pack(class_folder, tmp_path / "a.fio")
    with fio.Loader(tmp_path / "a.fio", 2, processes=1, fields=["label"]) as loader:
        (tmp_path / "a.fio").rename(tmp_path / "old.fio")
        fio.pack([{"label": 7}] * 24, tmp_path / "a.fio")
        with pytest.raises(fio.DataError, match="a.fio.*replaced"):
            loader.peek()


def test_classes_of_an_unguarded_script_work_and_exit_is_clean(tmp_path):
    command = script(
        tmp_path,
        """
        print("ran")
        FACTOR = 3
        class Triples:
            def __len__(self): return 6
            def __getitem__(self, i): return {"x": i * FACTOR}
        loader = fio.Loader(Triples(), 4, processes=1)
        print(next(iter(loader))["x"].tolist())
        """,
    )
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    assert (result.stdout.splitlines(), result.stderr) == (["ran", "[0, 3, 6, 9]"], "")


def test_workers_die_with_their_parent_even_in_mid_sample(tmp_path):
    command = script(
        tmp_path,
        """
        class Stuck:
            def __len__(self): return 4
            def __getitem__(self, i):
                time.sleep(600 * (i > 0))
                return {"pid": os.getpid()}
        batches = iter(fio.Loader(Stuck(), 1, processes=1))
        print(os.getpid(), next(batches)["pid"][0], flush=True)
        next(batches)
        """,
    )
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        parent, worker = map(int, process.stdout.readline().split())
        psutil.Process(parent).kill()
    assert gone(worker)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows has no fork")
@pytest.mark.parametrize("workers", ["threads=2", "processes=1"])
def test_a_loader_works_on_both_sides_of_a_fork(tmp_path, workers):
    command = script(
        tmp_path,
        f"""
        import numpy as np
        loader = fio.Loader([{{"x": np.full(30000, i)}} for i in range(8)], 2, {workers})
        batches = iter(loader)
        kept = next(batches)["x"]
        child = os.fork()
        if child:
            del kept
            whole = [b["x"][0, 0].item() for b in loader]
            assert os.waitpid(child, 0)[1] == 0
        else:
            whole = [b["x"][0, 0].item() for b in loader]
        print([b["x"][0, 0].item() for b in batches], whole, flush=True)
        """,
    )
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    assert result.stdout.splitlines() == ["[2, 4, 6] [0, 2, 4, 6]"] * 2


def test_workers_see_the_scripts_arguments(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train.py", "--size", "3"])
    with fio.Loader(Computed(1, lambda _: {"argv": " ".join(sys.argv)}), 1, processes=1) as loader:
        assert loader.peek()["argv"] == ["train.py --size 3"]


def test_posix_shared_memory_as_on_macos_ends_without_a_warning():
    code = "import numpy, pyfastio; list(pyfastio.Loader(numpy.ones((4, 9999)), 2, processes=1))"
    environment = {**os.environ, "FASTIO_SHARED_MEMORY": "posix"}
    ended = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=120
    )
    assert ended.returncode == 0 and "resource_tracker" not in ended.stderr, ended.stderr
