"""Spectrograms and filter banks, in torch."""

import numpy as np

from pyfastio._ops import Device, Filters, Framing, Tensors, starts_of

from .blocks import BLOCK, locate
from .fourier import Fourier
from .sounds import blank
from .waveforms import mirrored


def spectrogram(device: Device, sounds: Tensors, framing: Framing) -> Tensors:
    torch, samples, lengths = device.torch, sounds.flat(), sounds.shapes[:, 0]
    counts, bins = framing.frames(lengths), framing.nfft // 2 + 1
    result = blank(sounds, np.stack([counts, np.full_like(counts, bins)], axis=1))
    out, most = result.flat().view(int(counts.sum()), bins), max(BLOCK // framing.nfft, 1)
    table = device.upload(np.stack([starts_of(lengths), lengths - 1]))
    fourier = Fourier(device, framing.roots)
    weights, padding = fourier.weights(framing.window), framing.nfft - len(framing.window)
    within = torch.arange(-framing.lead, len(weights) - framing.lead, device=device.device)
    for first in range(0, len(out), most):
        rows, numbers = locate(device, counts, range(len(out))[first : first + most])
        starts, lasts = table[:, rows]
        times = within[:, None] + numbers * framing.step
        frames = samples[mirrored(times, starts, lasts)]
        if not framing.reflect:
            frames.masked_fill_((times < 0) | (times > lasts), 0)
        powers = fourier.powers(torch.nn.functional.pad(frames.mul_(weights), (0, 0, 0, padding)))
        out[first : first + most] = (powers.sqrt_() if framing.power == 1 else powers).T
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
