"""Operations from sound to sound. Their arguments and defaults are DALI's."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import (
    Chain,
    Chunk,
    Column,
    Device,
    Draws,
    Tensors,
    choice,
    flat,
    from_flat,
    integer,
    map_rows,
    resample,
    resolve,
    starts_of,
    stretch,
)
from pyfastio.fields import Audio, Field

from .._on_device import waveforms
from .._shared.linking import by_row, linked
from .._shared.settings import On, between, interval, number, numbers
from .base import PortableSoundOp, SoundOp, extent, known_rate, resized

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

    _looks = True

    def __init__(self, sample_rate: int, *, on: On = None) -> None:
        super().__init__(on=on)
        self.sample_rate = integer("sample_rate", sample_rate, 1)

    def _output_kind(self, name: str, field: Audio) -> Field:
        known_rate(name, field)
        return dataclasses.replace(field, sample_rate=self.sample_rate)

    def _on_host(self, sounds: Chain, field: Audio, parameters: None) -> Column:
        assert (rate := field.sample_rate) is not None
        if rate == self.sample_rate:
            return sounds
        results = map_rows(lambda sound: resample(sound, rate, self.sample_rate), resolve(sounds))
        data = np.concatenate([result.reshape(-1) for result in results], dtype=sounds.dtype)
        return from_flat(data, resized(sounds, [len(result) for result in results]))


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

    def _on_host(self, sounds: Chain, field: Audio, parameters: np.ndarray) -> Chain:
        return stretch(sounds, parameters, self.quality)


def _excerpts(sounds: Chain, firsts: np.ndarray, lengths: np.ndarray) -> Chain:
    from .._kernels.speech import excerpt

    return linked(sounds, excerpt, firsts, shapes=resized(sounds, lengths))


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

    _looks = True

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

    def _on_host(self, sounds: Chain, field: Audio, parameters: None) -> Chain:
        from .._kernels.speech import find_sound

        column, shapes = resolve(sounds), sounds.shapes
        widths = shapes[:, 1:].prod(axis=1)
        table = by_row(np.int64, starts_of(shapes[:, 0] * widths), shapes[:, 0], widths)
        firsts, lengths = np.zeros((2, len(shapes)), np.int64)
        levels = 10.0 ** (self.cutoff_db / 10), self.reference_power or 0.0
        find_sound(flat(column), table, self.window_length, *levels, firsts, lengths)
        return _excerpts(Chain.over(column), firsts, lengths)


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

    def _on_host(self, sounds: Chain, field: Audio, parameters: None) -> Chain:
        if not self.padding:
            return sounds
        lengths = sounds.shapes[:, 0]
        lengths = np.where(lengths > 0, lengths + 2 * self.padding, 0)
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

    def _on_host(self, sounds: Chain, field: Audio, parameters: None) -> Chain:
        from .._kernels.speech import emphasise

        constants = np.array([self.preemph_coeff, _BORDERS.index(self.border) - 1], np.float32)
        return linked(sounds, emphasise, constants=constants, shapes=sounds.shapes)

    def _on_device(
        self, device: Device, sounds: Tensors, field: Audio, parameters: None
    ) -> Tensors:
        before_first = _BORDERS.index(self.border) - 1
        return waveforms.emphasise(device, sounds, self.preemph_coeff, before_first)
