"""Overwriting the labels of chosen samples."""

from typing import Any

import numpy as np

from .._builtin import ArrayTransform, concrete
from .._stored import Rows

__all__ = ["ReplaceLabel"]


def _listed(ids: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    wanted = ordered.astype(np.int64, copy=False)
    return np.asarray(wanted.searchsorted(ids) < wanted.searchsorted(ids, side="right"))


class ReplaceLabel(ArrayTransform):
    """Give chosen samples another label. It goes before `ToTensor`.

    Args:
        indices: The ids of the samples to change.
        new_label: The label that they get.

    Example:
        from fastio_ffcv.transforms import ReplaceLabel, ToTensor

        pipelines = {"label": [ReplaceLabel([0, 5], new_label=1), ToTensor()]}
    """

    def __init__(self, indices: Any, new_label: int) -> None:
        self.indices = np.sort(indices)
        self.new_label = new_label

    def _run(self, value: Any, rows: Rows) -> Any:
        labels = concrete(value)
        labels[_listed(rows.ids, self.indices)] = self.new_label
        return labels
