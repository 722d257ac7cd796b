"""Whatever `fio.apply` is given, as a source of one sample."""

import io
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._base.doubts import warn
from .._base.errors import BlameField, RowError, UsageError
from .._data.fields import Audio, Field, Image, Mask, checked_fields, is_field_name
from .._media.arrays import as_array
from .._media.codec import BYTES, EncodedFile
from .._media.given_files import given_file, is_file_cell
from .._media.image.codecs import is_pillow_image
from .._media.inner_dicts import flat_dict
from .._media.kinds import codec_of, extension_by_signature, extension_of, media_kind
from .._media.sample_kinds import infer_fields
from .._media.tiff.pages import SIGNATURES as TIFF_SIGNATURES
from .._media.tv_tensors import is_tv
from .._media.values import by_name, canonical_sample, infer_field, warn_of_doubtful_kinds
from .._sources.source import Source

_USUAL_KINDS: dict[str, Field] = {"image": Image(), "audio": Audio()}  # As folders name them.
_SIGNATURE_BYTES = 64


def is_lone(sample: Any) -> bool:
    """Whether it is one value, and not a dict of them."""
    return not isinstance(sample, Mapping) or is_file_cell(sample)


def _is_open_file(value: Any) -> bool:
    return hasattr(value, "read") and not is_pillow_image(value)


def _is_file(value: Any) -> bool:
    return isinstance(value, (str, os.PathLike, *BYTES)) or is_file_cell(value)


def _file_name(value: Any) -> str | None:
    if is_file_cell(value):
        value = value["path"]
    elif is_pillow_image(value):
        value = getattr(value, "filename", None)
    elif _is_open_file(value):
        value = getattr(value, "filename", None) or getattr(value, "name", None)
    return os.fsdecode(value) or None if isinstance(value, str | os.PathLike) else None


def _contents(value: Any) -> Any:
    """A file's bytes, read only once. Any other value stays as it is."""
    if not _is_open_file(value):
        return file.data if (file := given_file(value)) else value
    if isinstance(value, io.TextIOBase) or not isinstance(data := value.read(), BYTES):
        raise UsageError("a file must be open for plain reading of bytes, as by open(path, 'rb')")
    return bytes(data)


def _kind_by_signature(name: str, data: Any) -> Field | None:
    return media_kind(name, extension_by_signature(bytes(data[:_SIGNATURE_BYTES])) or "", True)


def _kind_of_pixels(value: Any) -> Field:
    shape, dtype = (array := as_array(value)).shape, array.dtype
    if array.ndim == 2:  # It is read as a grey file is.
        return Image(channels=3 if dtype == np.uint8 else 1, dtype=dtype)
    if array.ndim != 3:
        return infer_field(value)
    if shape[2] > 4 and shape[0] in (1, 3, 4):
        if not is_tv(value, "Image"):
            raise UsageError(
                f"an image must be (H, W, C), but {shape} seems to have its channels first; move "
                "them to the end, or declare fio.fields.Image(channels=...) in `fields`"
            )
        return Image(channels=shape[0], dtype=dtype)
    return Image(channels=shape[2], dtype=dtype)


def _kind_of_media(name: str, value: Any) -> Field:
    """The kind of a file's bytes, a Pillow image or an array, as a folder would have it."""
    usual = _USUAL_KINDS.get(name)
    if is_pillow_image(value):
        return media_kind(name, ".png", True) or Image()
    if isinstance(value, bytes):
        codec = codec_of(kind := usual or _kind_by_signature(name, value) or Image())
        return codec.settled_by_file(value, declared=False) if codec.unsettled else kind
    if isinstance(usual, Audio):
        shape = as_array(value).shape
        return Audio(channels=shape[1] if len(shape) == 2 else 1)
    return _kind_of_pixels(value)


def _is_media(name: str, value: Any) -> bool:
    """Whether a dict's value that nobody declared can only be a picture or a sound."""
    if name in _USUAL_KINDS and (_is_file(value) or hasattr(value, "shape")):
        return True
    return isinstance(value, os.PathLike) or _is_open_file(value) or is_pillow_image(value)


def _warn_if_file(name: str, value: Any) -> None:
    if isinstance(value, str):
        kind = media_kind(name, extension_of(value), True) if "." in value else None
    else:
        kind = _kind_by_signature(name, value) if isinstance(value, BYTES) else None
    if kind:
        warn(
            f"fio.apply returns {name!r} as it is, though it seems to be a file. In `fields`, "
            f"declare it as fio.fields.{type(kind).__name__} to load it, or as "
            f"fio.fields.{type(infer_field(value)).__name__} to keep it"
        )


