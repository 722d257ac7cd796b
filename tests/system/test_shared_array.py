"""fio.SharedArray."""

import gc
import multiprocessing
import os
import pickle
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import pyfastio as fio

OWNER = """
import pickle, sys, pyfastio
shared = pyfastio.SharedArray(1000, "int32")
shared.array[:] = 7
print(pickle.dumps(shared).hex(), flush=True)
sys.stdin.read()
"""


@pytest.fixture(autouse=True, params=["default", "posix"] if sys.platform == "linux" else [""])
def kind(request, monkeypatch):
    """On Linux, also the POSIX names that macOS uses."""
    monkeypatch.setenv("FASTIO_SHARED_MEMORY", request.param)
    return request.param


@contextmanager
def owner(prelude=""):
    """Another process that owns an array of sevens, and the pickle of that array."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", prelude + OWNER], **pipes) as process:
        yield process, bytes.fromhex(process.stdout.readline().decode())


def assert_gone(reference):
    deadline = time.monotonic() + 30  # a POSIX name is removed by another process
    with pytest.raises(fio.FastioError, match="is gone.*Keep the original alive"):
        while time.monotonic() < deadline:
            pickle.loads(reference)
            time.sleep(0.02)


def double(shared):
    shared.array *= 2


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((1000, 1000), "f4"),
        (5, bool),
        ((), "i8"),
        ((0, 3), "u1"),
        ([2], [("a", "i2"), ("b", "f8")]),
    ],
)
def test_it_is_a_zeroed_array_that_pickles_as_a_reference(shape, dtype):
    shared = fio.SharedArray(shape, dtype)
    np.testing.assert_array_equal(shared.array, np.zeros(shape, dtype), strict=True)
    reference = pickle.dumps(shared)
    assert len(reference) < 500
    twin = pickle.loads(pickle.dumps(pickle.loads(reference)))
    twin.array[...] = 1
    np.testing.assert_array_equal(shared.array, np.ones(shape, dtype), strict=True)


def test_a_spawned_process_reads_and_writes_it():
    shared = fio.SharedArray((2, 3), "int64")
    shared.array[:] = [1, 2, 3]
    child = multiprocessing.get_context("spawn").Process(target=double, args=(shared,))
    child.start()
    child.join()
    assert pickle.loads(pickle.dumps(shared)).array.tolist() == [[2, 4, 6]] * 2


def test_a_view_keeps_the_memory_and_the_last_one_frees_it():
    shared = fio.SharedArray(10_000, "int32")
    view, reference = shared.array[5000:][::2], pickle.dumps(shared)
    del shared
    gc.collect()
    view[:] = 3
    assert pickle.loads(reference).array.sum() == 7500
    del view
    newer = fio.SharedArray(10_000, "int32")  # takes the same descriptor
    assert_gone(reference)
    assert not newer.array.any()


def test_killing_the_owner_leaves_nothing_but_the_views_in_use():
    with owner() as (process, reference):
        view = pickle.loads(reference).array[1:]
        process.kill()
    view += 1
    assert view.sum() == 8 * 999
    del view
    assert_gone(reference)


def test_an_owner_that_exits_cleans_up_quietly():
    with owner() as (process, reference):
        assert process.communicate()[1] == b""
    assert process.returncode == 0
    assert_gone(reference)


@pytest.mark.skipif(sys.platform != "linux", reason="looks at /proc and /dev/shm")
def test_no_mapping_descriptor_or_name_is_left(kind):
    shared = fio.SharedArray(100, "u1")
    twin, label = pickle.loads(pickle.dumps(shared)), shared._name.lstrip("/")[:23]

    def traces():
        opened = [str(fd.resolve()) for fd in Path("/proc/self/fd").iterdir()]
        mapped = Path("/proc/self/maps").read_text().splitlines()
        return [
            sum(label in x for x in place) for place in (mapped, opened, os.listdir("/dev/shm"))
        ]

    assert traces() == ([2, 0, 1] if kind == "posix" else [2, 1, 0])
    del shared, twin
    assert traces() == [0, 0, 0]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
def test_a_forked_child_shares_it_but_does_not_own_it():
    program = """if True:
        import os, pickle, pyfastio
        shared = pyfastio.SharedArray(1, "u1")
        if os.fork() == 0:
            shared.array[0] = 9
            del shared
            os._exit(0)
        os.wait()
        print(pickle.loads(pickle.dumps(shared)).array[0])
    """
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"9"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shares through /proc")
def test_an_owner_whose_descriptors_are_hidden_falls_back_on_a_name():
    as_after_setuid = "import ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)"  # PR_SET_DUMPABLE
    with owner(as_after_setuid) as (_, reference):
        assert b"/fastio-" in reference
        assert pickle.loads(reference).array.sum() == 7000


@pytest.mark.parametrize("shape", [1 << 50, (1 << 40, 1 << 40)])
def test_too_little_memory_is_an_error(shape):
    with pytest.raises(MemoryError, match=r"of \d+ bytes") as caught:
        fio.SharedArray(shape, "u1")
    assert isinstance(caught.value, fio.FastioError)


@pytest.mark.parametrize(
    ("shape", "dtype", "cause"),
    [(-1, "u1", "negative"), (1.5, "u1", "shape 1.5"), (1, object, "objects"), (1, "x", "dtype")],
)
def test_impossible_arrays(shape, dtype, cause):
    with pytest.raises(fio.FastioError, match=cause):
        fio.SharedArray(shape, dtype)


def test_the_array_cannot_be_swapped_for_a_private_one():
    with pytest.raises(AttributeError, match="cannot be replaced"):
        fio.SharedArray(3, "f8").array = np.ones(3)
