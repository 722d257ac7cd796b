"""Telling a batch sampler its epoch, without overruling a user who does so too."""

import contextlib
import itertools
from collections.abc import Callable
from typing import Any

_moments = itertools.count(1)


class _Watch:
    """Stands in for one sampler's `set_epoch`.

    An attribute would not do: not every sampler has one, nor does it show the same epoch set again.
    """

    def __init__(self, set_epoch: Callable[..., object]) -> None:
        self.set_epoch = set_epoch
        self.latest = 0, 0  # The moment of the latest call, and its epoch.

    def __call__(self, epoch: Any, *more: Any, **options: Any) -> object:
        self.latest = next(_moments), epoch
        return self.set_epoch(epoch, *more, **options)


def _watched(sampler: Any) -> _Watch:
    if isinstance(sampler.set_epoch, _Watch):
        return sampler.set_epoch
    watch = _Watch(sampler.set_epoch)
    with contextlib.suppress(AttributeError):  # It may be frozen, or have slots.
        sampler.set_epoch = watch
    return watch


class SamplerEpochs:
    def __init__(self, sampler: Any) -> None:
        # torch's BatchSampler has no set_epoch, but the DistributedSampler inside it does.
        both = sampler, getattr(sampler, "sampler", None)
        samplers = [each for each in both if hasattr(each, "set_epoch")]
        self._watches = list(map(_watched, samplers))
        self._seen = next(_moments)
        earlier = getattr(samplers[0], "epoch", None) if samplers else None
        self._earlier = earlier if type(earlier) is int and earlier > 0 else None

    def tell(self, epoch: int) -> None:
        if self._watches:
            self._watches[0].set_epoch(epoch)
        self._seen = next(_moments)  # It may have passed the number on to the sampler inside it.

    def set_by_user(self) -> Any:
        """The epoch that was set since this was last asked, or None."""
        moment, epoch = max([(0, 0), *(watch.latest for watch in self._watches)])
        found = epoch if moment > self._seen else self._earlier
        self._seen, self._earlier = next(_moments), None
        return found
