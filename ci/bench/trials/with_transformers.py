"""soundfile and the `WhisperFeatureExtractor` of transformers, in a plain loop."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import torch
import transformers

from . import Epoch
from .speech_settings import SPEECH_RATE

VERSION = transformers.__version__


def whisper(source: str, clips_in_a_call: int, batch_size: int = 16) -> Epoch:
    """With torch installed the extractor uses its transform, which is faster than numpy's."""
    torch.set_num_threads(1)
    paths, rng = sorted(Path(source).rglob("*.flac")), np.random.default_rng(0)
    library: Any = transformers
    extractor = library.WhisperFeatureExtractor()

    def extract(ids: list[int]) -> Any:
        clips = [soundfile.read(paths[index], dtype="float32")[0] for index in ids]
        return extractor(clips, sampling_rate=SPEECH_RATE)["input_features"]

    def epoch() -> Iterator[Any]:
        order = rng.permutation(len(paths)).reshape(
            -1, batch_size // clips_in_a_call, clips_in_a_call
        )
        for calls in order.tolist():
            parts = list(map(extract, calls))
            yield np.concatenate(parts) if parts[1:] else parts[0]

    return epoch
