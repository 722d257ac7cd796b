"""The orders in which a loader visits samples."""

from typing import Any

import numpy as np

from pyfastio import UsageError

from .base import TraversalOrder

__all__ = ["QuasiRandom", "Random", "Sequential"]


class _Sharded(TraversalOrder):
    _shuffles: bool

    def __init__(self, loader: Any) -> None:
        super().__init__(loader)
        if self.distributed:
            from torch.utils.data import DistributedSampler

            self.sampler = DistributedSampler(self.indices, shuffle=self._shuffles, seed=self.seed)

    def sample_order(self, epoch: int) -> Any:
        if self.distributed:
            self.sampler.set_epoch(epoch)
            return self.indices[np.fromiter(self.sampler, np.int64)]
        if self._shuffles:
            return np.random.default_rng(self.seed + epoch).permutation(self.indices)
        return self.indices


class Sequential(_Sharded):
    """The order of `OrderOption.SEQUENTIAL`: the loader's `indices` as they are given.

    Args:
        loader: The loader, which builds the order itself.

    Example:
        from fastio_ffcv import Loader
        from fastio_ffcv.traversal_order import Sequential

        loader = Loader("train.beton", 4, order=Sequential, pipelines={"image": None})
    """

    _shuffles = False


class Random(_Sharded):
    """The order of `OrderOption.RANDOM`: FFCV's permutation for the same seed and epoch.

    Args:
        loader: The loader, which builds the order itself.

    Example:
        from fastio_ffcv import Loader
        from fastio_ffcv.traversal_order import Random

        loader = Loader("train.beton", 4, order=Random, seed=1, pipelines={"image": None})
    """

    _shuffles = True


class QuasiRandom(TraversalOrder):
    """The order of `OrderOption.QUASI_RANDOM`: a shuffle that reads few pages at a time.

    It draws from at most `2 * batch_size` pages of the file at once, and cannot be distributed.

    Args:
        loader: The loader, which builds the order itself.

    Example:
        from fastio_ffcv import Loader
        from fastio_ffcv.traversal_order import QuasiRandom

        loader = Loader("train.beton", 4, order=QuasiRandom, pipelines={"image": None})
    """

    def __init__(self, loader: Any) -> None:
        super().__init__(loader)
        if self.distributed:
            raise NotImplementedError("QUASI_RANDOM cannot be distributed; use RANDOM")
        pages = loader.reader._data.pages()
        if pages is None:
            raise UsageError("QUASI_RANDOM needs a file with pages, and this has none; use RANDOM")
        self._pages: np.ndarray = pages

    def sample_order(self, epoch: int) -> Any:
        rng = np.random.default_rng([self.seed, epoch])
        ids = rng.permutation(self.indices)
        used, page = np.unique(self._pages[ids], return_inverse=True)
        # Pages queue up in lanes. Exponential waits make every lane as likely to give the next.
        turn, lane = np.divmod(rng.permutation(len(used))[page], 2 * self.loader.batch_size)
        queued = np.lexsort((turn, lane))
        lane, waits = lane[queued], rng.exponential(size=len(ids))
        ends = waits.cumsum()
        times = ends - (ends - waits)[lane.searchsorted(lane)]
        return ids[queued[times.argsort(kind="stable")]]
