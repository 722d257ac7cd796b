"""Gathering what the ranks have made of one step's batches, with each sample once and in order.

Accelerate's own gathering needs tensors of one size on every rank, with the padding last.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from accelerate.state import GradientState
from accelerate.utils import gather, gather_object, recursively_apply

from .._base.doubts import warn
from ._data_loader import Pass


class _Share(NamedTuple):
    """What one rank brings."""

    length: int
    positions: np.ndarray | None  # Of its batch's rows. None outside a pass.
    valid: np.ndarray | None


def active_pass() -> Pass | None:
    active = GradientState().active_dataloader
    return active if isinstance(active, Pass) else None


def _shares(length: int) -> list[_Share]:
    epoch = (active := active_pass()) and active.epoch
    rows = (None, None) if epoch is None else epoch._latest_rows()
    return list(gather_object([_Share(length, *rows)]))


def _places(shares: Sequence[_Share], starts: Sequence[int], repeats: int | None) -> np.ndarray:
    """Which of the gathered entries to keep, given where each rank's start."""
    places = [start + np.arange(share.length) for share, start in zip(shares, starts, strict=True)]
    positions = [share.positions for share in shares if share.positions is not None]
    valid = [share.valid for share in shares if share.valid is not None]
    if not positions:
        return np.concatenate(places)
    lengths, rows = [share.length for share in shares], list(map(len, positions))
    if lengths != rows and lengths != [repeats] * len(rows):
        if not all(map(np.all, valid)):
            warn(
                f"the gathered values ({lengths} by rank) are not one for each row ({rows}), so "
                "those of padding and substitutes stay among them"
            )
        return np.concatenate(places)
    kept = np.concatenate(valid)
    of_rows = np.concatenate(
        [np.resize(own, count) for own, count in zip(places, rows, strict=True)]
    )
    # Ranks that hold parts of one model have the same positions.
    _, firsts = np.unique(np.concatenate(positions)[kept], return_index=True)
    return np.asarray(of_rows[kept][firsts])


def _holds_only_tensors(data: Any) -> bool:
    try:
        recursively_apply(lambda tensor: tensor, data, error_on_other_type=True)
    except TypeError:
        return False
    return True


def _gathered_tensor(tensor: torch.Tensor, repeats: int | None) -> Any:
    if not tensor.ndim:
        return gather(tensor)
    shares = _shares(len(tensor))
    longest = max(share.length for share in shares)
    padding = tensor.new_zeros((longest - len(tensor), *tensor.shape[1:]))
    everything = gather(torch.cat([tensor, padding]))
    places = _places(shares, [rank * longest for rank in range(len(shares))], repeats)
    return everything[torch.from_numpy(places).to(everything.device)]


def gathered(data: Any, as_objects: bool, repeats: int | None) -> Any:
    """`data` is tensors in any containers, a list of any objects, or a mapping of those.

    People repeat a batch's loss by a batch size, `repeats`, to have it count once for each row.
    """
    if isinstance(data, Mapping):
        return {key: gathered(value, as_objects, repeats) for key, value in data.items()}
    if _holds_only_tensors(data) and not (as_objects and isinstance(data, list)):
        return recursively_apply(_gathered_tensor, data, repeats)
    shares, objects = _shares(len(data)), gather_object(list(data))
    starts = np.cumsum([0, *(share.length for share in shares[:-1])]).tolist()
    return [objects[place] for place in _places(shares, starts, repeats)]
