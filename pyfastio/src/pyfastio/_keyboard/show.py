"""`fio.show`."""

from contextlib import nullcontext
from typing import Any

import PIL.Image

from .._base import arguments
from .._base.errors import UsageError
from .._loader.loader import Loader
from .._sources import open as _open
from .looking import sheet_of_loader, sheet_of_source


def show(loader_or_source: Any, *, count: int = 24) -> PIL.Image.Image:
    """Return a picture of a batch, with its boxes, masks, keypoints and labels.

    It is a Pillow image, which a notebook draws as a cell's value, and a script can `save`.
    `Normalize` is undone, and rows of padding are left out (docs/guide.md#looking-at-a-batch).

    Args:
        loader_or_source: A `fio.Loader`, of which it draws the batch that `peek` gives, leaving the
            epoch, the state and the stats as they were. Or anything that `fio.open` takes, of which
            it draws samples from all over.
        count: The most samples to draw.

    Example:
        pipeline = [T.RandomResizedCrop(224), T.Normalize(0.45, 0.225)]
        loader = fio.Loader("train.fio", 8, shuffle=True, pipeline=pipeline)
        fio.show(loader).save("batch.png")
    """
    count = arguments.integer("count", count, 1)
    # What Accelerate has prepared holds the loader.
    if isinstance(loader := getattr(loader_or_source, "_loader", loader_or_source), Loader):
        return sheet_of_loader(loader, count)
    if type(loader_or_source) is dict and 0 not in loader_or_source:
        raise UsageError(
            "fio.show takes a Loader or a source, since a dict does not say what its fields are. "
            "For a batch, give it the loader; for a sample, give it [sample]"
        )
    source = _open.open(loader_or_source)
    with nullcontext() if source is loader_or_source else source:
        return sheet_of_source(source, count)
