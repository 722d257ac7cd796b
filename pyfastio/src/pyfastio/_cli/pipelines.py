"""The standard pipeline, which fastio-transforms offers through an entry point."""

from collections.abc import Sequence
from importlib import metadata

from .._data.fields import Image
from .._pipeline.chunk_op import ChunkOp
from .._sources.source import Source

MISSING = "the fastio-transforms package is not installed"


def training_pipeline(images: Sequence[str | list[str]]) -> list[ChunkOp] | None:
    """The training steps for each field or list of fields by itself, as their sizes may differ."""
    for entry in metadata.entry_points(group="pyfastio.pipelines", name="training"):
        return [op for name in images for op in entry.load()(name)]
    return None


def image_fields(source: Source) -> list[str]:
    return [name for name, field in source.fields.items() if isinstance(field, Image)]
