"""Looking at the sizes that a few of a source's pictures have when they reach a step."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from .._base.errors import FastioError, RowError
from .._data.columns import shapes_of
from .._data.fields import Field, Image, is_planar
from .._data.moves import Sizes
from .._device.modes import outside_callers_modes
from .._order.order import Order
from .steps import LEAD_UP, steps_from_marker
from .trial import TRIAL, Trial

_SAMPLES = 17  # They are evenly spread, so that no run of odd ones makes a majority.


class Survey:
    """It is made in `_declare`, but reads nothing until it is asked, in any thread or process.

    What it finds depends on the source and the earlier steps, and never on a seed or an order.
    """

    def __init__(self, trial: Trial, pictures: dict[str, Field]) -> None:
        in_order = Order(len(trial.source), False, 0, None, None)
        self._trial = Trial(
            trial.source, in_order, 0, trial.device if steps_from_marker() else None
        )
        self._lead_up = tuple((inputs, tuple(steps)) for inputs, steps in LEAD_UP.get())
        self._pictures = pictures
        self._found: list[dict[str, Sizes]] = []

    @classmethod
    def of(cls, pictures: dict[str, Field]) -> "Survey | None":
        """None if a sample has no others to be compared with, as in `fio.apply`."""
        trial = TRIAL.get(None)
        return cls(trial, pictures) if trial and len(trial.source) > 1 else None

    def sizes(self) -> Sequence[dict[str, Sizes]]:
        """The pictures' sizes in each sample that can be read, as one row."""
        if not self._found:  # No lock is needed, since threads that race find the same.
            found, count = [], self._trial.order.length
            for index in sorted({count * step // _SAMPLES for step in range(_SAMPLES)}):
                with suppress(FastioError, RowError):
                    found.append(self._sizes_in(index))
            self._found = found
        return self._found

    def _sizes_in(self, index: int) -> dict[str, Sizes]:
        # A batch of one would stop a module that normalises by its batch.
        rows = 1 + any(step.op._whole_batch for _, steps in self._lead_up for step in steps)
        with outside_callers_modes(), self._trial.chunk([index] * rows, self._lead_up) as chunk:
            return {
                name: _sizes(shapes_of(chunk._numeric(name))[:1], field)
                for name, field in self._pictures.items()
            }


def _sizes(shapes: np.ndarray, field: Field) -> Sizes:
    """The axes are counted from the end, since a clip has its frames in front."""
    axis = -3 if isinstance(field, Image) and not is_planar(field) else -2
    return Sizes(shapes[:, axis], shapes[:, axis + 1])
