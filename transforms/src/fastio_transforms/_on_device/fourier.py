"""libfastio's Fourier transform (sound/fft.c and spectra.c) in torch, rounding as it does.

Where a sound has no energy, as above 4 kHz in upsampled telephone speech, a float32 spectrum is all
rounding error, which a logarithm then magnifies. So the features agree with the host's only if
every sum and product is the host's, and those of `torch.fft` are not.

Complex values are real tensors whose first axis has the two parts, and whose last has the frames.
"""

from typing import Any, NamedTuple

import numpy as np

from pyfastio._ops import Device


class _Roots:
    """Roots of unity to multiply by, the same for every frame."""

    def __init__(self, device: Device, roots: np.ndarray) -> None:
        parts = device.upload(np.stack([roots.real, -roots.imag, roots.imag])[..., None])
        self._cosines, self._sines = parts[0], parts[1:]

    def times(self, values: Any, at: Any = slice(None)) -> Any:
        return (values * self._cosines[at]).add_(values.flip(0) * self._sines[:, at])


class _Pass(NamedTuple):
    """Splits each of the interleaved transforms into `radix` of length `part`."""

    radix: int
    part: int
    terms: _Roots | None  # of a transform of length `radix`; one of length 4 needs none
    turns: _Roots  # by place in a part, and output of that transform


def _radix_of(length: int) -> int:
    return 4 if length % 4 == 0 else next(n for n in range(2, length + 1) if length % n == 0)


class Fourier:
    """The powers of real frames' spectra. Root `i` is exp(-2 pi j i / nfft)."""

    def __init__(self, device: Device, roots: np.ndarray) -> None:
        self._device, self._torch = device, device.torch
        # An even number of real samples is transformed as half as many complex ones.
        self._paired = len(roots) % 2 == 0
        self._untangling = _Roots(device, roots[: len(roots) // 4 + 1])
        self._passes = []
        roots = roots[::2] if self._paired else roots
        while len(roots) > 1:
            radix = _radix_of(len(roots))
            part = len(roots) // radix
            terms = None if radix == 4 else _Roots(device, roots[::part, None])
            turns = _Roots(device, roots[np.outer(np.arange(part), np.arange(radix)), None])
            self._passes.append(_Pass(radix, part, terms, turns))
            roots = roots[::radix]

    def weights(self, window: np.ndarray) -> Any:
        """What to multiply frames by. It is halved where untangling will double the spectrum."""
        return self._device.upload((window / 2 if self._paired else window)[:, None])

    def powers(self, samples: Any) -> Any:
        """From `(nfft, frames)` to `(bins, frames)`."""
        size, frames = samples.shape
        if self._paired:
            return self._untangled(self._transform(samples.view(-1, 2, frames).transpose(0, 1)))
        values = self._torch.stack([samples, self._torch.zeros_like(samples)])
        return _squared(self._transform(values)[:, : size // 2 + 1])

    def _transform(self, values: Any) -> Any:
        for step in self._passes:
            inputs = values.unflatten(1, (step.radix, step.part, -1))
            outputs = self._summed(inputs, step.terms) if step.terms else self._in_four(inputs)
            values = step.turns.times(outputs).flatten(1, 3)
        return values

    def _in_four(self, inputs: Any) -> Any:
        first, second = inputs.chunk(2, dim=1)
        sums, differences = first + second, first - second
        (even, odd), (near, far) = sums.unbind(1), differences.unbind(1)
        quarter_turned = self._torch.stack([far[1], -far[0]])
        outputs = even + odd, near + quarter_turned, even - odd, near - quarter_turned
        return self._torch.stack(outputs, dim=2)

    def _summed(self, inputs: Any, terms: _Roots) -> Any:
        """A transform along the second axis, by its definition."""
        radix = inputs.shape[1]
        outputs = self._torch.arange(radix, device=self._device.device)[None]
        total, *others = inputs.unsqueeze(3).unbind(1)
        for number, term in enumerate(others, 1):
            total = total + terms.times(term, outputs * number % radix)
        return total

    def _untangled(self, values: Any) -> Any:
        torch, half = self._torch, values.shape[1]
        low, high = values[:, : half // 2 + 1], values.roll(-1, 1).flip(1)[:, : half // 2 + 1]
        even = torch.stack([low[0] + high[0], low[1] - high[1]])
        odd = self._untangling.times(torch.stack([low[1] + high[1], high[0] - low[0]]))
        return torch.cat([_squared(even + odd), _squared(even - odd)[: (half + 1) // 2].flip(0)])


def _squared(values: Any) -> Any:
    real, imaginary = values * values
    return real + imaginary
