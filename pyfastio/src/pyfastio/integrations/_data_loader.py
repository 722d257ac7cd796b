"""A Loader in the shape of a torch DataLoader that Accelerate has prepared.

`skip_first_batches` builds a new DataLoader from the old one's dataset and batch sampler, and drops
the sampler's first items. So those two do all the work here: the sampler gives a ticket for each
step, which costs nothing, and the dataset makes batches from the first ticket that it gets.
"""

import itertools
import operator
import sys
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
import torch
from accelerate.data_loader import DataLoaderStateMixin
from accelerate.state import GradientState

from .._base.doubts import warn
from .._base.errors import UsageError
from .._data.fields import VALID
from .._device.nests import map_tensors
from .._loader.epoch import Epoch
from .._loader.loader import Loader

# True while `load_state` runs for a script that does its own skipping, as most do.
LOADING_EPOCHS_ONLY = ContextVar("loading epochs only", default=False)
_REWOUND = (
    "this pass starts the loaded state's epoch again, as Accelerate's own loaders do. To go on in "
    "its middle, call skip_first_batches, or set use_stateful_dataloader=True"
)
_ZIPPED = (
    "two loaders are iterated side by side, and only the later one's padding and substitutes can "
    "be left out of what is gathered; evaluate them one after the other"
)


class Rows(NamedTuple):
    keys: np.ndarray  # Each row's position, its id, and its loader's fingerprint.
    valid: np.ndarray


class Pass(DataLoaderStateMixin):  # type: ignore[misc, unused-ignore]
    """What Accelerate takes for the active loader, from which `accumulate` learns of the end."""

    def __init__(self, loader: Loader, rewinds: bool) -> None:
        """If it `rewinds`, a loaded state's place counts only when batches are skipped."""
        self.gradient_state = GradientState()
        self.epoch: Epoch | None = None
        self.loader, self._rewinds = loader, rewinds
        self._is_zipped = False  # Whether an earlier pass goes on beside it.

    def _start(self, step: int) -> Epoch:
        progress = self.loader._progress
        self.loader._refresh()
        if step:
            progress.skip(step)
        elif self._rewinds and progress.loaded and progress.loaded[1]:
            progress.rewind()
            if progress.order.is_random:
                warn(_REWOUND)
        return self.loader._begin()

    def batch(self, step: int) -> Any:
        if self.epoch is None:
            self.epoch = self._start(step)
        batch = next(self.epoch)
        self.end_of_dataloader = self.epoch._is_over
        if (active := active_pass()) and active is not self:
            active._is_zipped |= any(VALID in each.loader._recipe.names for each in (self, active))
        return batch

    def latest_rows(self) -> Rows:
        assert self.epoch is not None
        if self._is_zipped:
            warn(_ZIPPED)
        positions, ids, valid = self.epoch._latest_rows()
        fingerprint = np.full_like(ids, self.loader._progress.fingerprint >> 1)
        return Rows(np.stack([positions, ids, fingerprint], axis=1), valid)

    def finish(self, steps: int) -> None:
        """Let the loader count the epoch as served, even if all its `steps` were skipped."""
        with suppress(StopIteration):
            self.batch(steps)

    def close(self) -> None:
        """An evaluation that was cut short must be whole after resuming."""
        self.end()
        progress = self.loader._progress
        if self.epoch is not None and not (self.end_of_dataloader or progress.order.is_random):
            progress.give_up(self.epoch._ticket)


def active_pass() -> Pass | None:
    active = GradientState().active_dataloader
    return active if isinstance(active, Pass) and active.epoch is not None else None


class _Ticket(NamedTuple):
    owner: Pass
    step: int


