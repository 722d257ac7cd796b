"""Spectrograms that are yet to be computed, so that a filter bank can join the same kernel."""

import dataclasses
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from ..._data.chains import Chain, Link, Unfinished
from ..._native import ffi, lib, pointer, simd_level, struct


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

    def applied(self, spectra: Chain) -> Chain:
        shapes, (count, bins) = spectra.shapes, self.weights.shape
        assert (shapes[:, 1] == bins).all()
        shapes[:, 1] = count
        return _followed(spectra, lib.fastio_filter_kernel, self.struct(), shapes)


def _followed(before: Chain, kernel: Any, constants: Any, shapes: np.ndarray) -> Chain:
    buffer = ffi.buffer(constants)
    return before.then(Link(kernel, constants=buffer, shapes=shapes, dtype=before.dtype))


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

    def struct(self, filters: Filters | None) -> Any:
        arrays = pointer(self.window, "float"), pointer(self.roots, "float")
        sizes = len(self.window), self.step, self.lead, self.nfft
        after = filters.struct() if filters else ffi.NULL
        rest = self.reflect, self.power, after, simd_level()
        return struct("fastio_framing", *arrays, *sizes, *rest)


@dataclasses.dataclass(frozen=True)
class Spectra(Unfinished):
    sounds: Chain  # Of float32.
    framing: Framing
    filters: Filters | None = None

    @property
    def shapes(self) -> np.ndarray:
        lengths = self.sounds.shapes[:, 0]
        shapes = np.empty((len(lengths), 2), np.int64)
        shapes[:, 0] = self.framing.frames(lengths)
        shapes[:, 1] = len(self.filters.weights) if self.filters else self.framing.nfft // 2 + 1
        return shapes

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.sounds.dtype

    def chain(self) -> Chain:
        framing = self.framing.struct(self.filters)
        return _followed(self.sounds, lib.fastio_spectra_kernel, framing, self.shapes)
