"""What the tests of Whisper's and Kaldi's features share."""

import hashlib
import pickle

import numpy as np

import fastio_transforms as T
import pyfastio as fio
from loading import snapshot
from sounds import RATE


def source_of(waveforms, rate=RATE, **settings):
    return fio.open(waveforms, fields={"audio": fio.fields.Audio(sample_rate=rate, **settings)})


def features(waveforms, pipeline, rate=RATE, **options):
    """An array for each waveform."""
    with fio.Loader(source_of(waveforms, rate), 8, pipeline=pipeline, **options) as loader:
        return [np.array(row) for batch in loader for row in batch["audio"]]


def spoken_digits(real_data, rate=RATE):
    return [row["audio"] for row in fio.AudioFolder(real_data / "digits", sample_rate=rate)]


def hiss(length):
    """Noise that swells, from integers alone, so that it is the same on every system."""
    levels = np.random.RandomState(length).randint(-9000, 9000, length, np.int64)
    return (levels * np.arange(length) // max(length, 1) / 32768).astype(np.float32)


def digest(arrays):
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]


def check_any_way_of_running(source, front_ends):
    """Threads and processes give the same bytes, with one of these among other steps."""
    pipeline = [
        T.RandomApply([T.SpeedPerturb()]),
        T.RandomChoice(front_ends),
        T.RandomApply([T.SpecAugment(), T.NormalizeFeatures()]),
    ]

    def batches(pipeline, **options):
        with fio.Loader(source, 4, pipeline=pipeline, shuffle=True, seed=1, **options) as loader:
            return snapshot(loader)

    expected = batches(pipeline, threads=0)
    assert batches(pipeline, threads=3) == expected
    assert batches(pickle.loads(pickle.dumps(pipeline)), processes=1) == expected
    assert batches(pipeline[:2], threads=0) != expected
