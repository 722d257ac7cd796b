"""Picking the source for a path or an object. `formats` has the table that it goes by."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from .._base.errors import DataError, UsageError
from .._base.foreign_types import is_foreign
from .._base.paths import absolute
from .._base.urls import is_url
from .._media.kinds import extension_of
from .._system.platform import unlimited
from .finding import Access, is_pattern
from .folder.guess import holds_mostly
from .formats import (
    ADVICE,
    FORMATS,
    TABLES,
    TARS,
    format_listed,
    format_named,
    local_opener,
    open_loose_files,
    open_table,
    open_tars,
    refuse_fields,
)
from .hf_dataset.recognising import is_plain_dataset, refuse_unless_one_table
from .lists import refuse_if_patterns, warn_if_datasets
from .options import Options, Unopened
from .packed.file import PackedFile
from .packed.recognising import starts_as_packed
from .packed.set import open_set
from .packed.set_index import SET_INDEX, UNFINISHED
from .python import PythonDataset
from .roots import Root
from .source import Source


def _open_folder(path: str, options: Options) -> Source:
    if any(
        os.path.lexists(os.path.join(unlimited(path), name)) for name in (SET_INDEX, UNFINISHED)
    ):
        refuse_fields(path, options)
        options.check("a packed set")
        return open_set(path)
    for format in FORMATS:
        if format.is_sharded and format.many and format.means and format.means(path):
            return format.many(path, options, Access())
    return open_loose_files(Root(path), partial(holds_mostly, path), options)


def _open_file(path: str, options: Options) -> Source:
    """`path` names a file, or is a pattern."""
    from .beton.source import BetonFile, is_beton

    if os.path.isfile(unlimited(path)) and is_beton(path):
        options.check("a .beton file")
        return BetonFile(path, options.fields or {})
    if not starts_as_packed(path) and (opener := local_opener(path)):
        return opener(path, options, Access())
    if is_pattern(path):
        raise DataError(
            f"cannot open {path}: it matches no tars, Parquet or .npy files, images or sounds. "
            "fio.Files takes a pattern of any other files"
        )
    refuse_fields(path, options)
    options.check("a packed file")
    try:
        return PackedFile(path)
    except DataError as error:
        if os.path.isfile(unlimited(path)) and (advice := ADVICE.get(extension_of(path))):
            raise DataError(f"{error}. {advice}") from None
        raise


def _open_local(source: Any, options: Options) -> Source:
    if isinstance(source, Source):
        refuse_fields(source._title, options)
        return source
    if isinstance(source, str | bytes | os.PathLike):
        if not (given := os.fsdecode(source)):  # as from a shell variable that is not set
            raise UsageError("the source's path is empty; for the current folder, give '.'")
        path = absolute(given)
        opener = _open_folder if os.path.isdir(unlimited(path)) else _open_file
        return opener(path, options)
    if is_plain_dataset(source):
        from .hf_dataset.source import HuggingFaceDataset

        return HuggingFaceDataset(source, options.fields)
    refuse_unless_one_table(source)
    if is_foreign(source, "torch.utils.data", "Dataset"):
        from .combined.torch_wrappers import open_torch_wrapper

        if (wrapper := open_torch_wrapper(source, options.fields)) is not None:
            return wrapper
    if not (hasattr(source, "__len__") and hasattr(source, "__getitem__")):
        raise UsageError(
            f"cannot load from a {type(source).__name__}: give a path, or an object with "
            "__len__ and __getitem__. An iterable of samples can be stored with fio.pack first"
        )
    refuse_if_patterns(source)
    if options.fields is None:
        warn_if_datasets(source)
    return PythonDataset(source, options.fields)


def open_with(source: Any, options: Options, access: Access) -> Source:
    if isinstance(source, Unopened):
        source, options = source.path, replace(options, extra=source.extra)
    if is_url(source):
        from .open_url import open_url  # Its client is slow to import.

        return open_url(source, options, access)
    # Any other list is a Python dataset, as programs rely on.
    if (listed := format_listed(source)) is TARS:
        return open_tars(source, options, access)
    if access == Access():
        return _open_local(source, options)
    if isinstance(source, str | os.PathLike) and format_named(os.fsdecode(source)) is TABLES:
        return open_table(source, options, access)  # Its cells may be URLs.
    if listed:
        raise UsageError(
            "this list would be a Python dataset of text, which takes no storage_options or disk "
            "cache. To read its files, give it to fio.Parquet, fio.NumpyFiles or fio.Files"
        )
    raise UsageError("storage_options, disk_cache and disk_cache_size are for URLs")


def open_to_load(source: Any, lenient: bool) -> Source:
    return open_with(source, Options(lenient=lenient), Access())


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
    - A glob or brace pattern of images or sounds: `fio.Files`.
    - A Parquet file, or a pattern or folder of them: `fio.Parquet`.
    - A `.npy` file: `fio.NumpyRows`. A pattern of them: `fio.NumpyFiles`.
    - A `.yaml` or `.yml` file: the training split of `fio.Yolo`.
    - One of FFCV's `.beton` files, whatever its name: the fields that it stores
      (docs/from-ffcv.md#beton-files).
    - Any other file, or the folder of a sharded set: what `fio.pack` or `fio.Writer` stored.
    - An `s3://`, `gs://` or `https://` URL: as for the path of a local copy (docs/storage.md#urls).
    - A Hugging Face `datasets.Dataset`: its table, read directly (docs/hugging-face.md).
    - torch's `Subset` or `ConcatDataset` of sources: those, read directly
      (docs/combining.md#torchs-wrappers).
    - An object with `__len__` and `__getitem__`: a Python dataset (docs/guide.md#your-own-dataset).
      So is a list of paths, unless they are all tars.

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
    return open_with(source, Options(fields), Access(storage_options, disk_cache, disk_cache_size))
