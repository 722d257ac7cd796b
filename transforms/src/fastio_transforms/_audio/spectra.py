"""From sound to `(frames, bins)`, and on to mel bands. Arguments and defaults are DALI's."""

import dataclasses
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import (
    Chain,
    Chunk,
    Column,
    Device,
    Features,
    Filters,
    Framing,
    Spectra,
    Tensors,
    choice,
    integer,
)
from pyfastio.fields import Array, Audio, Field

from .._on_device import spectra
from .._shared.settings import On, number, numbers
from .base import PortableSoundOp, check_mono, extent, known_rate
from .features import FeatureOp
from .waveforms import WaveOp

_LOG_STEP = np.log(6.4) / 27  # of Slaney's scale, which is linear up to 1000 Hz: mel 15


class Spectrogram(WaveOp, PortableSoundOp):
    """Turn mono sound into float32 `(frames, nfft // 2 + 1)`: the spectrum of each window.

    Args:
        window_length: The number of samples in a window.
        window_step: The number of samples from one window to the next.
        nfft: The size of the Fourier transform, which is any from `window_length` up. `None` is
            `window_length`.
        window_fn: The window's `window_length` weights. `None` is DALI's Hann window, which is
            shifted by half a sample. `np.hanning(n)` is the symmetric one, and
            `np.hanning(n + 1)[:-1]` is torch's and librosa's.
        power: 1 gives magnitudes, and 2 their squares.
        center_windows: Whether window `i` is centred on sample `i * window_step`, which gives
            `length // window_step + 1` frames. Otherwise it starts there, and only whole windows
            count.
        reflect_padding: Whether centred windows see the sound mirrored beyond its ends, rather than
            zeros.
        on: The field or fields to change. By default every `Audio` field.

    Example:
        pipeline = [T.Spectrogram(320, 160, nfft=512, window_fn=np.hanning(320))]
    """

    def __init__(
        self,
        window_length: int = 512,
        window_step: int = 256,
        *,
        nfft: int | None = None,
        window_fn: Any = None,
        power: int = 2,
        center_windows: bool = True,
        reflect_padding: bool = True,
        on: On = None,
    ) -> None:
        super().__init__(on=on)
        self.window_length = extent("window_length", window_length, 1)
        self.window_step = extent("window_step", window_step, 1)
        self.nfft = None if nfft is None else integer("nfft", nfft)
        if isinstance(window_fn, str) or callable(window_fn):
            raise UsageError(
                f"window_fn holds the weights, as in window_fn=np.hanning({self.window_length})"
            )
        self.window_fn = None if window_fn is None else np.array(numbers("window_fn", window_fn))
        self.power = choice("power", power, (1, 2))
        self.center_windows, self.reflect_padding = bool(center_windows), bool(reflect_padding)
        self._make_framing()

    def _make_framing(self) -> Framing:
        length, window = self.window_length, self.window_fn
        if window is None:
            window = (1 - np.cos(2 * np.pi * (np.arange(length) + 0.5) / length)) / 2
        if len(window) != length:
            raise UsageError(f"window_fn has {len(window)} weights, but window_length is {length}")
        nfft = extent("nfft", length if self.nfft is None else self.nfft, length)
        edges = self.center_windows, self.reflect_padding
        return Framing(np.array(window, np.float32), self.window_step, nfft, *edges, self.power)

    def _output_kind(self, name: str, field: Audio) -> Field:
        check_mono(name, field)
        self._framing = self._make_framing()
        nfft = self._framing.nfft
        return Features("float32", (None, nfft // 2 + 1), sample_rate=field.sample_rate, nfft=nfft)

    def _on_host(self, sounds: Chain, field: Audio, parameters: None) -> Column:
        return Spectra(sounds, self._framing)

    def _on_device(
        self, device: Device, sounds: Tensors, field: Audio, parameters: None
    ) -> Tensors:
        return spectra.spectrogram(device, sounds, self._framing)


def _mel_points(low: float, high: float, count: int, formula: str) -> np.ndarray:
    """Frequencies that are evenly spaced in mels."""
    ends = np.array([low, high])
    if formula == "htk":
        first, last = np.log1p(ends / 700)
        return np.asarray(700 * np.expm1(np.linspace(first, last, count)))
    first, last = np.minimum(ends, 1000) * 3 / 200 + np.log(ends.clip(1000) / 1000) / _LOG_STEP
    mels = np.linspace(first, last, count)
    return np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * _LOG_STEP))


