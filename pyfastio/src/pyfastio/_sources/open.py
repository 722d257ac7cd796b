"""Picking the source for a path or an object. Most formats are imported only once they are met."""

import os
import re
from collections.abc import Mapping
from typing import Any, TypeGuard

from .._base.errors import DataError, UsageError
from .._base.paths import absolute, unlimited
from .._media.audio.codec import SOUND_EXTENSIONS
from .._media.kinds import FILE_EXTENSIONS, extension_of
from .folder.advice import FORMAT_ADVICE
from .folder.audio import AudioFolder
from .folder.guess import holds_mostly
from .folder.images import ImageFolder
from .lists import warn_if_datasets
from .manifest.suffixes import SUFFIXES as MANIFEST_SUFFIXES
from .manifest.suffixes import is_kaldi_list
from .packed.file import PackedFile
from .packed.set import open_set
from .packed.set_index import SET_INDEX, UNFINISHED
from .python import PythonDataset
from .source import Source
from .tar.patterns import SUFFIXES as TAR_SUFFIXES
from .tar.patterns import means_tars

# A file with one of these is opened by its name, so it cannot be a packed file.
OTHER_SUFFIXES = (*TAR_SUFFIXES, *MANIFEST_SUFFIXES, ".npy")
_ADVICE = dict.fromkeys(FILE_EXTENSIONS, "For images or sounds, give their folder") | FORMAT_ADVICE


def is_url(source: object) -> TypeGuard[str]:
    return isinstance(source, str) and re.match(r"[a-zA-Z][\w+.-]+://", source) is not None


def _lists_tars(source: object) -> bool:
    return (
        isinstance(source, list | tuple)
        and len(source) > 0
        and all(
            isinstance(item, str | os.PathLike) and os.fsdecode(item).lower().endswith(TAR_SUFFIXES)
            for item in source
        )
    )


def _refuse_fields(title: str, fields: Mapping[str, Any] | None) -> None:
    if fields is not None:
        raise UsageError(f"{title} has its own fields, so `fields` cannot declare them")


def _open_tars(pattern: Any, fields: Mapping[str, Any] | None, scratch: str | None) -> Source:
    from .tar.source import TarShards

    return TarShards(pattern, fields=fields, decompress_to=scratch)


def _open_folder(path: str, fields: Mapping[str, Any] | None, scratch: str | None) -> Source:
    if any(
        os.path.lexists(os.path.join(unlimited(path), name)) for name in (SET_INDEX, UNFINISHED)
    ):
        _refuse_fields(path, fields)
        return open_set(path)
    if means_tars(path):
        return _open_tars(path, fields, scratch)
    if holds_mostly(path, [".npy"]):
        from .npy.files import NumpyFiles

        return NumpyFiles(path, fields=fields)
    if holds_mostly(path, SOUND_EXTENSIONS):
        _refuse_fields(path, fields)
        return AudioFolder(path)
    return ImageFolder._declared(path, fields or {})


def _open_file(path: str, fields: Mapping[str, Any] | None, scratch: str | None) -> Source:
    """`path` names a file, or is a pattern that matches tars."""
    from .beton.source import BetonFile, is_beton
    from .npy.finding import is_npy

    if os.path.isfile(unlimited(path)) and is_beton(path):
        return BetonFile(path, fields or {})
    if means_tars(path):
        return _open_tars(path, fields, scratch)
    if re.search(r"[*{]", path) and not os.path.lexists(unlimited(path)):
        raise DataError(f"cannot open {path}: there is no such file, and a pattern must match tars")
    if is_npy(path):
        from .npy.rows import NumpyRows

        return NumpyRows(path, fields=fields)
    is_table = path.lower().endswith(MANIFEST_SUFFIXES) and os.path.basename(path) != SET_INDEX
    if is_table or is_kaldi_list(path):
        from .manifest.source import Manifest

        return Manifest(path, fields=fields)
    _refuse_fields(path, fields)
    try:
        return PackedFile(path)
    except DataError as error:
        if os.path.isfile(unlimited(path)) and (advice := _ADVICE.get(extension_of(path))):
            raise DataError(f"{error}. {advice}") from None
        raise


