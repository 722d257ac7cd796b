"""Spectrograms that are yet to be computed, so that a filter bank can join the same call."""

import dataclasses
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from ..._data.columns import Deferred
from ..._native import call, ffi, lib, pointer, struct


class Filters:
    """Weighted sums of a spectrum's bins, from `(filters, bins)` weights."""

    def __init__(self, weights: np.ndarray) -> None:
        self.weights = np.ascontiguousarray(weights, np.float32)
        used = self.weights != 0
        self._firsts = used.argmax(axis=1).astype(np.int64)
        self._ends = (used * np.arange(1, used.shape[1] + 1, dtype=np.int64)).max(axis=1)

    @cached_property
    def bands(self) -> tuple[np.ndarray, np.ndarray]:
        """The bins that are used, and their weights, with a column for each filter.

        Narrow filters are made up to the widest with a bin past the last, whose weight is 0.
        """
        count, bins = self.weights.shape
        places = self._firsts + np.arange(max((self._ends - self._firsts).max(), 1))[:, None]
        places[places >= self._ends] = bins
        return places, np.pad(self.weights, [(0, 0), (0, 1)])[np.arange(count), places]

    def struct(self) -> Any:
        bounds = pointer(self._firsts, "int64_t"), pointer(self._ends, "int64_t")
        weights = pointer(self.weights, "float")
        return struct("fastio_filters", weights, *bounds, *self.weights.shape)

    def write(self, spectra: np.ndarray, out: np.ndarray) -> None:
        count, bins = self.weights.shape
        assert spectra.size * count == out.size * bins
        source, dest = pointer(spectra, "float"), pointer(out, "float")
        lib.fastio_filter_frames(self.struct(), source, spectra.size // bins, dest)


@cache
def _roots(nfft: int) -> np.ndarray:
    # Rounded, so that a zero is one on every system.
    return np.exp(-2j * np.pi * np.arange(nfft) / nfft).round(12).astype(np.complex64)


class Framing(NamedTuple):
    window: np.ndarray  # float32
    step: int
    nfft: int
    centred: bool
    reflect: bool
    power: int

    @property
    def lead(self) -> int:
        """How long before a sound its first frame starts."""
        return len(self.window) // 2 * self.centred

    @property
    def roots(self) -> np.ndarray:
        return _roots(self.nfft)

    def frames(self, lengths: np.ndarray) -> np.ndarray:
        spare = lengths if self.centred else lengths - len(self.window)
        return np.where((lengths > 0) & (spare >= 0), spare // self.step + 1, 0)

    def struct(self) -> Any:
        arrays = pointer(self.window, "float"), pointer(self.roots, "float")
        sizes = len(self.window), self.step, self.lead, self.nfft
        return struct("fastio_framing", *arrays, *sizes, self.reflect, self.power)


@dataclasses.dataclass(frozen=True)
class Spectra(Deferred):
    sound: np.ndarray  # float32 sounds, back to back
    lengths: np.ndarray
    framing: Framing
    filters: Filters | None = None

    stage = "transform"

    @property
    def shapes(self) -> np.ndarray:
        width = len(self.filters.weights) if self.filters else self.framing.nfft // 2 + 1
        shapes = np.full((len(self.lengths), 2), width, np.int64)
        shapes[:, 0] = self.framing.frames(self.lengths)
        return shapes

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.float32)

    def write(self, out: np.ndarray) -> None:
        call(
            lib.fastio_spectra,
            self.framing.struct(),
            self.filters.struct() if self.filters else ffi.NULL,
            pointer(self.sound, "float"),
            pointer(self.lengths, "int64_t"),
            pointer(self.framing.frames(self.lengths), "int64_t"),
            len(self.lengths),
            pointer(out, "float"),
        )
