"""The adapter for Hugging Face Accelerate."""

from typing import Any

import accelerate

from .._data.fields import VALID
from .._loader.loader import Loader
from ._data_loader import LOADING_EPOCHS_ONLY, PreparedLoader, active_pass
from ._gathering import gathered


class Accelerator(accelerate.Accelerator):  # type: ignore[misc, unused-ignore]
    """Accelerate's `Accelerator`, which also takes a `fio.Loader` (docs/trainers.md#accelerate).

    Args:
        args: Those of `accelerate.Accelerator`.
        kwargs: Those of `accelerate.Accelerator`.
    """

    _has_loaders = False

    def _adapted(self, thing: Any, device_placement: bool | None) -> Any:
        if not isinstance(thing, Loader):
            return thing
        self._has_loaders = True
        moves = self.device_placement if device_placement is None else device_placement
        return PreparedLoader(thing, self, moves, keeps_valid=thing._selection.asks_for(VALID))

    def prepare(self, *args: Any, device_placement: Any = None) -> Any:
        """Prepare objects as Accelerate does. A `fio.Loader` becomes a torch `DataLoader`.

        Args:
            args: Models, optimisers, schedulers and loaders.
            device_placement: For each, whether to move it, or its batches, to this rank's device.
        """
        wishes = dict(enumerate(device_placement or ()))
        adapted = [self._adapted(thing, wishes.get(place)) for place, thing in enumerate(args)]
        return super().prepare(*adapted, device_placement=device_placement)

    def prepare_data_loader(
        self, data_loader: Any, device_placement: Any = None, slice_fn_for_dispatch: Any = None
    ) -> Any:
        """Prepare one loader, as `prepare` does.

        Args:
            data_loader: A `fio.Loader` or a torch `DataLoader`.
            device_placement: Whether to move its batches to this rank's device.
            slice_fn_for_dispatch: Accelerate's, for a torch `DataLoader`.
        """
        adapted = self._adapted(data_loader, device_placement)
        return super().prepare_data_loader(adapted, device_placement, slice_fn_for_dispatch)

    def load_state(self, *args: Any, **kwargs: Any) -> Any:
        """Load a checkpoint as Accelerate does, with each prepared loader's epoch and place.

        Unless `use_stateful_dataloader` is set, the place counts only with `skip_first_batches`.

        Args:
            args: Accelerate's.
            kwargs: Accelerate's.
        """
        before = LOADING_EPOCHS_ONLY.set(not self.use_stateful_dataloader)
        try:
            return super().load_state(*args, **kwargs)
        finally:
            LOADING_EPOCHS_ONLY.reset(before)

    def gather_for_metrics(self, input_data: Any, use_gather_object: bool = False) -> Any:
        """Gather one step's results from all ranks, in the epoch's order, with each sample once.

        Args:
            input_data: Tensors in any containers, or a list, with an entry for each row.
            use_gather_object: Whether to take a list of tensors as a list of objects.
        """
        if active := active_pass():
            return gathered(input_data, use_gather_object, active.loader._batching.size)
        if self._has_loaders and not self.gradient_state.in_dataloader:
            return gathered(input_data, use_gather_object, None)
        return super().gather_for_metrics(input_data, use_gather_object)