def _open_local(source: Any, fields: Mapping[str, Any] | None, scratch: str | None) -> Source:
    """Open anything but a URL. Compressed tars need a `scratch` folder for plain copies."""
    if isinstance(source, Source):
        _refuse_fields(source._title, fields)
        return source
    if isinstance(source, str | bytes | os.PathLike):
        if not (given := os.fsdecode(source)):  # as from a shell variable that is not set
            raise UsageError("the source's path is empty; for the current folder, give '.'")
        path = absolute(given)
        opener = _open_folder if os.path.isdir(unlimited(path)) else _open_file
        return opener(path, fields, scratch)
    if _lists_tars(source):
        return _open_tars(source, fields, scratch)
    if not (hasattr(source, "__len__") and hasattr(source, "__getitem__")):
        raise UsageError(
            f"cannot load from a {type(source).__name__}: give a path, or an object with "
            "__len__ and __getitem__"
        )
    if fields is None:
        warn_if_datasets(source)
    return PythonDataset(source, fields)


def open_to_pack(source: Any, scratch: str) -> Source:
    """Packing reads everything once, so it can afford to decompress tars first."""
    return open(source) if is_url(source) else _open_local(source, None, scratch)


def open(
    source: Any,
    *,
    fields: Mapping[str, Any] | None = None,
    storage_options: Mapping[str, Any] | None = None,
    disk_cache: str | os.PathLike[str] | None = None,
    disk_cache_size: int | None = None,
) -> Source:
    """Return the `fio.Source` for a path, a URL or a Python dataset.

    `fio.Loader` and `fio.pack` call it, so you need it only for its options, or to look at samples.
    What it is given decides the source:

    - A folder: `fio.ImageFolder`; or `fio.AudioFolder` or `fio.NumpyFiles`, if it holds mostly
      sound files or `.npy` files.
    - A tar, a list, glob or brace pattern of tars, or a folder that holds only tars:
      `fio.TarShards`.
    - A `.csv`, `.tsv`, `.tab`, `.txt`, `.lst`, `.list`, `.jsonl`, `.ndjson` or `.json` file, or a
      list in a data folder of Kaldi's: `fio.Manifest`.
    - A `.npy` file: `fio.NumpyRows`.
    - One of FFCV's `.beton` files, whatever its name: the fields that it stores
      (docs/from-ffcv.md#beton-files).
    - Any other file, or the folder of a sharded set: what `fio.pack` or `fio.Writer` stored.
    - An `s3://`, `gs://` or `https://` URL: a packed file or a set (docs/storage.md#urls).
    - An object with `__len__` and `__getitem__`: a Python dataset (docs/guide.md#your-own-dataset).

    Args:
        source: One of those. A `fio.Source` is returned as it is.
        fields: Kinds from `fio.fields` by name, except for packed data, folders of sounds and a
            source that is open already. A Python dataset otherwise uses its own `fields`
            attribute, or infers them from the first sample that loads. For a `.beton` file they
            are the layouts of custom fields.
        storage_options: For a URL: fsspec's settings, such as credentials and an endpoint.
        disk_cache: For a URL: a local folder that keeps what is downloaded, which ranks and later
            runs share (docs/storage.md#the-disk-cache).
        disk_cache_size: That folder's limit in bytes. Give both or neither.

    Example:
        with fio.open("photos/train", fields={"image": fio.fields.Image(channels=1)}) as source:
            assert source[0]["image"].shape[-1] == 1
    """
    if not is_url(source):
        if (storage_options, disk_cache, disk_cache_size) != (None,) * 3:
            raise UsageError("storage_options, disk_cache and disk_cache_size are for URLs")
        return _open_local(source, fields, None)
    if source.lower().endswith(TAR_SUFFIXES):
        return _open_tars(source, None, None)  # It says what to do instead
    from .packed.url import open_url

    _refuse_fields("a URL", fields)
    return open_url(source, storage_options or {}, disk_cache, disk_cache_size)
