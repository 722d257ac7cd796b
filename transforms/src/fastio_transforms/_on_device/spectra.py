"""Spectrograms and filter banks, in torch."""

from typing import Any

import numpy as np

from pyfastio._columns import starts_of
from pyfastio._device.columns import Tensors
from pyfastio._devices import Device
from pyfastio._spectra import Filters, Framing

from .blocks import BLOCK, locate
from .clips import blank
from .waveforms import mirrored


def _write_powers(torch: Any, frames: Any, framing: Framing, most: int, out: Any) -> None:
    # cuFFT makes and keeps a plan for each shape, so there are only three numbers of frames.
    count = next(size for size in (most // 64, most // 8, most) if size >= len(frames))
    padding = 0, framing.nfft - len(framing.window), 0, count - len(frames)
    spectra = torch.fft.rfft(torch.nn.functional.pad(frames, padding))
    squares = torch.view_as_real(spectra)[: len(frames)].square()
    torch.add(squares[..., 0], squares[..., 1], out=out)
    if framing.power == 1:
        out.sqrt_()


def spectrogram(device: Device, clips: Tensors, framing: Framing) -> Tensors:
    torch, sound, lengths = device.torch, clips.flat(), clips.shapes[:, 0]
    counts, bins = framing.frames(lengths), framing.nfft // 2 + 1
    result = blank(clips, np.stack([counts, np.full_like(counts, bins)], axis=1))
    out, most = result.flat().view(int(counts.sum()), bins), max(BLOCK // framing.nfft, 1)
    table = device.upload(np.stack([starts_of(lengths), lengths - 1])[..., None])
    window = device.upload(framing.window)
    within = torch.arange(-framing.lead, len(window) - framing.lead, device=device.device)
    for first in range(0, len(out), most):
        rows, numbers = locate(device, counts, range(len(out))[first : first + most])
        starts, lasts = table[:, rows]
        times = numbers[:, None] * framing.step + within
        frames = sound[mirrored(times, starts, lasts)]
        if not framing.reflect:
            frames.masked_fill_((times < 0) | (times > lasts), 0)
        _write_powers(torch, frames.mul_(window), framing, most, out[first : first + most])
    return result


def filtered(device: Device, spectra: Tensors, filters: Filters) -> Tensors:
    """Sums each filter's own bins, since a matrix product's precision is a global setting."""
    torch, shapes, (count, bins) = device.torch, spectra.shapes, filters.weights.shape
    shapes[:, 1] = count
    result, total = blank(spectra, shapes), int(shapes[:, 0].sum())
    values, out = spectra.flat().view(total, bins), result.flat().view(total, count)
    places, weights = map(device.upload, filters.bands)
    # There is no index for each element here, which leaves room for more of them.
    most = max(4 * BLOCK // max(places.numel(), bins), 1)
    for first in range(0, total, most):
        frames = torch.nn.functional.pad(values[first : first + most], (0, 1))
        torch.sum(frames[:, places].mul_(weights), dim=1, out=out[first : first + most])
    return result
