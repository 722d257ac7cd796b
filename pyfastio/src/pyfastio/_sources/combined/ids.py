"""The ids that choose a subset."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

from ..._base.doubts import warn
from ..._base.errors import UsageError
from ..._base.foreign_types import is_foreign

_MOST_FLAGS_BY_CHANCE = 8  # So few real ids may well all be 0 or 1.


def compact(ids: np.ndarray | range) -> np.ndarray | range:
    """Evenly spaced ids become a range, so that a state does not depend on how they were given."""
    if not len(ids):
        return range(0)
    step = int(ids[1] - ids[0]) if len(ids) > 1 else 1
    if step and (isinstance(ids, range) or (np.diff(ids) == step).all()):
        return range(int(ids[0]), int(ids[-1]) + step, step)
    return ids


def _as_array(ids: Any) -> np.ndarray:
    if isinstance(ids, Set | Mapping):
        raise UsageError(f"ids must have an order, which a {type(ids).__name__} lacks; sort them")
    if is_foreign(ids, "torch", "Tensor"):
        ids = ids.detach().cpu()
    listable = isinstance(ids, Iterable) and not (hasattr(ids, "__array__") or isinstance(ids, str))
    try:
        return np.asarray(list(ids) if listable else ids)
    except (TypeError, ValueError) as error:
        raise UsageError(f"ids must be sample ids or a boolean mask: {error}") from None


def _check_for_flags(ids: np.ndarray, title: str) -> None:
    """A column of booleans is stored as 0 and 1, which `~` turns into -1 and -2."""
    least, most = int(ids.min()), int(ids.max())
    if {least, most} <= {0, 1} or {least, most} <= {-1, -2}:
        doubt = (
            f"ids holds a number for each sample of {title}, but only from {least} to {most}, so "
            "it may be meant as a mask. A mask must be boolean, as `column == 1` is"
        )
        if least < 0 or len(ids) > _MOST_FLAGS_BY_CHANCE:
            raise UsageError(doubt)
        warn(f"{doubt}; these are taken as ids")


def checked_ids(ids: Any, count: int, title: str) -> np.ndarray | range:
    """A private copy of the ids, or of those that a mask chooses, among `count` samples."""
    chosen = ids if isinstance(ids, range) else _as_array(ids)
    if not isinstance(chosen, range):
        if chosen.ndim != 1 or (len(chosen) and chosen.dtype.kind not in "biu"):
            raise UsageError(
                f"ids must be a list of sample ids or a boolean mask, not {chosen.dtype} of shape "
                f"{chosen.shape}" + ("; for a slice, give a range" if type(ids) is slice else "")
            )
        if chosen.dtype.kind != "b" and len(chosen) == count > 2:
            _check_for_flags(chosen, title)
        if chosen.dtype.kind == "b":
            if len(chosen) != count:
                raise UsageError(
                    f"the mask has {len(chosen)} entries, but {title} has {count} samples"
                )
            chosen = np.flatnonzero(chosen)
    if not chosen if isinstance(chosen, range) else not len(chosen):
        raise UsageError(f"ids choose none of the {count} samples of {title}")
    ends = (chosen[0], chosen[-1]) if isinstance(chosen, range) else (chosen.min(), chosen.max())
    if outside := [end for end in ends if not 0 <= end < count]:
        raise UsageError(f"ids holds {outside[0]}, but those of {title} are 0 to {count - 1}")
    return compact(chosen if isinstance(chosen, range) else chosen.astype(np.int64))
