"""Gathering what the ranks have made of one step's batches, with each sample once and in order.

Accelerate's own gathering needs tensors of one size on every rank, with the padding last.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from accelerate.state import PartialState
from accelerate.utils import gather, gather_object, honor_type, send_to_device

from ._data_loader import active_pass
from ._shares import all_shares, is_one_for_each_row, kept_places


class Gathered(list[Any]):
    """A list that has every rank's entries already."""


def _mapped(container: Any, function: Callable[[Any], Any]) -> Any:
    if isinstance(container, Mapping):
        kind: Any = type(container)
        return kind({key: function(value) for key, value in container.items()})
    return honor_type(container, map(function, container))


def leaves(data: Any) -> Iterator[Any]:
    if isinstance(data, Mapping | list | tuple) and not isinstance(data, Gathered):
        for each in data.values() if isinstance(data, Mapping) else data:
            yield from leaves(each)
    else:
        yield data


def _has_rows(part: Any, rows: int) -> bool:
    if isinstance(part, Mapping):
        return all(_has_rows(value, rows) for value in part.values())
    if isinstance(part, torch.Tensor):
        return part.shape[:1] == (rows,)
    return part is None or isinstance(part, Gathered) or len(part) == rows


def _groups_tensors(data: Any) -> bool:
    """Whether it is like `(scores, labels)`, and not like a list of each image's boxes.

    Where it has as many entries as the batch has rows, only their make can tell.
    """
    if not data or not all(isinstance(e, torch.Tensor | Gathered | None) for e in leaves(data)):
        return False
    if not (active := active_pass()) or len(data) != len(active.latest_rows().valid):
        return True
    makes = {(e.ndim, e.dtype) if isinstance(e, torch.Tensor) else type(e) for e in data}
    return len(makes) > 1 or all(_has_rows(entry, len(data)) for entry in data)


def with_lists_gathered(data: Any, as_objects: bool) -> Any:
    """Each list of objects in `data` becomes a `Gathered`, and the other tensors stay."""
    if data is None or isinstance(data, torch.Tensor | Gathered):
        return data
    if isinstance(data, Mapping):
        return _mapped(data, lambda each: with_lists_gathered(each, as_objects))
    own = data
    if not isinstance(data, list | tuple):
        own = list(data) if np.ndim(data) else [data]
    forced = as_objects and isinstance(own, list)
    shares = all_shares(len(own), not forced and _groups_tensors(own))
    same_length = len({share.length for share in shares}) == 1
    # A rank with as many entries as rows may be misled by that, unless all the ranks have.
    agree = all if is_one_for_each_row(shares) else any
    if same_length and agree(share.vote for share in shares):
        return _mapped(own, lambda each: with_lists_gathered(each, as_objects))
    objects = gather_object(list(own))
    starts = np.cumsum([0, *(share.length for share in shares[:-1])]).tolist()
    kept = [objects[place] for place in kept_places(shares, starts, repeated=False)]
    on_device = any(getattr(leaf, "is_cpu", True) is False for leaf in leaves(kept))
    return Gathered(send_to_device(kept, PartialState().device) if on_device else kept)


def _is_a_repeated_loss(tensor: torch.Tensor, repeats: int | None) -> bool:
    if tensor.shape != (repeats,) or not tensor.is_floating_point():
        return False
    return bool((tensor == tensor[0]).all() or tensor.isnan().all())


def _gathered_tensor(tensor: torch.Tensor, repeats: int | None) -> Any:
    if not tensor.ndim:
        return gather(tensor)
    shares = all_shares(len(tensor), _is_a_repeated_loss(tensor, repeats))
    longest = max(share.length for share in shares)
    padding = tensor.new_zeros((longest - len(tensor), *tensor.shape[1:]))
    everything = gather(torch.cat([tensor, padding]))
    starts = [rank * longest for rank in range(len(shares))]
    places = kept_places(shares, starts, repeated=all(share.vote for share in shares))
    return everything[torch.from_numpy(places).to(everything.device)]


def gathered(data: Any, as_objects: bool, repeats: int | None) -> Any:
    """`data` is tensors, or lists of any objects, in any containers.

    People repeat a batch's loss by a batch size, `repeats`, to have it count once for each row.
    """

    def finished(part: Any) -> Any:
        if isinstance(part, torch.Tensor):
            return _gathered_tensor(part, repeats)
        if isinstance(part, Gathered):
            return list(part)
        return None if part is None else _mapped(part, finished)

    return finished(with_lists_gathered(data, as_objects))
