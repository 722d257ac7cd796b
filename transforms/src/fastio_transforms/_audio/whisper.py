"""The input of OpenAI's Whisper models."""

from collections.abc import Mapping, Sequence

import numpy as np

from pyfastio._ops import Chain, Filters, Framing, RowError, choice, integer, whisper_features
from pyfastio.fields import Audio, Field

from .._shared.settings import On
from .base import WhisperBands, check_mono, check_rate
from .spectra import mel_weights
from .waveforms import WaveOp

_RATE, _SECONDS, _WINDOW, _STEP = 16_000, 30, 400, 160
_FRAMES = _SECONDS * _RATE // _STEP


class WhisperFeatures(WaveOp):
    """Turn mono sound at 16 kHz into the log-mel features that Whisper takes.

    A batch is float32 `(N, feature_size, 3000)`, as from transformers' `WhisperFeatureExtractor`:
    every sound is made up to 30 seconds with silence.

    Args:
        feature_size: The number of mel bands: 80, or 128 for large-v3 and large-v3-turbo.
        truncation: Whether a sound of over 30 seconds loses the rest, as it does in transformers.
            Otherwise it is a `fio.DataError`, since its transcript would no longer match.
        on: The field or fields to change. By default every `Audio` field.

    Example:
        sounds = fio.AudioFolder("speech", sample_rate=16_000, channels=1)
        with fio.Loader(sounds, 2, pipeline=[T.WhisperFeatures(80)]) as loader:
            assert loader.peek()["audio"].shape == (2, 80, 3000)
    """

    def __init__(self, feature_size: int = 80, *, truncation: bool = False, on: On = None) -> None:
        super().__init__(on=on)
        self.feature_size = choice("feature_size", integer("feature_size", feature_size), (80, 128))
        self.truncation = bool(truncation)

    def _output_kind(self, name: str, field: Audio) -> Field:
        check_mono(name, field)
        check_rate(name, field, _RATE)
        window = np.hanning(_WINDOW + 1)[:-1].astype(np.float32)
        self._framing = Framing(window, _STEP, _WINDOW, centred=True, reflect=True, power=2)
        self._filters = Filters(
            mel_weights(self.feature_size, 0, _RATE / 2, _RATE, _WINDOW, "slaney", normalize=True)
        )
        return WhisperBands("float32", (self.feature_size, _FRAMES))

    def _only_chains(self, fields: Mapping[str, Field], names: Sequence[str]) -> bool:
        return self.truncation and super()._only_chains(fields, names)

    def _on_host(self, sounds: Chain, field: Audio, parameters: None) -> Chain:
        lengths = sounds.shapes[:, 0]
        if not self.truncation and (too_long := lengths > _SECONDS * _RATE).any():
            row = int(too_long.argmax())
            raise RowError(
                row,
                f"the sound lasts {lengths[row] / _RATE:.7g} s, and Whisper takes {_SECONDS}; "
                "split it or leave it out, or pass truncation=True to keep only its start",
            )
        return whisper_features(sounds, self._framing, self._filters, _FRAMES)
