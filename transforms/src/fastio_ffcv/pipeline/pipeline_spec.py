"""Describing one output of a loader."""

from collections.abc import Iterable
from typing import Any

from .operation import Operation

__all__ = ["Pipeline", "PipelineSpec"]


class PipelineSpec:
    """One output of a loader, for when it is not simply the field of the same name.

    Args:
        source: The name of a field, or an operation of another pipeline to branch from.
        decoder: The decoder for a field. `None` is the field's default, unless `transforms` begins
            with one. A branch takes none.
        transforms: The operations and torch modules that follow.

    Example:
        from fastio_ffcv import Loader
        from fastio_ffcv.fields.decoders import RandomResizedCropRGBImageDecoder as Crop
        from fastio_ffcv.pipeline import PipelineSpec

        pipelines = {"image": [Crop((96, 96))], "small": PipelineSpec("image", Crop((32, 32)))}
        images, labels, small = next(iter(Loader("train.beton", 2, pipelines=pipelines)))
    """

    def __init__(
        self,
        source: str | Operation,
        decoder: Operation | None = None,
        transforms: Iterable[Any] | None = None,
    ) -> None:
        self.source = source
        self.decoder = decoder
        self.transforms = list(transforms or ())

    def __repr__(self) -> str:
        return f"PipelineSpec({self.source!r}, {self.decoder!r}, {self.transforms!r})"


class Pipeline(list[Any]):
    """A list of operations, which a loader takes as it takes any other list.

    Args:
        operations: The operations, in order.

    Example:
        from fastio_ffcv.fields.decoders import IntDecoder
        from fastio_ffcv.pipeline import Pipeline
        from fastio_ffcv.transforms import ToTensor

        pipelines = {"label": Pipeline([IntDecoder(), ToTensor()])}
    """

    def __init__(self, operations: Iterable[Any]) -> None:
        super().__init__(operations)

    @property
    def operations(self) -> list[Any]:
        """The list itself."""
        return self
