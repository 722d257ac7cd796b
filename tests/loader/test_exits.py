"""An exit, or what a signal's handler raises, is the program's affair and never a sample's."""

import functools
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import PIL.Image
import PIL.ImageFile
import pytest

import fastio_transforms as T
import pyfastio as fio
from loading import Computed
from pyfastio._cli import main

WORKERS = [{"threads": 0}, {"threads": 2}, {"processes": 1}]
unix = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork, SIGHUP or SIGALRM")


def exiting(code, at=13):
    return Computed(20, lambda index: (sys.exit(code) if index == at else index,))


@pytest.mark.parametrize("workers", WORKERS)
@pytest.mark.parametrize("culprit", ["dataset", "operation"])
def test_an_exit_reaches_the_caller_at_its_turn(workers, culprit):
    code = 7 if culprit == "dataset" else "enough"
    step = T.Map(lambda value, rng: sys.exit(code) if value == 13 else value, on="label")
    data, pipeline = (exiting(code), []) if culprit == "dataset" else (list(range(20)), [step])
    seen = []
    with fio.Loader(data, 4, pipeline=pipeline, on_error="replace", **workers) as loader:
        with pytest.raises(SystemExit) as caught:
            for batch in loader:
                seen += batch["label"].tolist()
        assert (caught.value.code, seen, list(loader.errors)) == (code, list(range(12)), [])


def test_an_exit_passes_through_reading_and_packing(tmp_path):
    def pack_on_threads():
        with ThreadPoolExecutor(2) as pool:
            fio.pack(exiting(7), tmp_path / "set", on_error="skip", shard_size=5, executor=pool)

    for call in (
        lambda: fio.open(exiting(7))[13],
        lambda: fio.open(exiting(7, at=0)),
        lambda: fio.pack(exiting(7), tmp_path / "a.fio", on_error="skip"),
        lambda: fio.Loader([1], 1, pipeline=[T.Map(lambda value, rng: sys.exit(7), on="label")]),
        pack_on_threads,
    ):
        with pytest.raises(SystemExit, match="7"):
            call()
    assert os.listdir(tmp_path) == ["set"]


FORKING = threading.Lock()


def fork():
    with FORKING:  # filelock, which `datasets` imports, refuses two forks at once.
        return os.fork()


@unix
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("workers", WORKERS[1:])
def test_a_child_that_a_dataset_forks_does_not_become_a_worker(workers):
    def status_of_a_child(index):
        if not index:  # This one is read by the test's own thread.
            return 0
        if (child := fork()) == 0:
            sys.exit(index)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

    with fio.Loader(Computed(4, status_of_a_child), 2, **workers) as loader:
        assert [batch["label"].tolist() for batch in loader] == [[0, 1], [2, 3]]


class Preempted(Exception):
    pass


def plain(number, frame):
    raise Preempted


def forgetful(number, frame):
    del number, frame
    raise Preempted


def only_once(*arguments):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise Preempted


def with_a_reason(reason, number, frame):
    raise Preempted(reason)


@pytest.fixture
def handle():
    before = signal.getsignal(signal.SIGTERM)
    yield functools.partial(signal.signal, signal.SIGTERM)
    signal.signal(signal.SIGTERM, before)


def signalled_once(at):
    """Returns its argument, but the first time that this is `at`, a SIGTERM arrives."""
    pending = [at]

    def same(value, rng=None):
        if value in pending:
            pending.clear()
            signal.raise_signal(signal.SIGTERM)
        return value

    return same


@pytest.mark.parametrize("culprit", ["dataset", "operation"])
@pytest.mark.parametrize(
    "handler", [plain, forgetful, only_once, functools.partial(with_a_reason, "time is up")]
)
def test_a_handlers_exception_replaces_no_sample(handle, handler, culprit):
    handle(handler)
    data, pipeline = Computed(12, signalled_once(5)), []
    if culprit == "operation":
        data, pipeline = list(range(12)), [T.Map(signalled_once(5), on="label")]
    loader = fio.Loader(data, 4, pipeline=pipeline, threads=0, on_error="replace")
    epoch = iter(loader)
    next(epoch)
    with pytest.raises(Preempted):
        next(epoch)
    assert [batch["label"].tolist() for batch in epoch] == [[4, 5, 6, 7], [8, 9, 10, 11]]
    assert not loader.errors


@pytest.mark.parametrize("at", [0, 5])
def test_a_handlers_exception_skips_no_sample(handle, tmp_path, at):
    handle(plain)
    with pytest.raises(Preempted):
        fio.pack(Computed(12, signalled_once(at)), tmp_path / "a.fio", on_error="skip")
    assert not os.listdir(tmp_path)


