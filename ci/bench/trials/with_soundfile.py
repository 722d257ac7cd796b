"""soundfile's seek and read, in a plain loop."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from . import Epoch
from .speech_settings import SPEECH_RATE

VERSION = soundfile.__version__


def stretches(source: str, batch_size: int = 32) -> Epoch:
    rows = list(map(json.loads, Path(source).read_text("utf-8").splitlines()))
    rng = np.random.default_rng(0)

    def read(index: int) -> np.ndarray:
        row = rows[index]
        frames, start = (round(row[key] * SPEECH_RATE) for key in ("duration", "offset"))
        samples: np.ndarray = soundfile.read(row["audio_filepath"], frames, start, dtype="float32")[
            0
        ]
        return samples

    def epoch() -> Iterator[list[np.ndarray]]:
        for ids in rng.permutation(len(rows)).reshape(-1, batch_size).tolist():
            yield list(map(read, ids))

    return epoch
