"""Fields whose values are whole files, wherever those lie: their kinds and their columns."""

import dataclasses
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._base.errors import BlameField, RowError, map_rows
from .._data.columns import Column
from .._data.fields import Array, Audio, Field, Image, Keypoints, Mask, Numeric, checked_fields
from .._native import ffi, lib
from .._sources.folder.images import IMAGE_EXTENSIONS, FileContents
from .._sources.source import Source
from .audio.column import Sounds
from .decoding import collate, decode_value, image_column, probe, runs_in_c
from .image.column import IMAGE
from .npy import MAGIC as NPY_MAGIC
from .npy import array_in, parse_header
from .values import EncodedFile, numeric_value, settle_field

SOUND_EXTENSIONS = {".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".sph"}
FILE_EXTENSIONS = {*IMAGE_EXTENSIONS, *SOUND_EXTENSIONS, ".npy"}
_MASK_NAME = re.compile(r"(?<![a-z])(masks?|seg|segmentation)(?![a-z])")
_TRIES = 64


def extension_of(name: str) -> str:
    """With its dot, in lower case."""
    return "." + name.rpartition(".")[2].lower()


def media_kind(field_name: str, extension: str, exif: bool) -> Field | None:
    if extension in IMAGE_EXTENSIONS:
        lossless = not extension.startswith((".jp", ".jf"))
        return Mask() if lossless and _MASK_NAME.search(field_name.lower()) else Image(exif=exif)
    if extension in SOUND_EXTENSIONS:
        return Audio()
    return Array() if extension == ".npy" else None


def declared_fields(fields: Mapping[str, Any] | None, exif: bool) -> dict[str, Field] | None:
    """A source's `exif=False` holds for the images that are declared, too."""
    if fields is None:
        return None
    return {
        name: dataclasses.replace(kind, exif=False)
        if isinstance(kind, Image) and not exif
        else kind
        for name, kind in checked_fields(fields).items()
    }


def _load_array(data: bytes) -> np.ndarray:
    header = parse_header(data)
    return array_in(data, header).astype(header.dtype, copy=False)


def file_value(field: Field, data: bytes) -> Any:
    """The canonical value of an image, a sound, a .npy file, or plain bytes."""
    if not isinstance(field, Numeric):
        return data
    if isinstance(field, Image | Mask | Audio) and not data.startswith(NPY_MAGIC):
        return EncodedFile(data)
    return numeric_value(field, _load_array(data))


def contents_of(files: FileContents) -> list[bytes]:
    pairs = zip(files[0].tolist(), files[1].tolist(), strict=True)
    return [ffi.unpack(ffi.cast("char *", start), size) for start, size in pairs]


def files_column(field: Field, files: FileContents) -> Column:
    if isinstance(field, Image) and runs_in_c(field):
        images = np.zeros(len(files[0]), IMAGE)
        images["data"], images["size"], owners = files
        probe(images)
        others = images["data"][(images["encoding"] == lib.FASTIO_ENCODING_OTHER) & (files[1] > 0)]
        if not any(ffi.cast("char *", start)[0] == NPY_MAGIC[:1] for start in others.tolist()):
            return image_column(field, images, list(owners))
    if isinstance(field, Audio):
        return Sounds(field, *files, lambda kind, data: decode_value(kind, file_value(kind, data)))
    return collate(field, map_rows(lambda data: file_value(field, data), contents_of(files)))


def settled(source: Source, name: str, sample: Callable[[int], Any], inferred: bool) -> Field:
    """The source's field, with what it leaves open taken from the first sample that is sound.

    `sample` gives a file's contents, or numbers. A sound that is `inferred`, not declared, also
    takes its channels from there.
    """
    field = source.fields[name]
    open_array = isinstance(field, Array | Keypoints) and None in (field._dtype, field._shape)
    if not (open_array or (isinstance(field, Audio) and field.sample_rate is None)):
        return field
    failures = []
    for index in range(min(len(source), _TRIES)):
        try:
            with BlameField(name):
                value = sample(index)
                if inferred and isinstance(field, Audio):
                    from .audio import decode as _sound

                    rate, channels = _sound.rate_and_channels(value)
                    return Audio(sample_rate=rate, channels=channels)
                is_array = open_array and isinstance(value, bytes)
                return settle_field(field, _load_array(value) if is_array else value)
        except RowError as error:
            failures.append(error)
    if not open_array:  # each bad sound is reported when it is read
        return field
    raise source._data_error(0, failures[0])
