"""SSD's random changes of colour."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyfastio._ops import Chunk, Draws

from .._kernels import adjustments as adjust
from .._shared.settings import On, between, probability
from .._shared.sheets import Drawing, draw, interleaved_channels
from .jitter import Adjustments, ColorJitter, recolour

# ColorJitter's four changes are in the order of its arguments.
_CONTRAST_LAST = [0, 2, 3, 1]


class RandomPhotometricDistort(ColorJitter):
    """Change brightness, contrast, saturation, hue and the order of the colours, each at random.

    Brightness comes first, and the order of the colours last. Contrast is changed before saturation
    and hue in half of the samples, and after them in the others. It takes uint8 or uint16 images,
    so it goes before `Normalize` and `Convert`. Alpha is left alone.

    Args:
        brightness: The range `(low, high)` of the factor for every value.
        contrast: That of the factor for each value's distance from the image's mean grey.
        saturation: That of the factor for each value's distance from its pixel's grey.
        hue: That of the turn of the hue, as a share of a full circle, from -0.5 to 0.5.
        p: The probability of each of the five changes.
        on: The field or fields to change. By default every image.

    Example:
        pipeline = [T.RandomPhotometricDistort(), T.Resize((300, 300))]
    """

    def __init__(
        self,
        brightness: Sequence[float] = (0.875, 1.125),
        contrast: Sequence[float] = (0.5, 1.5),
        saturation: Sequence[float] = (0.5, 1.5),
        hue: Sequence[float] = (-0.05, 0.05),
        p: float = 0.5,
        *,
        on: On = None,
    ) -> None:
        super().__init__(brightness, contrast, saturation, hue, on=on)
        self.p = probability(p)

    def _plan(self, chunk: Chunk, names: Sequence[str], draws: Draws) -> Any:
        amounts, chances, colours, others = np.split(draws.uniforms(0, 13).T, [4, 8, 11], axis=1)
        steps = np.empty((len(amounts), 4, 2))
        steps[..., 0] = np.where(chances < self.p, self._codes, adjust.NONE)
        steps[..., 1] = between(amounts, self._ends)
        late = others[:, 0] < 0.5
        steps[late] = steps[late][:, _CONTRAST_LAST]
        adjusted = (steps[..., 0] != adjust.NONE).any(axis=1)
        return Adjustments(steps, adjusted), colours.argsort(axis=1), others[:, 1] < self.p

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: Any) -> None:
        from .._kernels.channels import permute_colours

        adjustments, orders, permuted = parameters
        for name in names:
            recolour(chunk, name, adjustments)
            if interleaved_channels(chunk.fields[name]) >= 3:
                draw(chunk, name, Drawing(permute_colours, orders, chosen=permuted))
