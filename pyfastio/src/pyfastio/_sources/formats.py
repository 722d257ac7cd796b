"""The formats that `fio.open` knows by their files' names. Each is imported once it is met."""

import os
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from .._base.errors import UsageError
from .._base.urls import title_of
from .._media.audio.codec import SOUND_EXTENSIONS
from .._media.image.signatures import IMAGE_EXTENSIONS
from .._media.kinds import FILE_EXTENSIONS, extension_of
from .files.guess import means_media
from .finding import Access, is_pattern
from .folder.advice import FORMAT_ADVICE
from .folder.audio import AudioFolder
from .folder.images import ImageFolder
from .manifest.suffixes import SUFFIXES as MANIFEST_SUFFIXES
from .manifest.suffixes import is_kaldi_list
from .options import Options
from .packed.set_index import SET_INDEX
from .parquet.recognising import SUFFIXES as PARQUET_SUFFIXES
from .parquet.recognising import means_parquet
from .roots import Root
from .source import Source
from .tar.patterns import SUFFIXES as TAR_SUFFIXES
from .tar.patterns import means_tars
from .yolo import SUFFIXES as YAML_SUFFIXES

Opener = Callable[[Any, Options, Access], Source]

# For a file that is taken for a packed one, and is not.
ADVICE = dict.fromkeys(FILE_EXTENSIONS, "For images or sounds, give their folder") | FORMAT_ADVICE
ADVICE |= dict.fromkeys((".bin", ".idx"), "For a file of tokens, call fio.Tokens(path, length)")


class Format(NamedTuple):
    suffixes: tuple[str, ...]
    one: Opener | None  # It takes a single file.
    many: Opener | None  # It takes a pattern.
    # On this machine it is cheap to look into a file or a folder, so this decides, and not names.
    means: Callable[[str], bool] | None = None
    is_sharded: bool = False  # Whether `many` also takes a folder.

    def opener(self, path: str) -> Opener | None:
        return self.many if is_pattern(path) else self.one


def refuse_fields(title: str, options: Options) -> None:
    if options.fields is not None:
        raise UsageError(f"{title} has its own fields, so `fields` cannot declare them")


def open_tars(pattern: Any, options: Options, access: Access) -> Source:
    from .tar.source import TarShards

    own = {"fields": options.fields, "decompress_to": options.scratch}
    return options.open(TarShards, pattern, **own, **access.given())


def open_parquet(pattern: Any, options: Options, access: Access) -> Source:
    from .parquet.source import Parquet

    return options.open(Parquet, pattern, fields=options.fields, **access.given())


def _open_files(pattern: Any, options: Options, access: Access) -> Source:
    from .files.source import Files

    return options.open(Files, pattern, fields=options.fields, **access.given())


def _open_rows(path: Any, options: Options, access: Access) -> Source:
    from .npy.rows import NumpyRows

    return options.open(NumpyRows, path, fields=options.fields, **access.given())


def _open_arrays(files: Any, options: Options, access: Access) -> Source:
    from .npy.files import NumpyFiles

    return options.open(NumpyFiles, files=files, fields=options.fields, **access.given())


def _open_yolo(path: Any, options: Options, access: Access) -> Source:
    from .yolo.source import Yolo

    refuse_fields(title_of(path), options)
    return options.open(Yolo, path)


def open_table(path: Any, options: Options, access: Access) -> Source:
    from .manifest.source import Manifest

    return options.open(Manifest, path, fields=options.fields, **access.given())


def _means_media(path: str) -> bool:
    # Looking for tars among a million pictures would be slow, and `*.jpg` matches none.
    return means_media(path) and (extension_of(path) in FILE_EXTENSIONS or not means_tars(path))


def _means_table(path: str) -> bool:
    return format_named(path) is TABLES or is_kaldi_list(path)


MEDIA = Format(tuple(IMAGE_EXTENSIONS | SOUND_EXTENSIONS), None, _open_files, _means_media)
TARS = Format(TAR_SUFFIXES, open_tars, open_tars, means_tars, is_sharded=True)
PARQUET = Format(PARQUET_SUFFIXES, open_parquet, open_parquet, means_parquet, is_sharded=True)
ARRAYS = Format((".npy",), _open_rows, _open_arrays)
YOLO = Format(YAML_SUFFIXES, _open_yolo, None)
TABLES = Format(MANIFEST_SUFFIXES, open_table, None, _means_table)
FORMATS = (MEDIA, TARS, PARQUET, ARRAYS, YOLO, TABLES)  # A path is put to them in this order.

# Packing to a file with one of these is most likely a slip, which would overwrite a source.
SOURCE_SUFFIXES = TARS.suffixes + ARRAYS.suffixes + TABLES.suffixes


def format_named(path: str) -> Format | None:
    name = title_of(path).lower()
    if os.path.basename(name) == SET_INDEX:
        return None
    return next((format for format in FORMATS if name.endswith(format.suffixes)), None)


def local_opener(path: str) -> Opener | None:
    """For a file or a pattern."""
    for format in FORMATS:
        if format.means(path) if format.means else format_named(path) is format:
            return format.many if format is MEDIA else format.opener(path)
    return None


def format_listed(items: object) -> Format | None:
    """The format of the files in a list, if they all have the same."""
    if not isinstance(items, list | tuple) or not items:
        return None
    formats = (
        format_named(os.fsdecode(item)) if isinstance(item, str | os.PathLike) else None
        for item in items
    )
    first = next(formats)
    return first if first and all(format is first for format in formats) else None


def open_loose_files(
    root: Root, holds_mostly: Callable[[Collection[str]], bool], options: Options
) -> Source:
    """A folder that has a file for each sample. `holds_mostly` takes extensions."""
    if holds_mostly(ARRAYS.suffixes):
        from .npy.files import NumpyFiles

        return options.open(NumpyFiles, root, fields=options.fields)
    if holds_mostly(SOUND_EXTENSIONS):
        refuse_fields(root.title, options)
        return options.open(AudioFolder, root)
    return options.open(ImageFolder, root, fields=options.fields or None)
