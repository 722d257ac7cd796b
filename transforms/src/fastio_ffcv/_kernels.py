"""FFCV's arithmetic, which truncates where torchvision's rounds. Imported on first use."""

import numpy as np

from fastio_transforms._kernels.compile import inlined, kernel

BLACK, MEAN_GREY, OWN_GREY = range(3)


@inlined
def _grey(image: np.ndarray, pixel: int, whole: bool) -> float:
    grey: float = 0.2989 * image[pixel, 0] + 0.587 * image[pixel, 1] + 0.114 * image[pixel, 2]
    return float(int(grey)) if whole else grey


@kernel
def blend(images: np.ndarray, factors: np.ndarray, towards: int, whole: bool) -> None:
    """In place, on `(N, pixels, 3)`. `whole` says that the dtype holds no fractions."""
    for row in range(len(images)):
        image, factor, other = images[row], factors[row], 0.0
        if factor == 1:
            continue
        if towards == MEAN_GREY:
            for pixel in range(len(image)):
                other += _grey(image, pixel, whole)
            other /= len(image)
        for pixel in range(len(image)):
            if towards == OWN_GREY:
                other = _grey(image, pixel, whole)
            for channel in range(3):
                value = factor * image[pixel, channel] + (1 - factor) * other
                image[pixel, channel] = min(max(value, 0.0), 255.0)


@kernel
def mix(samples: np.ndarray, shares: np.ndarray, out: np.ndarray) -> None:
    """Each row of `(N, values)` with the one before it."""
    for row in range(len(samples)):
        own, other, share, mixed = samples[row], samples[row - 1], shares[row], out[row]
        for place in range(len(own)):
            mixed[place] = share * own[place] + (1 - share) * other[place]
