"""Operations from sound to sound. Their arguments and defaults are DALI's."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import (
    Chunk,
    Device,
    Draws,
    Tensors,
    choice,
    integer,
    map_rows,
    resample,
    stretch,
)
from pyfastio.fields import Audio, Field

from .._on_device import waveforms
from .._shared.settings import On, between, interval, number, numbers
from .base import PortableSoundOp, SoundOp, Sounds, extent, known_rate

_BORDERS = ("zero", "clamp", "reflect")


class WaveOp(SoundOp):
    _kinds = (Audio,)


class Resample(WaveOp):
    """Convert sound to another sample rate, with soxr's high-quality filter.

    The result has `ceil(length * new / old)` samples. Unlike DALI's `audio_resample`, it filters
    out what the new rate cannot hold.

    Args:
        sample_rate: The new rate, in Hz. The field must know its own.
        on: The field or fields to change. By default every `Audio` field.

    Example:
        pipeline = [T.Resample(16_000), T.Spectrogram(400, 160)]
    """

    def __init__(self, sample_rate: int, *, on: On = None) -> None:
        super().__init__(on=on)
        self.sample_rate = integer("sample_rate", sample_rate, 1)

    def _output_kind(self, name: str, field: Audio) -> Field:
        known_rate(name, field)
        return dataclasses.replace(field, sample_rate=self.sample_rate)

    def _on_host(self, sounds: Sounds, field: Audio, parameters: None) -> Sounds:
        assert (rate := field.sample_rate) is not None
        if rate == self.sample_rate:
            return sounds
        results = map_rows(lambda sound: resample(sound, rate, self.sample_rate), sounds.column)
        out = sounds.blank(np.array([len(result) for result in results]))
        np.concatenate([result.reshape(-1) for result in results], out=out.data)
        return out


class SpeedPerturb(WaveOp):
    """Play each sound at a random speed, which changes its length and its pitch.

    It is DALI's `audio_resample(scale=1 / speed)`. As there, nothing is filtered out.

    Args:
        speed: How many times as fast, from 0.01 to 100: a number, or `(low, high)` to draw from.
        quality: From 0 to 100. A higher one uses a longer filter, which takes more time.
        on: The field or fields to change. By default every `Audio` field.

    Example:
        pipeline = [T.RandomChoice([T.SpeedPerturb(speed) for speed in (0.9, 1.0, 1.1)])]
    """

    def __init__(
        self, speed: float | Sequence[float] = (0.85, 1.15), *, quality: float = 50, on: On = None
    ) -> None:
        super().__init__(on=on)
        ends = numbers("speed", speed)
        self.speed = interval("speed", ends * 2 if len(ends) == 1 else ends)
        if not 0.01 <= self.speed[0] <= self.speed[1] <= 100:
            raise UsageError(f"speed must be from 0.01 to 100, where 1 changes nothing: {speed!r}")
        self.quality = number("quality", quality)
        if not 0 <= self.quality <= 100:
            raise UsageError(f"quality must be from 0 to 100, not {quality!r}")

    def _plan(self, chunk: Chunk, names: Sequence[str], draws: Draws) -> np.ndarray:
        """By how much each sound grows, rounded as DALI rounds it."""
        scales: np.ndarray = 1 / between(draws.uniform(0), self.speed)
        return scales.astype(np.float32).astype(np.float64)

    def _on_host(self, sounds: Sounds, field: Audio, parameters: np.ndarray) -> Sounds:
        out = sounds.blank(np.ceil(sounds.lengths * parameters))
        settings = field.channels, parameters, self.quality
        stretch(sounds.data, sounds.lengths, *settings, out.data, out.lengths)
        return out


def _excerpts(sounds: Sounds, firsts: np.ndarray, lengths: np.ndarray) -> Sounds:
    from .._kernels.speech import excerpt

    out = sounds.blank(lengths)
    excerpt(sounds.data, sounds.table, firsts, out.data, out.table)
    return out


class TrimSilence(WaveOp):
    """Cut off both ends of a sound, for as long as a moving window's power is below a cutoff.

    Each field is trimmed by itself. A silent sound stays whole, or with `reference_power` becomes
    empty.

    Args:
        cutoff_db: The cutoff, in decibels relative to the reference.
        window_length: The number of samples over which power is averaged.
        reference_power: The power that is 0 dB. `None` is that of the sound's loudest window.
        on: The field or fields to change. By default every `Audio` field.

    Example:
        pipeline = [T.TrimSilence(-80), T.Spectrogram(320, 160)]
    """

    def __init__(
        self,
        cutoff_db: float = -60,
        *,
        window_length: int = 2048,
        reference_power: float | None = None,
        on: On = None,
    ) -> None:
        super().__init__(on=on)
        self.cutoff_db = number("cutoff_db", cutoff_db)
        self.window_length = extent("window_length", window_length, 1)
        self.reference_power = None
        if reference_power is not None:
            self.reference_power = number("reference_power", reference_power)
            if self.reference_power <= 0:
                raise UsageError(f"reference_power must be positive, not {reference_power!r}")
        elif self.cutoff_db > 0:
            raise UsageError(
                f"cutoff_db={cutoff_db} would leave nothing; did you mean -{cutoff_db}?"
            )

    def _on_host(self, sounds: Sounds, field: Audio, parameters: None) -> Sounds:
        from .._kernels.speech import find_sound

        firsts, lengths = np.zeros((2, len(sounds.shapes)), np.int64)
        levels = 10.0 ** (self.cutoff_db / 10), self.reference_power or 0.0
        find_sound(sounds.data, sounds.table, self.window_length, *levels, firsts, lengths)
        return _excerpts(sounds, firsts, lengths)


class ReflectPad(WaveOp, PortableSoundOp):
    """Add mirrored samples at each end of a sound, as `np.pad(x, padding, "reflect")` does.

    Args:
        padding: The number of samples to add at each end. An empty sound stays empty.
        on: The field or fields to change. By default every `Audio` field.

    Example:
        pipeline = [T.ReflectPad(160), T.Spectrogram(320, 160, center_windows=False)]
    """

    def __init__(self, padding: int, *, on: On = None) -> None:
        super().__init__(on=on)
        self.padding = extent("padding", padding, 0)

    def _on_host(self, sounds: Sounds, field: Audio, parameters: None) -> Sounds:
        if not self.padding:
            return sounds
        lengths = np.where(sounds.lengths > 0, sounds.lengths + 2 * self.padding, 0)
        return _excerpts(sounds, np.full(len(lengths), -self.padding, np.int64), lengths)

    def _on_device(
        self, device: Device, sounds: Tensors, field: Audio, parameters: None
    ) -> Tensors:
        return waveforms.reflect_pad(device, sounds, self.padding) if self.padding else sounds


class Preemphasis(WaveOp, PortableSoundOp):
    """Compute `x[t] - preemph_coeff * x[t - 1]`, which strengthens high frequencies.

    Args:
        preemph_coeff: The share of the previous sample to subtract.
        border: What stands for the sample before the first: `x[0]` with `"clamp"`, 0 with `"zero"`,
            or `x[1]` with `"reflect"`.
        on: The field or fields to change. By default every `Audio` field.

    Example:
        pipeline = [T.Preemphasis(0.97), T.Spectrogram(320, 160)]
    """

    def __init__(
        self, preemph_coeff: float = 0.97, *, border: str = "clamp", on: On = None
    ) -> None:
        super().__init__(on=on)
        self.preemph_coeff = number("preemph_coeff", preemph_coeff)
        self.border = choice("border", border, _BORDERS)

    def _on_host(self, sounds: Sounds, field: Audio, parameters: None) -> Sounds:
        from .._kernels.speech import emphasise

        out, before_first = sounds.blank(), _BORDERS.index(self.border) - 1
        emphasise(sounds.data, sounds.table, np.float32(self.preemph_coeff), before_first, out.data)
        return out

    def _on_device(
        self, device: Device, sounds: Tensors, field: Audio, parameters: None
    ) -> Tensors:
        before_first = _BORDERS.index(self.border) - 1
        return waveforms.emphasise(device, sounds, self.preemph_coeff, before_first)
