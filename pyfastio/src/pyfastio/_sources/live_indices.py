"""Noticing that the `indices` of torch's wrappers have changed, as they may between epochs."""

import hashlib
from collections.abc import Hashable
from typing import Any

import numpy as np

from .._base.foreign_types import is_foreign
from .source import Source


def _digest(indices: Any) -> Hashable:
    if isinstance(indices, range):
        return indices
    if is_foreign(indices, "torch", "Tensor"):
        indices = indices.detach().cpu().numpy()
    try:
        return hashlib.sha256(np.ascontiguousarray(indices, np.int64).data).digest()
    except (TypeError, ValueError, LookupError, OverflowError):  # A read reports what is wrong.
        return None


def version_of(dataset: Any) -> Hashable:
    """A value that changes when any wrapper in the dataset gets other indices or members."""
    numbers: dict[int, int] = {}
    versions: list[Hashable] = []

    def visit(each: Any) -> int:
        """Many wrappers may share one parent, which is looked at only once."""
        if id(each) not in numbers:
            version: Hashable
            if is_foreign(each, "torch.utils.data", "Subset") and hasattr(each, "indices"):
                version = _digest(each.indices), visit(getattr(each, "dataset", None))
            elif is_foreign(each, "torch.utils.data", "ConcatDataset"):
                version = tuple(map(visit, getattr(each, "datasets", ())))
            else:
                version = (each, each._version()) if isinstance(each, Source) else id(each)
            numbers[id(each)] = len(versions)
            versions.append(version)
        return numbers[id(each)]

    visit(dataset)
    return tuple(versions)
