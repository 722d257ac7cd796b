"""Kernels over sounds. A row of a `table` is a sound's start, length and width.

Inner loops run from 0 over a slice, which spares them numba's check for negative indices.
"""

import numpy as np

from .compile import inlined, kernel


@inlined
def _copy(source: np.ndarray, dest: np.ndarray, count: int) -> None:
    for i in range(count):
        dest[i] = source[i]


@inlined
def _fill(dest: np.ndarray, value: np.float32) -> None:
    for i in range(len(dest)):
        dest[i] = value


@kernel
def excerpt(
    data: np.ndarray, table: np.ndarray, firsts: np.ndarray, out: np.ndarray, places: np.ndarray
) -> None:
    """Copy from each sound's `first` on, mirroring at its ends as often as it takes."""
    for row in range(len(table)):
        start, length, width = table[row, 0], table[row, 1], table[row, 2]
        period, done = max(2 * length - 2, 1), 0
        while done < places[row, 1]:
            time = (firsts[row] + done) % period
            count = min(length - time, places[row, 1] - done) if time < length else 1
            source = data[start + min(time, period - time) * width :]
            _copy(source, out[places[row, 0] + done * width :], count * width)
            done += count


@kernel
def emphasise(
    data: np.ndarray, table: np.ndarray, factor: np.float32, before_first: int, out: np.ndarray
) -> None:
    """`before_first` is the time that stands in for -1; if negative, silence does."""
    for row in range(len(table)):
        start, length, width = table[row, 0], table[row, 1], table[row, 2]
        if not length:
            continue
        earlier, later, dest = data[start:], data[start + width :], out[start + width :]
        for i in range(width):
            out[start + i] = earlier[i]
            if before_first >= 0:
                out[start + i] -= factor * earlier[min(before_first, length - 1) * width + i]
        for i in range((length - 1) * width):
            dest[i] = later[i] - factor * earlier[i]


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
    """A `reference` of 0 stands for each sound's greatest power."""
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


@kernel
def splice(
    data: np.ndarray, table: np.ndarray, step: int, out: np.ndarray, places: np.ndarray
) -> None:
    for row in range(len(table)):
        start, length, width = table[row, 0], table[row, 1], table[row, 2]
        wide = places[row, 2]
        for frame in range(places[row, 1]):
            dest = out[places[row, 0] + frame * wide :]
            count = min((length - frame * step) * width, wide)
            _copy(data[start + frame * step * width :], dest, count)
            _fill(dest[count:wide], np.float32(0))


@inlined
def _pool(values: np.ndarray, count: int) -> None:
    """Replace each with the mean of all."""
    total = 0.0
    for i in range(count):
        total += values[i]
    for i in range(count):
        values[i] = total / count


@kernel
def standardise(
    data: np.ndarray,
    table: np.ndarray,
    per_feature: bool,
    ddof: int,
    epsilon: float,
    means: np.ndarray,
    scales: np.ndarray,
    out: np.ndarray,
) -> None:
    """In float64, where the mean of equal values is exact. `means` and `scales` are scratch."""
    for row in range(len(table)):
        start, length, width = table[row, 0], table[row, 1], table[row, 2]
        for i in range(width):
            means[i] = scales[i] = 0
        for time in range(length):
            frame = data[start + time * width :]
            for i in range(width):
                means[i] += frame[i]
        for i in range(width):
            means[i] /= length
        if not per_feature:
            _pool(means, width)
        for time in range(length):
            frame = data[start + time * width :]
            for i in range(width):
                scales[i] += (frame[i] - means[i]) * (frame[i] - means[i])
        if not per_feature:
            _pool(scales, width)
        freedom = length - ddof / (1 if per_feature else width)
        for i in range(width):
            variance = scales[i] / freedom + epsilon
            scales[i] = 1 / np.sqrt(variance) if freedom > 0 and variance > 0 else 0
        for time in range(length):
            frame, dest = data[start + time * width :], out[start + time * width :]
            for i in range(width):
                dest[i] = (frame[i] - means[i]) * scales[i]


@kernel
def mask(
    data: np.ndarray, table: np.ndarray, firsts: np.ndarray, sizes: np.ndarray, fill: np.float32
) -> None:
    """`firsts` and `sizes` are `(mask, axis, row)`."""
    for row in range(len(table)):
        start, length, width = table[row, 0], table[row, 1], table[row, 2]
        for number in range(len(firsts)):
            first = start + firsts[number, 0, row] * width
            _fill(data[first : first + sizes[number, 0, row] * width], fill)
            for time in range(length):
                first = start + time * width + firsts[number, 1, row]
                _fill(data[first : first + sizes[number, 1, row]], fill)