def _for_lone_value(declared: dict[str, Field]) -> dict[str, Field]:
    """Of a source's kinds, the one that the value must have, if there is no doubt."""
    media = {n: kind for n, kind in declared.items() if isinstance(kind, Image | Mask | Audio)}
    return dict(media) if [kind.per for kind in media.values()] == [None] else declared


def _named(value: Any, declared: Mapping[str, Field], medium: str | None) -> dict[str, Any]:
    """A lone value, under the name that `fields` or else a folder gives it."""
    if len(declared) > 1:
        raise UsageError(
            f"fields has {list(declared)}, so the sample must be a dict of those; for a lone "
            "value, declare only its own field"
        )
    if declared:
        return dict.fromkeys(declared, value)
    if not (is_pillow_image(value) or isinstance(value, bytes) or hasattr(value, "shape")):
        raise UsageError(
            "fio.apply takes one path, file, Pillow image or array, or a dict of one sample's "
            f"values, not {value!r:.60}. For many samples, use fio.Loader"
        )
    is_sound = isinstance(value, bytes) and _kind_by_signature("", value) == Audio()
    return {medium or ("audio" if is_sound else "image"): value}


class OneSample(Source):
    """`medium` is "image" or "audio" if the pipeline takes only that."""

    def __init__(self, sample: Any, fields: Mapping[str, Any] | None, medium: str | None) -> None:
        declared = {} if fields is None else checked_fields(fields)
        declared = _for_lone_value(declared) if is_lone(sample) else declared
        self._declared_fields = frozenset(declared)
        self._files: dict[str, str] = {}  # The path of each field that has one.
        try:
            if is_lone(sample):
                given = self._lone_value(sample, declared, medium)
            else:
                flat = sample if declared.keys() <= sample.keys() else flat_dict(sample, declared)
                given = {name: value for name, value in flat.items() if is_field_name(name)}
            self._take(given, declared)
        except RowError as error:
            raise self._data_error(0, error)  # noqa: B904

    def _lone_value(
        self, value: Any, declared: Mapping[str, Field], medium: str | None
    ) -> dict[str, Any]:
        is_data = any(not codec_of(kind).takes_files for kind in declared.values())
        given = _named(value if is_data else _contents(value), declared, medium)
        if file := _file_name(value):
            self._files = dict.fromkeys(given, file)
        return given

    def _take(self, given: dict[str, Any], declared: Mapping[str, Field]) -> None:
        kinds = dict(declared)
        for name, value in given.items():
            with BlameField(name):
                if codec_of(kinds[name]).takes_files if name in kinds else _is_media(name, value):
                    given[name] = self._opened(name, value, kinds)
                elif name not in kinds:
                    _warn_if_file(name, value)
        others = {name: value for name, value in given.items() if name not in kinds}
        kinds |= infer_fields(others, iter(())) if others else {}
        if not kinds:
            raise UsageError("the sample has no values")
        values = by_name(given, kinds)
        self.fields = {}
        # Steps go by the first picture, so a whole declaration sets the order, as in a source.
        for name in [name for name in values if name in kinds] if kinds != declared else kinds:
            with BlameField(name):
                self.fields[name] = codec_of(kinds[name]).settled(values[name])
        self._sample = canonical_sample(self.fields, values)

    def _opened(self, name: str, value: Any, kinds: dict[str, Field]) -> Any:
        """A value as its codec takes it. If `kinds` lacks its kind, that is added."""
        contents = _contents(value)
        if file := _file_name(value):
            self._files[name] = file
        if name not in kinds:
            kinds[name] = _kind_of_media(name, contents)
            if isinstance(contents, bytes) and contents.startswith(TIFF_SIGNATURES):
                file_of = {name: [EncodedFile(contents)]}  # It may have more bands than RGB.
                warn_of_doubtful_kinds(self._title, {name: kinds[name]}, file_of.__getitem__)
        if is_pillow_image(contents) and getattr(kinds[name], "exif", False):
            from .._media.image.pillow_files import turned_upright

            return turned_upright(contents)
        return contents

    def __len__(self) -> int:
        return 1

    @property
    def _title(self) -> str:
        return " and ".join(self._files.values()) or "the sample"

    def _describe(self, index: int) -> str:
        return self._title

    def _name(self, index: int) -> str | None:
        return next(iter(self._files.values()), None)

    def _values(self, index: int, names: Sequence[str]) -> dict[str, Any]:
        return {name: self._sample[name] for name in names}
