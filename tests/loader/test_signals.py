"""An exception from a signal's handler loses no batch."""

import linecache
import random
import signal
import sys
import threading

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio

pytestmark = [
    pytest.mark.skipif(sys.platform == "win32", reason="Windows has no interval timer"),
    pytest.mark.timeout(method="thread"),  # The other method needs the alarm.
    # Python reports a thread whose start() an exception has cut short.
    pytest.mark.filterwarnings("ignore:Exception ignored in thread started"),
]
SIGNALS = 150


class PreemptedError(Exception):
    pass


def inside_next(frame):
    while frame and not (
        frame.f_code.co_name == "__next__" and "pyfastio" in frame.f_code.co_filename
    ):
        frame = frame.f_back
    return frame is not None


def could_leave_a_lock_held(frame):
    """That is a fault of Python 3.14's `with`, and a stated limit."""
    line = linecache.getline(frame.f_code.co_filename, frame.f_lineno or 0)
    return sys.version_info >= (3, 14) and line.lstrip().startswith("with ")


@pytest.fixture
def on_alarm():
    before = signal.getsignal(signal.SIGALRM)
    yield lambda handler: signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, before)


class Squares:
    def __len__(self):
        return 40

    def __getitem__(self, index):
        return {"image": np.full((8, 8, 3), index, np.uint8)}


@pytest.mark.usefixtures("no_collector")  # Python ignores what is raised in a finalizer.
@pytest.mark.parametrize(
    ("packed", "options"),
    [
        (True, {"threads": 2}),
        (True, {"threads": 0, "on_error": "replace"}),
        (False, {"threads": 0}),
        (True, {"threads": 1, "read_ahead": 1 << 20}),
        (False, {"processes": 1}),
        (True, {"threads": 1, "device": "cpu"}),
    ],
    ids=str,
)
def test_randomly_timed_signals(tmp_path, on_alarm, packed, options):
    pipeline = [T.RandomHorizontalFlip()]
    if "device" in options:
        pytest.importorskip("torch")
        pipeline.insert(0, T.ToDevice())
    if packed:
        fio.pack(Squares(), tmp_path / "a.fio")
    source, raised, rng = tmp_path / "a.fio" if packed else Squares(), [], random.Random(0)
    kinds = [KeyboardInterrupt, SystemExit, TimeoutError, PreemptedError]

    def place():
        state = loader.state_dict()
        return 40 * state["epoch"] + state["position"]

    def handler(number, frame):
        if inside_next(frame):
            raised.append((rng.choice(kinds)(), place()))
            raise raised[-1][0]

    with fio.Loader(source, 4, pipeline=pipeline, **options) as loader:
        on_alarm(handler)
        list(loader)
        served, caught = list(range(40)), []
        while len(caught) < SIGNALS:
            batches = iter(loader)
            for _ in range(10):
                batch = None
                while batch is None:
                    try:
                        signal.setitimer(
                            signal.ITIMER_REAL, rng.uniform(1e-6, 4e-4) * rng.choice([1, 1, 9])
                        )
                        batch = next(batches)
                    except BaseException as error:
                        caught.append((error, len(served)))
                        assert caught == raised and place() == len(served)
                        assert "device" not in options or sys.modules["torch"].is_grad_enabled()
                    finally:
                        signal.setitimer(signal.ITIMER_REAL, 0)
                served += batch["image"][:, 0, 0, 0].tolist()
        assert served == [*range(40)] * (len(served) // 40) and not loader.errors


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"threads": 1}, "fastio-0"),
        ({"threads": 0, "read_ahead": 1 << 20}, "fastio-read-0"),
        ({"processes": 1}, "fastio-pipe"),
    ],
    ids=str,
)
def test_no_thread_is_started_where_a_handler_could_run(tmp_path, monkeypatch, options, name):
    """On Python 3.14, a signal in Thread.start can stop every thread from starting or ending."""
    fio.pack(Squares(), tmp_path / "a.fio")
    start, starters = threading.Thread.start, {}

    def recording(thread):
        starters[thread] = threading.get_ident()
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", recording)
    with fio.Loader(tmp_path / "a.fio", 4, **options) as loader:
        assert len(list(loader)) == 10
    assert name in [thread.name for thread in starters]
    assert threading.get_ident() not in starters.values()


def test_signals_while_libsndfile_calls_back(tmp_path, on_alarm):
    soundfile = pytest.importorskip("soundfile")
    for index in range(8):
        soundfile.write(tmp_path / f"{index}.flac", np.full(800, index / 8), 8000)
    raised, caught, rng = [], [], random.Random(0)

    def handler(number, frame):
        in_soundfile = "soundfile" in frame.f_code.co_filename and inside_next(frame)
        if in_soundfile and not could_leave_a_lock_held(frame):
            raised.append(SystemExit())
            raise raised[-1]

    with fio.Loader(fio.AudioFolder(tmp_path), 8, threads=0, on_error="replace") as loader:
        on_alarm(handler)
        while len(raised) < SIGNALS:
            try:
                signal.setitimer(signal.ITIMER_REAL, rng.uniform(1e-6, 2e-3))
                sounds = next(iter(loader))["audio"]
                assert [sound[-1] for sound in sounds] == [index / 8 for index in range(8)]
            except SystemExit as error:
                caught.append(error)
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
        assert caught == raised and not loader.errors
