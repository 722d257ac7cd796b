"""The base of orders."""

from abc import ABC, abstractmethod
from typing import Any

__all__ = ["TraversalOrder"]


class TraversalOrder(ABC):
    """The base of orders. A loader builds one as `order(loader, **order_kwargs)`.

    Args:
        loader: The loader, whose `indices`, `seed` and `distributed` become attributes.

    Example:
        from fastio_ffcv import Loader
        from fastio_ffcv.traversal_order.base import TraversalOrder

        class Backwards(TraversalOrder):
            def sample_order(self, epoch):
                return self.indices[::-1]

        loader = Loader("train.beton", 4, order=Backwards, pipelines={"image": None})
    """

    def __init__(self, loader: Any) -> None:
        self.loader = loader
        self.indices = loader.indices
        self.seed = loader.seed
        self.distributed = loader.distributed
        self.sampler: Any = None

    @abstractmethod
    def sample_order(self, epoch: int) -> Any:
        """Return this process's sample ids for an epoch, in order.

        Args:
            epoch: The epoch's number, counting from 0.
        """
