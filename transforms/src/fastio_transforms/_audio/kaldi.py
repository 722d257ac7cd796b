"""Kaldi's filter banks. Arguments and defaults are those of torchaudio's `fbank`."""

from collections.abc import Mapping, Sequence

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import Chain, Chunk, Draws, Fbank, Features, Filters, choice, integer
from pyfastio.fields import Audio, Field

from .._shared.settings import On, number
from .base import check_mono, check_rate, extent, known_rate, not_negative, positive
from .waveforms import WaveOp

_WINDOWS = ("povey", "hanning", "hamming", "rectangular", "blackman")


def _window(name: str, length: int, blackman_coeff: float) -> np.ndarray:
    angles = 2 * np.pi * np.arange(length) / (length - 1)
    hanning = 0.5 - 0.5 * np.cos(angles)
    windows = {
        "povey": hanning**0.85,
        "hanning": hanning,
        "hamming": 0.54 - 0.46 * np.cos(angles),
        "rectangular": np.ones(length),
        "blackman": hanning + (0.5 - blackman_coeff) * (np.cos(2 * angles) - 1),
    }
    # Rounded, so that the last bits of a system's cosines do not matter.
    return np.asarray(windows[name].round(12))


def _triangles(count: int, low: float, high: float, rate: int, nfft: int) -> np.ndarray:
    """As `(count, bins)`. Unlike those of MelFilterBank, their sides are straight in mels."""
    first, last = np.log1p(np.array([low, high]) / 700)
    mels = np.log1p(np.arange(nfft // 2 + 1) * rate / nfft / 700)
    places = (mels - first) / (last - first) * (count + 1)
    # Rounded, so that a bin on a triangle's corner is outside it on every system.
    weights = (1 - abs(places - np.arange(1, count + 1)[:, None])).clip(0).round(12)
    weights[:, nfft // 2] = 0  # Kaldi leaves the last bin out.
    return np.asarray(weights)


class KaldiFbank(WaveOp):
    """Turn mono sound into Kaldi's log-mel filter banks, as float32 `(frames, num_mel_bins)`.

    The options are those of `torchaudio.compliance.kaldi.fbank`, but for VTLN, `channel` and
    `min_duration`. The result is that function's for `waveform * scale`.

    Args:
        num_mel_bins: The number of filters. One that lies between two bins always gives its
            lowest value, as in torchaudio.
        scale: What the samples are multiplied by first. Kaldi reads 16-bit levels, which are 32768
            times those from -1 to 1. Pass 1 for a model whose recipe does not scale them.
        sample_frequency: The rate in Hz that the field must have. `None` takes the field's.
        frame_length: The length of a frame, in milliseconds.
        frame_shift: The milliseconds from one frame to the next.
        snip_edges: Whether only whole frames count, so that a shorter sound has none. Otherwise
            the sound is mirrored at its ends, and has a frame for each shift, to the nearest.
        dither: The standard deviation of noise that is added to each frame, after `scale`. It
            follows from the loader's seed, as every draw does. Kaldi's own default is 1.
        remove_dc_offset: Whether each frame's mean is subtracted.
        preemphasis_coefficient: The share of the sample before it that each one loses, from 0 to 1.
        window_type: `"povey"`, `"hanning"`, `"hamming"`, `"rectangular"` or `"blackman"`.
        blackman_coeff: The constant term of the Blackman window.
        round_to_power_of_two: Whether frames are padded to such a size for the Fourier transform.
            Otherwise they must have an even number of samples.
        low_freq: Where the first filter begins, in Hz.
        high_freq: Where the last one ends, in Hz. From 0 down, it counts from half the sample rate.
        use_power: Whether the filters sum powers, rather than magnitudes.
        use_log_fbank: Whether to give the natural logarithms of the sums.
        use_energy: Whether each frame has one feature more, the logarithm of its energy.
        raw_energy: Whether that is measured before pre-emphasis and the window.
        energy_floor: The least energy.
        htk_compat: Whether the energy is the last feature, rather than the first.
        subtract_mean: Whether each feature loses its mean over the sound.
        on: The field or fields to change. By default every `Audio` field.

    Example:
        pipeline = [T.KaldiFbank(80, dither=1.0), T.NormalizeFeatures(), T.SpecAugment()]
    """

    def __init__(
        self,
        num_mel_bins: int = 23,
        *,
        scale: float = 32768,
        sample_frequency: float | None = None,
        frame_length: float = 25.0,
        frame_shift: float = 10.0,
        snip_edges: bool = True,
        dither: float = 0.0,
        remove_dc_offset: bool = True,
        preemphasis_coefficient: float = 0.97,
        window_type: str = "povey",
        blackman_coeff: float = 0.42,
        round_to_power_of_two: bool = True,
        low_freq: float = 20.0,
        high_freq: float = 0.0,
        use_power: bool = True,
        use_log_fbank: bool = True,
        use_energy: bool = False,
        raw_energy: bool = True,
        energy_floor: float = 1.0,
        htk_compat: bool = False,
        subtract_mean: bool = False,
        on: On = None,
    ) -> None:
        super().__init__(on=on)
        self.num_mel_bins = extent("num_mel_bins", num_mel_bins, 1)
        self.scale = positive("scale", scale)
        self.sample_frequency = None if sample_frequency is None else _rate(sample_frequency)
        self.frame_length = positive("frame_length", frame_length)
        self.frame_shift = positive("frame_shift", frame_shift)
        self.snip_edges = bool(snip_edges)
        self.dither = not_negative("dither", dither)
        self.remove_dc_offset = bool(remove_dc_offset)
        self.preemphasis_coefficient = number("preemphasis_coefficient", preemphasis_coefficient)
        if not 0 <= self.preemphasis_coefficient <= 1:
            raise UsageError(
                f"preemphasis_coefficient must be from 0 to 1, not {preemphasis_coefficient!r}"
            )
        self.window_type = choice("window_type", window_type, _WINDOWS)
        self.blackman_coeff = number("blackman_coeff", blackman_coeff)
        self.round_to_power_of_two = bool(round_to_power_of_two)
        self.low_freq = not_negative("low_freq", low_freq)
        self.high_freq = number("high_freq", high_freq)
        self.use_power, self.use_log_fbank = bool(use_power), bool(use_log_fbank)
        self.use_energy, self.raw_energy = bool(use_energy), bool(raw_energy)
        self.energy_floor = not_negative("energy_floor", energy_floor)
        self.htk_compat, self.subtract_mean = bool(htk_compat), bool(subtract_mean)

    def _sizes(self, rate: int) -> tuple[int, int, int]:
        """The samples in a frame, in a shift and in the Fourier transform."""
        length, step = (
            extent(f"the number of samples in {name}", int(rate * milliseconds * 0.001), least)
            for name, milliseconds, least in (
                (f"frame_length={self.frame_length:g} ms", self.frame_length, 2),
                (f"frame_shift={self.frame_shift:g} ms", self.frame_shift, 1),
            )
        )
        nfft = 1 << (length - 1).bit_length() if self.round_to_power_of_two else length
        if nfft % 2:
            raise UsageError(
                f"a frame has {length} samples at {rate} Hz, and Kaldi takes no odd number; change "
                "frame_length, or leave round_to_power_of_two on"
            )
        return length, step, nfft

    def _filters(self, rate: int, nfft: int) -> Filters:
        low, high = self.low_freq, self.high_freq + (rate / 2 if self.high_freq <= 0 else 0)
        if not 0 <= low < high <= rate / 2:
            raise UsageError(
                f"low_freq and high_freq must rise within 0 to {rate / 2:g} Hz, half the sample "
                f"rate, not from {low:g} to {high:g}"
            )
        return Filters(_triangles(self.num_mel_bins, low, high, rate, nfft))

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        self._by_rate: dict[int | None, Fbank] = {}
        return super()._declare(fields, names)

    def _output_kind(self, name: str, field: Audio) -> Field:
        check_mono(name, field)
        if self.sample_frequency is not None:
            check_rate(name, field, self.sample_frequency)
        length, step, nfft = self._sizes(rate := known_rate(name, field))
        self._by_rate[rate] = fbank = Fbank(
            window=_window(self.window_type, length, self.blackman_coeff),
            step=step,
            nfft=nfft,
            filters=self._filters(rate, nfft),
            snip_edges=self.snip_edges,
            scale=self.scale,
            dither=self.dither,
            remove_dc_offset=self.remove_dc_offset,
            preemphasis=self.preemphasis_coefficient,
            use_energy=self.use_energy,
            energy_last=self.htk_compat,
            raw_energy=self.raw_energy,
            energy_floor=self.energy_floor,
            use_power=self.use_power,
            use_log=self.use_log_fbank,
            subtract_mean=self.subtract_mean,
        )
        return Features("float32", (None, fbank.width), sample_rate=rate)

    def _plan(self, chunk: Chunk, names: Sequence[str], draws: Draws) -> np.ndarray:
        return draws.keys

    def _on_host(self, sounds: Chain, field: Audio, parameters: np.ndarray) -> Chain:
        return self._by_rate[field.sample_rate].applied(sounds, parameters)


def _rate(value: float) -> int:
    """torchaudio's users write a rate as a float."""
    whole = number("sample_frequency", value).is_integer()
    return integer("sample_frequency", int(value) if whole else value, 1)
