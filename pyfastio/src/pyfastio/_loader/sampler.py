"""How a trainer tells a loader which epoch it is in."""

import math
import warnings
from collections.abc import Mapping, Sized
from contextlib import suppress
from typing import Any, Self

from .._base import arguments
from .._base.errors import UsageError
from .._system.lightning import called_by_lightning, calling_trainer, unloaded_states
from .progress import Progress


def _flattened(loaders: Any) -> list[Any]:
    loaders = getattr(loaders, "iterables", loaders)  # of a CombinedLoader
    if isinstance(loaders, Mapping | list | tuple):
        inner = loaders.values() if isinstance(loaders, Mapping) else loaders
        return [loader for each in inner for loader in _flattened(each)]
    return [loaders]


def is_borrowed(loader: object) -> bool:
    """Whether a hook asks for a pass of the loader that Lightning trains on, as to log a batch."""
    if (trainer := calling_trainer()) is None or called_by_lightning():
        return False
    return any(each is loader for each in _flattened(trainer.train_dataloader))


class BatchSampler:
    """Lightning calls its `sampler.set_epoch` after `iter()`, and may not iterate anew."""

    def __init__(self, progress: Progress, loader: Sized, batch_size: int | None) -> None:
        self.batch_size = batch_size  # Lightning's DeepSpeed strategy reads it.
        self._progress = progress
        self._loader = loader
        self._recovered = False
        self._lead = 0  # The epochs by which a state or the user put the loader ahead of Lightning.

    def __len__(self) -> int:
        return len(self._loader)

    @property
    def sampler(self) -> Self:
        return self

    def set_epoch(self, epoch: int) -> None:
        epoch, progress = arguments.integer("epoch", epoch, 0), self._progress
        if not called_by_lightning() or (trainer := calling_trainer()) is None:
            progress.choose(epoch)
        elif trainer.training:
            self._recover_mixture(trainer)
            progress.go_to(*self._place_in(trainer, epoch))
            self._warn_if_miscounted(trainer)
        # Outside `fit` the loader counts its own passes, so that each prediction is a new draw.
        elif trainer.state.fn == "fit" and progress.chosen is None:
            progress.go_to(trainer.current_epoch, 0)

    def epoch_to_count(self) -> int | None:
        """The epoch to come, if Lightning is asking for a length. It has not named it yet."""
        if not called_by_lightning() or (trainer := calling_trainer()) is None:
            return None
        self._recover_mixture(trainer)
        if (loaded := self._progress.loaded) and not trainer.is_last_batch:
            return loaded[0]
        if (chosen := self._progress.chosen) is not None:
            return chosen
        return trainer.current_epoch + self._lead if trainer.state.fn == "fit" else None

    def _recover_mixture(self, trainer: Any) -> None:
        """An epoch's number does not say where sources stand once their weights have changed."""
        if self._recovered or not trainer.training or not self._progress.order.may_be_reweighted:
            return
        self._recovered = True
        states = [] if self._progress.loaded else unloaded_states(trainer)
        loaders = [e for e in _flattened(trainer.train_dataloader) if hasattr(e, "load_state_dict")]
        for loader, state in zip(loaders, states, strict=False):
            if loader == self._loader and len(loaders) == len(states):
                with suppress(UsageError):  # The data has changed with the epoch.
                    self._progress.follow_mixture(state)

    def _warn_if_miscounted(self, trainer: Any) -> None:
        """Lightning asks for a loader's length once, but planned epochs may differ in it."""
        limit, counted = trainer.limit_train_batches, trainer.num_training_batches
        whole = isinstance(limit, float) and limit == 1 and counted < math.inf
        if whole and trainer.train_dataloader == self._loader and len(self) != counted:
            harm = "leaves the last out" if len(self) > counted else "skips this epoch's validation"
            warnings.warn(
                f"this epoch has {len(self)} batches, but Lightning counted {counted} earlier, and "
                f"so {harm}; give the Trainer reload_dataloaders_every_n_epochs=1",
                stacklevel=3,
            )

    def _place_in(self, trainer: Any, announced: int) -> tuple[int, int | None]:
        """The epoch and the position that a training run goes on from. None is the epoch's end.

        With `max_steps`, a resumed Lightning announces one more than `current_epoch` from then on.
        """
        current, loaded = trainer.current_epoch, self._progress.loaded
        # Beside a longer loader, this one is gone through several times in each epoch.
        steps = trainer.num_training_batches
        alone = trainer.train_dataloader == self._loader or steps == math.inf
        passes = 1 if alone else max(math.ceil(steps / (len(self) or 1)), 1)
        if loaded and not trainer.is_last_batch:
            self._lead = max(loaded[0] // passes - current, 0)
            return loaded
        if (chosen := self._progress.chosen) is not None:
            self._lead = max(chosen // passes - current, 0)
        # Lightning may enter a finished epoch once more, and would train on a batch too many.
        finished = loaded and announced > current
        return (current + self._lead) * passes, None if finished else 0
