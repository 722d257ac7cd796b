"""Kernels over sounds and their features.

Inner loops run from 0 over a slice, which spares them numba's check for negative indices.
"""

from typing import Any

import numpy as np

from .compile import inlined, kernel
from .links import Sheet, chained

_INFINITE_BITS = 0x7F800000
_LARGEST = np.finfo(np.float32).max


@inlined
def _copy(source: np.ndarray, dest: np.ndarray, count: int) -> None:
    for i in range(count):
        dest[i] = source[i]


@inlined
def _fill(dest: np.ndarray, value: np.float32) -> None:
    for i in range(len(dest)):
        dest[i] = value


@chained
def excerpt(sound: Any, out: Any, sheet: Sheet, first: Any, constants: Any) -> None:
    """Copy from the time `first` on, mirroring at the sound's ends as often as it takes."""
    length, width = sheet.height, sheet.width
    period, done = max(2 * length - 2, 1), 0
    while done < sheet.out_height:
        time = (first[0] + done) % period
        count = min(length - time, sheet.out_height - done) if time < length else 1
        _copy(sound[min(time, period - time) * width :], out[done * width :], count * width)
        done += count


@chained
def emphasise(sound: Any, out: Any, sheet: Sheet, settings: Any, constants: Any) -> None:
    """The constants are the factor, and the time that stands in for -1, or -1 for silence."""
    length, width = sheet.height, sheet.width
    factor, before_first = constants[0], int(constants[1])
    for i in range(width):
        out[i] = sound[i]
        if before_first >= 0:
            out[i] -= factor * sound[min(before_first, length - 1) * width + i]
    later, dest = sound[width:], out[width:]
    for i in range((length - 1) * width):
        dest[i] = later[i] - factor * sound[i]


@inlined
def _energy(sound: np.ndarray, time: int, width: int) -> float:
    if width == 1:
        return float(np.float64(sound[np.uint64(time)]) ** 2)
    total = 0.0
    for i in range(time * width, (time + 1) * width):
        total += np.float64(sound[i]) ** 2
    return total


@kernel
def find_sound(
    data: np.ndarray,
    table: np.ndarray,
    window: int,
    ratio: float,
    reference: float,
    firsts: np.ndarray,
    lengths: np.ndarray,
) -> None:
    """A row of `table` is a sound's start, length and width.

    A `reference` of 0 stands for each sound's greatest power.
    """
    for row in range(len(table)):
        length, width = table[row, 1], table[row, 2]
        sound, span = data[table[row, 0] :], min(window, length)
        # Energies of windows, never divided into powers.
        peak, first, last = reference * span * width, -1, -1
        for searching in range(int(reference > 0), 2):
            energy, threshold = 0.0, peak * ratio
            for time in range(length):
                leaving = _energy(sound, time - span, width) if time >= span else 0.0
                energy += _energy(sound, time, width) - leaving
                if not searching:
                    peak = max(peak, energy)
                elif energy >= threshold:
                    first, last = time if first < 0 else first, time
        firsts[row] = max(first - span + 1, 0)
        lengths[row] = last + 1 - firsts[row]


@chained
def splice(frames: Any, out: Any, sheet: Sheet, settings: Any, step: Any) -> None:
    length, width, count, wide, _ = sheet
    for frame in range(count):
        dest, first = out[frame * wide :], frame * step[0]
        present = min((length - first) * width, wide)
        _copy(frames[first * width :], dest, present)
        _fill(dest[present:wide], np.float32(0))


@chained
def lift(source: Any, values: Any, sheet: Sheet, settings: Any, epsilon: Any) -> None:
    """In place, add `epsilon` and make negative values 0, before a logarithm."""
    amount, zero = epsilon[0], np.float32(0)
    for i in range(len(values)):
        value = values[i] + amount
        values[i] = zero if value < zero else value


@inlined
def _peak(values: np.ndarray) -> Any:
    """The largest value, but finite: 0 for minus infinity, or if there is a NaN."""
    # A maximum of floats is not vectorised. So the bits are turned to sort as the floats do.
    bits, highest, widest = values.view(np.int32), np.int32(-(2**31)), np.int32(0)
    for i in range(len(bits)):
        highest = max(highest, np.int32(bits[i] ^ (bits[i] >> 31) & 0x7FFFFFFF))
        widest = max(widest, np.int32(bits[i] & 0x7FFFFFFF))
    peak = np.int32(highest ^ (highest >> 31) & 0x7FFFFFFF).view(np.float32)
    if widest > _INFINITE_BITS or peak == -np.inf:
        return np.float32(0)
    return min(peak, _LARGEST)


