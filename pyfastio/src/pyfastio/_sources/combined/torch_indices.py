"""Following ids through torch's `Subset` and `ConcatDataset`, as those are at this moment."""

import operator
import sys
from typing import Any

import numpy as np

from .routes import as_array


def is_torchs(dataset: Any, name: str) -> bool:
    """A subclass does not count, since it may do anything in its `__getitem__`."""
    return type(dataset) is getattr(sys.modules.get("torch.utils.data"), name, None)


def wrapped_by(dataset: Any) -> list[Any]:
    """The distinct things that it wraps, at any depth. A shared parent is visited only once."""
    seen, found, waiting = set(), [], [dataset]
    while waiting:
        if id(each := waiting.pop()) in seen:
            continue
        seen.add(id(each))
        if is_torchs(each, "Subset"):
            waiting.append(each.dataset)
        elif is_torchs(each, "ConcatDataset"):
            waiting += reversed(each.datasets)
        else:
            found.append(each)
    return found


def _indices(subset: Any, places: np.ndarray | range) -> np.ndarray | range:
    """The ids at these places of a Subset. As in Python, a negative one counts from the end."""
    indices, count = subset.indices, len(subset.dataset)
    if isinstance(indices, range) and isinstance(places, range) and places:
        first, last, step = indices[places[0]], indices[places[-1]], indices.step * places.step
        if 0 <= first < count and 0 <= last < count:
            return range(first, last + step, step)
    places = as_array(places)
    if hasattr(indices, "__array__") and getattr(indices, "ndim", 0) == 1:
        chosen = np.array(indices[places].tolist())
    else:
        chosen = np.array([operator.index(indices[place]) for place in places.tolist()])
    if len(chosen) and chosen.dtype.kind != "i":
        raise TypeError(f"the indices of a Subset are {chosen.dtype}")
    if len(outside := chosen[(chosen < -count) | (chosen >= count)]):
        raise IndexError(f"there is no sample {outside[0]} among {count}")
    return np.asarray(chosen.astype(np.int64) % max(count, 1))


def below_subsets(dataset: Any, ids: np.ndarray | range) -> tuple[Any, np.ndarray | range]:
    """The first thing inside that is no Subset, and the ids that these samples have there.

    Raises LookupError or TypeError for indices that cannot work.
    """
    while is_torchs(dataset, "Subset"):
        dataset, ids = dataset.dataset, _indices(dataset, ids)
    return dataset, ids


def places_in(concat: Any, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's place in the `datasets` of a ConcatDataset, and its id there."""
    firsts = np.array([0, *concat.cumulative_sizes], np.int64)
    places = firsts.searchsorted(ids, "right").astype(np.int64) - 1
    return places, ids - firsts[places]
