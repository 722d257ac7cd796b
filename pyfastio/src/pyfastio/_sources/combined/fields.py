"""The fields that several sources have together."""

import dataclasses
from collections.abc import Sequence

from ..._base.errors import UsageError
from ..._data.fields import Array, Audio, Field, Keypoints, describe_fields
from ..source import Source

_TO_CHOOSE = "open the sources with `fields` or `rename`, as in fio.TarShards(..., fields={...})"
_OF_PACKS = "A pack's fields cannot change, so pack its source again with those options"


def _holding_both(one: Field, other: Field) -> Field | None:
    """Kinds that differ only in what they accept give the same sort of values."""
    if isinstance(one, Audio) and isinstance(other, Audio):
        resample, remix = one.resample or other.resample, one.remix or other.remix
        if one.sample_rate == other.sample_rate:
            one, other = (
                dataclasses.replace(k, resample=resample, remix=remix) for k in (one, other)
            )
    elif isinstance(one, Array | Keypoints) and isinstance(other, Array | Keypoints):
        if one.shape and other.shape and len(one.shape) == len(other.shape):
            # An axis with two fixed lengths is more likely a mistake than one that varies.
            pairs = zip(one.shape, other.shape, strict=True)
            if all(ours == theirs or None in (ours, theirs) for ours, theirs in pairs):
                pairs = zip(one.shape, other.shape, strict=True)
                shape = tuple(ours if ours == theirs else None for ours, theirs in pairs)
                one, other = (dataclasses.replace(kind, shape=shape) for kind in (one, other))
    return one if one == other else None


def common_fields(sources: Sequence[Source]) -> dict[str, Field]:
    """They are in the first source's order. Those on request are kept only if all have them."""
    everywhere = set(sources[0].fields).intersection(*(source.fields for source in sources))

    def kept(source: Source) -> dict[str, Field]:
        lacking = set(source._on_request) - everywhere
        return {name: kind for name, kind in source.fields.items() if name not in lacking}

    first, fields = sources[0], kept(sources[0])
    for source in sources[1:]:
        if (own := kept(source)).keys() != fields.keys():
            raise UsageError(
                f"the sources must have the same fields, but {first._title} has "
                f"{describe_fields(first.fields)} and {source._title} has "
                f"{describe_fields(source.fields)}. To choose or rename them, {_TO_CHOOSE}. A "
                f"folder's captions need metadata=True. {_OF_PACKS}"
            )
        for name, kind in own.items():
            if kind == fields[name]:
                continue
            if (both := _holding_both(fields[name], kind)) is None:
                raise UsageError(
                    f"the sources must have the same fields, but {name!r} is "
                    f"{first.fields[name]} in {first._title} and {kind} in {source._title}. "
                    "Open them with one kind for it, by an option such as `fields`, `exif`, "
                    f"`sample_rate` or the `length` of tokens. {_OF_PACKS}"
                )
            fields[name] = both
    return fields
