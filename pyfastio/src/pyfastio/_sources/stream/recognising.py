"""Telling an iterable of samples from what `fio.open` takes, and from iterables of other things."""

import io
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..._base.doubts import warn
from ..._base.errors import UsageError
from ..._data.fields import Audio, Bytes, Field, Image, Mask, Text
from ..._media.kinds import FILE_EXTENSIONS, extension_of, media_kind
from ..._system.platform import unlimited
from ..formats import FORMATS
from ..source import Source

_SUFFIXES = (*FILE_EXTENSIONS, ".fio", ".beton", *(s for each in FORMATS for s in each.suffixes))


def _defined_in(value: Any, method: str) -> str | None:
    """The module whose class gives the value that method."""
    owners = (kind for kind in type(value).__mro__ if method in vars(kind))
    return next((kind.__module__ for kind in owners), None)


def is_streaming_dataset(value: Any) -> bool:
    names = ((kind.__module__, kind.__name__) for kind in type(value).__mro__)
    return ("datasets.iterable_dataset", "IterableDataset") in names


def is_stream(value: Any) -> bool:
    if not isinstance(value, Iterable) or isinstance(value, os.PathLike):
        return False
    if is_streaming_dataset(value):
        return True
    # torch's IterableDataset inherits a __getitem__ that only raises.
    indexable = _defined_in(value, "__getitem__") not in (None, "torch.utils.data.dataset")
    return not (indexable and hasattr(value, "__len__"))


def refuse_unless_samples(value: Any) -> None:
    if isinstance(value, io.IOBase):
        raise UsageError("an open file is no iterable of samples; give its path")
    if getattr(value, "batch_sampler", None) is not None:
        raise UsageError(f"a {type(value).__name__} gives batches, not samples; pack its dataset")


def _names_data(item: Any) -> bool:
    if isinstance(item, str):
        return item.lower().endswith(_SUFFIXES)
    return isinstance(item, os.PathLike | Source)


def refuse_if_paths(title: str, head: Sequence[Any]) -> None:
    """What a glob gives would be packed as text."""
    if head and all(map(_names_data, head)):
        raise UsageError(
            f"{title} gives paths or sources, such as {head[0]!r}, and not samples. For tars, give "
            "a list, as from sorted(...); for other files, fio.Parquet or fio.Files of that list. "
            "If the paths are the samples, pass `fields`"
        )


def warn_if_only_paths(title: str, fields: Mapping[str, Field], sample: Mapping[str, Any]) -> None:
    """Beside a picture or a sound, a path is only a note of where it came from."""
    if any(isinstance(kind, Image | Audio | Bytes) for kind in fields.values()):
        return
    for name, value in sample.items():
        if isinstance(fields.get(name), Text) and isinstance(value, str | os.PathLike):
            kind = media_kind(name, extension_of(path := os.fsdecode(value)), exif=True)
            if isinstance(kind, Image | Mask | Audio) and os.path.isfile(unlimited(path)):
                warn(
                    f"{title}: field {name!r} names files, such as {path!r}, but only their paths "
                    f"will be stored. To store the files, declare it as fio.fields."
                    f"{type(kind).__name__} in `fields`; to keep the paths, as fio.fields.Text"
                )
