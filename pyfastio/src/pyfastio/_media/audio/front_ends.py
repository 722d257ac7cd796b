"""Whisper's and Kaldi's features, each as one link of a chain."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..._data.chains import Chain, Link
from ..._native import ffi, lib, pointer, simd_level, struct
from .spectra import Filters, Framing


def whisper_features(sounds: Chain, framing: Framing, filters: Filters, frames: int) -> Chain:
    """`(filters, frames)` for each sound of float32, which is cut or padded to fit."""
    shapes = np.tile(np.array([len(filters.weights), frames], np.int64), (len(sounds.shapes), 1))
    constants = ffi.buffer(framing.struct(filters))
    return sounds.then(
        Link(lib.fastio_whisper_kernel, constants=constants, shapes=shapes, dtype=sounds.dtype)
    )


@cache
def _double_roots(nfft: int) -> np.ndarray:
    # Rounded, so that the last bits of a system's sines do not matter.
    return np.exp(-2j * np.pi * np.arange(nfft) / nfft).round(12)


class Fbank(NamedTuple):
    """Kaldi's options, as `fastio_fbank` has them."""

    window: np.ndarray  # float64
    step: int
    nfft: int
    filters: Filters
    snip_edges: bool
    use_energy: bool
    energy_last: bool
    scale: float
    dither: float
    preemphasis: float
    energy_floor: float
    remove_dc_offset: bool
    raw_energy: bool
    use_power: bool
    use_log: bool
    subtract_mean: bool

    @property
    def width(self) -> int:
        return len(self.filters.weights) + self.use_energy

    def _frames(self, lengths: np.ndarray) -> np.ndarray:
        if self.snip_edges:
            return np.asarray(((lengths - len(self.window)) // self.step + 1).clip(0))
        return (lengths + self.step // 2) // self.step

    def _struct(self) -> Any:
        # Kaldi centres a frame on the middle of its step, not on the start.
        lead = 0 if self.snip_edges else len(self.window) // 2 - self.step // 2
        place = lib.FASTIO_ENERGY_LAST if self.energy_last else lib.FASTIO_ENERGY_FIRST
        return struct(
            "fastio_fbank",
            *(pointer(self.window, "double"), pointer(_double_roots(self.nfft), "double")),
            *(len(self.window), self.step, lead, self.nfft, self.filters.struct(), simd_level()),
            place if self.use_energy else lib.FASTIO_ENERGY_NONE,
            *(self.scale, self.dither, self.preemphasis, self.energy_floor),
            *(self.remove_dc_offset, self.raw_energy, self.use_power, self.use_log),
            self.subtract_mean,
        )

    def applied(self, sounds: Chain, keys: np.ndarray) -> Chain:
        """`(frames, width)` for each sound of float32. `keys` seed the rows' dither."""
        shapes = np.full((len(keys), 2), self.width, np.int64)
        shapes[:, 0] = self._frames(sounds.shapes[:, 0])
        settings, constants = np.ascontiguousarray(keys, np.uint64), ffi.buffer(self._struct())
        return sounds.then(Link(lib.fastio_fbank_kernel, settings, constants, shapes, sounds.dtype))