def mel_weights(
    count: int, low: float, high: float, rate: int, nfft: int, formula: str, normalize: bool
) -> np.ndarray:
    """Triangles over a spectrum's bins, as `(count, bins)`."""
    points = _mel_points(low, high, count + 2, formula)[:, None]
    left, peak, right = points[:-2], points[1:-1], points[2:]
    bins = np.arange(nfft // 2 + 1) * rate / nfft
    weights = np.minimum((bins - left) / (peak - left), (right - bins) / (right - peak))
    weights = weights.clip(0).round(12)  # a bin on a triangle's corner is outside it
    return np.asarray(weights * 2 / (right - left) if normalize else weights)


class MelFilterBank(FeatureOp):
    """Sum a spectrogram's bins under triangular filters that are evenly spaced in mels.

    The sample rate is the field's. An odd `nfft` gets its true frequencies, where DALI takes it for
    `nfft - 1`.

    Args:
        nfilter: The number of filters, and so of features in a frame.
        freq_low: Where the first filter begins, in Hz.
        freq_high: Where the last one ends, in Hz. `None` is half the sample rate.
        normalize: Whether the filters have equal areas, rather than equal heights.
        mel_formula: The mel scale: `"slaney"` or `"htk"`.
        on: The field or fields to change. By default every field that `Spectrogram` made.

    Example:
        pipeline = [T.Spectrogram(400, 160), T.MelFilterBank(80), T.ToDecibels()]
    """

    def __init__(
        self,
        nfilter: int = 128,
        *,
        freq_low: float = 0,
        freq_high: float | None = None,
        normalize: bool = True,
        mel_formula: str = "slaney",
        on: On = None,
    ) -> None:
        super().__init__(on=on)
        self.nfilter = integer("nfilter", nfilter, 1)
        self.freq_low = number("freq_low", freq_low)
        self.freq_high = None if freq_high is None else number("freq_high", freq_high)
        self.normalize = bool(normalize)
        self.mel_formula = choice("mel_formula", mel_formula, ("slaney", "htk"))

    def _weights(self, rate: int, nfft: int) -> np.ndarray:
        low, high = self.freq_low, self.freq_high or rate / 2
        if not 0 <= low < high <= rate / 2:
            raise UsageError(
                f"freq_low and freq_high must rise within 0 to {rate / 2:g} Hz, half the sample "
                f"rate, not from {low:g} to {high:g}"
            )
        weights = mel_weights(self.nfilter, low, high, rate, nfft, self.mel_formula, self.normalize)
        if empty := int((~weights.any(axis=1)).sum()):
            warnings.warn(
                f"{empty} of MelFilterBank's {self.nfilter} filters lie between two bins and "
                f"always give 0; lower nfilter, or raise nfft from {nfft}",
                stacklevel=2,
            )
        return weights

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        self._filters: dict[tuple[int | None, int | None], Filters] = {}
        return super()._declare(fields, names)

    def _output_kind(self, name: str, field: Array) -> Field:
        nfft = field.nfft if isinstance(field, Features) else None
        if nfft is None or field.shape != (None, nfft // 2 + 1):
            raise UsageError(f"{name!r} does not hold the bins that T.Spectrogram gives")
        rate = known_rate(name, field)
        self._filters[rate, nfft] = Filters(self._weights(rate, nfft))
        return Features("float32", (None, self.nfilter), sample_rate=rate)

    def _column(self, chunk: Chunk, name: str, parameters: None) -> Column:
        column, field = chunk.columns[name], chunk.fields[name]
        assert isinstance(field, Features)
        if isinstance(column, Spectra):
            return dataclasses.replace(column, filters=self._filters[field.sample_rate, field.nfft])
        return super()._column(chunk, name, parameters)

    def _on_host(self, sounds: Chain, field: Features, parameters: None) -> Column:
        return self._filters[field.sample_rate, field.nfft].applied(sounds)

    def _on_device(
        self, device: Device, sounds: Tensors, field: Features, parameters: None
    ) -> Tensors:
        return spectra.filtered(device, sounds, self._filters[field.sample_rate, field.nfft])