class _Tickets:
    """The batch sampler."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self.batch_size = loader._batching.size
        self.rewinds = False

    def __len__(self) -> int:
        return len(self._loader)

    def set_epoch(self, epoch: int) -> None:
        self._loader.set_epoch(epoch)

    def __iter__(self) -> Iterator[_Ticket]:
        current = Pass(self._loader, self.rewinds)
        current.begin()
        try:
            for step in itertools.count():
                if current.end_of_dataloader or (current.epoch is None and self._is_past(step)):
                    return current.finish(step)
                yield _Ticket(current, step)
        finally:
            current.close()

    def _is_past(self, step: int) -> bool:
        """An endless batch sampler has no length."""
        return step > 0 and step >= operator.length_hint(self._loader, sys.maxsize)


def _as_tensor(array: np.ndarray) -> torch.Tensor:
    if array.dtype.name == "bfloat16":  # torch does not know that of ml_dtypes.
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


class _Batches(torch.utils.data.Dataset):  # type: ignore[misc, type-arg, unused-ignore]
    """The dataset. Its length is an epoch's samples, which trainers report."""

    def __init__(self, loader: Loader, device: torch.device | None, keeps_valid: bool) -> None:
        self._loader, self._device, self._keeps_valid = loader, device, keeps_valid

    def __len__(self) -> int:
        return self._loader._progress.order.length

    def __getitems__(self, ticket: _Ticket) -> Any:
        batch = ticket.owner.batch(ticket.step)
        if isinstance(batch, MutableMapping) and not self._keeps_valid:
            batch.pop(VALID, None)
        if self._loader._device is None:
            batch = map_tensors(batch, _as_tensor, np.ndarray)
        if self._device is not None:
            batch = map_tensors(batch, lambda tensor: tensor.to(self._device), torch.Tensor)
        return batch


def _check_sharding(loader: Loader, accelerator: Any) -> None:
    for option in ("split_batches", "dispatch_batches"):
        if getattr(accelerator, option):
            raise UsageError(f"each rank's Loader makes its own batches, so turn {option} off")
    parallelism = getattr(accelerator, "parallelism_config", None)
    replicas = accelerator.num_processes // getattr(parallelism, "non_data_parallel_size", 1)
    ranks = loader._ranks.resolve()[1]
    if ranks != replicas and not loader._ranks.size_is_given:
        raise UsageError(
            f"Accelerate trains {replicas} replica(s) of the model, but the Loader would make "
            f"{ranks} share(s) of the data; give it each replica's rank= and world_size={replicas}"
        )
    if ranks > 1 and loader._last_batch == "uneven":
        raise UsageError(
            "under last_batch='uneven', a rank with a step more would wait for the others for "
            "ever; use 'partial' or 'pad', whose padding is left out of metrics"
        )


def _as_it_is(batch: Any) -> Any:
    return batch


class PreparedLoader(torch.utils.data.DataLoader):  # type: ignore[misc, type-arg, unused-ignore]
    # Accelerate has no public way to say that a loader is sharded already, or that `save_state`
    # should keep its state. Tests hold both names.
    _is_accelerate_prepared = True
    use_stateful_dataloader = True

    def __init__(self, loader: Loader, accelerator: Any, moves: bool, keeps_valid: bool) -> None:
        _check_sharding(loader, accelerator)
        self._loader = loader
        batches = _Batches(loader, accelerator.device if moves else None, keeps_valid)
        tickets: Any = _Tickets(loader)
        self._tickets = tickets
        super().__init__(batches, batch_sampler=tickets, collate_fn=_as_it_is)
        # DeepSpeed reads this, which torch clears and then guards.
        object.__setattr__(self, "batch_size", tickets.batch_size)

    @property
    def total_batch_size(self) -> int | None:
        return self.batch_size and self.batch_size * self._loader._ranks.resolve()[1]

    @property
    def total_dataset_length(self) -> int:
        return self._loader._progress.order.length

    def set_epoch(self, epoch: int) -> None:
        self._loader.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        return self._loader.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._loader.load_state_dict(state)
        self._tickets.rewinds = LOADING_EPOCHS_ONLY.get()