@chained
def to_decibels(source: Any, logs: Any, sheet: Sheet, settings: Any, constants: Any) -> None:
    """In place, from natural logarithms.

    The constants are the reference's logarithm, or NaN for the peak, then a factor and a cutoff.
    """
    reference, factor, cutoff = constants
    if np.isnan(reference):
        reference = _peak(logs)
    for i in range(len(logs)):
        value = (logs[i] - reference) * factor
        logs[i] = cutoff if value < cutoff else value


@inlined
def _pool(values: np.ndarray, count: int) -> None:
    """Replace each with the mean of all."""
    total = 0.0
    for i in range(count):
        total += values[i]
    for i in range(count):
        values[i] = total / count


@chained
def standardise(source: Any, data: Any, sheet: Sheet, settings: Any, constants: Any) -> None:
    """In place, and in float64, where the mean of equal values is exact."""
    length, width = sheet.height, sheet.width
    per_feature, ddof, epsilon = constants
    means, scales = np.empty(width), np.empty(width)
    for i in range(width):
        means[i] = scales[i] = 0
    for time in range(length):
        frame = data[time * width :]
        for i in range(width):
            means[i] += frame[i]
    for i in range(width):
        means[i] /= length
    if not per_feature:
        _pool(means, width)
    for time in range(length):
        frame = data[time * width :]
        for i in range(width):
            scales[i] += (frame[i] - means[i]) * (frame[i] - means[i])
    if not per_feature:
        _pool(scales, width)
    freedom = length - ddof / (1 if per_feature else width)
    for i in range(width):
        variance = scales[i] / freedom + epsilon
        scales[i] = 1 / np.sqrt(variance) if freedom > 0 and variance > 0 else 0
    for time in range(length):
        frame = data[time * width :]
        for i in range(width):
            frame[i] = (frame[i] - means[i]) * scales[i]


@chained
def mask(source: Any, data: Any, sheet: Sheet, masks: Any, fill: Any) -> None:
    """In place. Each of `masks` is a first frame and a first feature, then how many of each."""
    length, width = sheet.height, sheet.width
    for number in range(0, len(masks), 4):
        time, feature, frames, features = masks[number : number + 4]
        _fill(data[time * width : (time + frames) * width], fill[0])
        for start in range(feature, feature + length * width, width):
            _fill(data[start : start + features], fill[0])


@inlined
def _frames_before_padding(data: np.ndarray, bands: int, frames: int) -> int:
    """The padding is a run of two or more equal frames at the end, or else there is none."""
    found = 0
    for band in range(bands):
        row, end = data[band * frames : (band + 1) * frames], frames - 1
        last = row[end]
        while end > found and row[np.uint64(end - 1)] == last:
            end -= 1
        found = end
    return frames if found == frames - 1 else found


@inlined
def _drawn_span(draws: np.ndarray, widest: float, extent: int) -> tuple[int, int]:
    size = int(draws[0] * (min(int(widest), extent) + 1))
    first = int(draws[1] * (extent - size + 1))
    return first, first + size


@chained
def mask_padded(source: Any, data: Any, sheet: Sheet, draws: Any, constants: Any) -> None:
    """`mask` for `(features, frames)` that end in padding, which stays as it is.

    The sound's length is read from the values, since no column keeps it. So the masks are made
    here, from draws as `(mask, axis, size or place)`.
    """
    bands, frames = sheet.height, sheet.width
    time_masks, freq_masks, time_width, freq_width, time_fraction, fill = constants
    length, value = _frames_before_padding(data, bands, frames), np.float32(fill)
    for number in range(int(time_masks)):
        start, stop = _drawn_span(
            draws[4 * number :], min(time_width, length * time_fraction), length
        )
        for band in range(bands):
            _fill(data[band * frames + start : band * frames + stop], value)
    for number in range(int(freq_masks)):
        start, stop = _drawn_span(draws[4 * number + 2 :], freq_width, bands)
        for band in range(start, stop):
            _fill(data[band * frames : band * frames + length], value)