def test_a_handlers_exception_is_not_taken_for_a_damaged_image(handle, tmp_path, monkeypatch):
    (tmp_path / "cat").mkdir()
    for name in "ab":
        PIL.Image.new("RGB", (4, 4)).save(tmp_path / "cat" / f"{name}.bmp")
    source = fio.open(tmp_path)
    loader = fio.Loader(source, 2, threads=0, on_error="replace")
    handle(plain)
    monkeypatch.setattr(
        PIL.ImageFile.ImageFile, "load", lambda self: signal.raise_signal(signal.SIGTERM)
    )
    for call in (lambda: source[1], loader.peek):
        with pytest.raises(Preempted):
            call()


def test_a_handlers_exception_is_not_taken_for_damaged_exif(handle, tmp_path, monkeypatch):
    (tmp_path / "cat").mkdir()
    (exif := PIL.Image.Exif())[0x112] = 6
    PIL.Image.new("RGB", (4, 2)).save(tmp_path / "cat" / "a.tif", exif=exif)  # Pillow reads it.
    source = fio.open(tmp_path)
    handle(plain)
    monkeypatch.setattr(PIL.Image.Image, "getexif", lambda _: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(Preempted):
        source[0]


def test_bad_samples_are_still_skipped_while_a_handlers_exception_is_handled(handle, tmp_path):
    handle(plain)
    try:
        signal.raise_signal(signal.SIGTERM)
    except Preempted:
        with pytest.warns(UserWarning, match="leaves out 1"):
            report = fio.pack(Computed(4, lambda i: 6 // (2 - i)), tmp_path / "a", on_error="skip")
    assert list(report.skipped) == [2]


def _with_its_own_alarm(index):
    before = signal.signal(signal.SIGALRM, plain)
    try:
        if index == 2:
            signal.raise_signal(signal.SIGALRM)
        return index
    finally:
        signal.signal(signal.SIGALRM, before)


def _with_a_verdict(index):
    try:
        return signalled_once(2)(index)
    except Preempted as error:
        raise fio.DataError("it takes too long") from error


@unix
@pytest.mark.parametrize("sample", [_with_its_own_alarm, _with_a_verdict])
def test_a_dataset_can_give_up_on_a_slow_sample(handle, tmp_path, sample):
    handle(only_once)
    before = signal.signal(signal.SIGALRM, signal.SIG_DFL)
    try:
        with pytest.warns(UserWarning, match="leaves out 1"):
            report = fio.pack(Computed(4, sample), tmp_path / "a.fio", on_error="skip")
    finally:
        signal.signal(signal.SIGALRM, before)
    assert list(report.skipped) == [2]


def test_the_ffcv_writer_passes_both_on(handle, tmp_path):
    from fastio_ffcv.fields import IntField
    from fastio_ffcv.writer import DatasetWriter

    handle(plain)
    writer, same = DatasetWriter(tmp_path / "a.beton", {"n": IntField()}), signalled_once(5)
    for data, kind in [(exiting(7), SystemExit), (Computed(9, lambda i: (same(i),)), Preempted)]:
        with pytest.raises(kind):
            writer.from_indexed_dataset(data)
    assert not os.listdir(tmp_path)


@pytest.mark.filterwarnings("ignore:numba cannot compile")
def test_an_exit_in_an_ffcv_operation_ends_the_epoch(tmp_path):
    torch = pytest.importorskip("torch")
    from fastio_ffcv.loader import Loader
    from fastio_ffcv.transforms import ToTensor

    class Exit(torch.nn.Module):
        def forward(self, labels):
            return sys.exit(7) if 5 in labels else labels

    fio.pack(list(range(20)), tmp_path / "a.fio")
    epoch = iter(Loader(tmp_path / "a.fio", 4, 2, pipelines={"label": [ToTensor(), Exit()]}))
    assert np.ravel(next(epoch)[0]).tolist() == [0, 1, 2, 3]
    with pytest.raises(SystemExit, match="7"):
        next(epoch)
    assert list(epoch) == []


def test_verify_ends_on_sigterm(class_folder, monkeypatch, capsys):
    monkeypatch.setattr("tqdm.tqdm.update", lambda *_: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit, match="143"):
        main(["verify", str(class_folder)])
    assert capsys.readouterr().out == ""


HUNG_UP = """
import os, signal, sys
from pyfastio._cli import main

def hang_up(*arguments):
    signal.raise_signal(signal.SIGHUP)

def unlink(path, really=os.unlink):
    hang_up()  # The shell passes its own on.
    really(path)

signal.signal(signal.SIGHUP, getattr(signal, sys.argv[1]))
os.fsync, os.unlink = hang_up, unlink
sys.exit(main(sys.argv[2:]))
"""


@unix
@pytest.mark.parametrize(("was", "status", "left"), [("SIG_DFL", 129, []), ("SIG_IGN", 0, ["a"])])
def test_sighup_cleans_up_unless_it_is_ignored(class_folder, tmp_path, was, status, left):
    command = [sys.executable, "-c", HUNG_UP, was, "pack", class_folder, tmp_path / "a"]
    child = subprocess.run(command, capture_output=True)
    assert (child.returncode, child.stderr, os.listdir(tmp_path)) == (status, b"", left)
