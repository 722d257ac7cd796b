"""Samples as the `webdataset` library gives them: a key, and files by their extensions."""

import codecs
import contextlib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ..._base.errors import RowError
from ..._data.fields import NAME, Bytes, Field
from ..._media.codec import Codec
from ..._media.kinds import codec_of, extension_by_signature
from ..._media.objects import json_value
from ..folder.sample_files import file_kind, is_text

KEY = "__key__"


def are_members(iterable: Any, samples: Sequence[Any]) -> bool:
    """A step of the library's pipeline may have dropped the keys."""
    packages = {kind.__module__.partition(".")[0] for kind in type(iterable).__mro__}
    return "webdataset" in packages or any(isinstance(s, Mapping) and KEY in s for s in samples)


def name_and_rest(sample: Any) -> tuple[str | None, Any]:
    """Beside a key, entries such as `__url__` are the library's own, and are left out."""
    if not isinstance(sample, Mapping) or not (KEY in sample or NAME in sample):
        return None, sample
    name = sample.get(NAME, sample.get(KEY))
    own = {key for key in sample if KEY in sample and str(key)[:2] == "__" == str(key)[-2:]}
    rest = {key: value for key, value in sample.items() if key != NAME and key not in own}
    return "" if name is None else str(name), rest


def usual_values(samples: Sequence[Any]) -> dict[str, list[Any]]:
    """The values of each member that at least half of the samples have, as in a tar."""
    dicts = [sample for sample in samples if isinstance(sample, Mapping)]
    counts = Counter(key for sample in dicts for key in sample)
    usual = (key for key, count in counts.items() if 2 * count >= len(dicts))
    return {key: [sample[key] for sample in dicts if key in sample] for key in usual}


def kind_of_files(name: str, files: Sequence[bytes]) -> Field:
    """By the extension that is the field's name or, if that was renamed, by their bytes."""
    kind = file_kind(name, name, exif=True)
    extensions = Counter(map(extension_by_signature, files))
    extension, count = extensions.most_common(1)[0]
    if kind == Bytes() and extension and 2 * count > len(files):
        return file_kind(name, extension, exif=True)
    return kind


def settled_by_files(kind: Field, files: Sequence[bytes], declared: bool) -> Field:
    for data in files if (codec := codec_of(kind)).unsettled else ():
        with contextlib.suppress(RowError):
            if is_text(codec, data):
                return codec.settled(json_value(data))
            return codec.settled_by_file(data, declared)
    return kind


def value_of_file(codec: Codec[Any], data: bytes) -> Any:
    if is_text(codec, data):
        return codec.from_text(data.removeprefix(codecs.BOM_UTF8))
    return codec.from_file(data)
