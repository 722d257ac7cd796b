"""Files that patterns or lists name, with a field for each."""

import os
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from ..._base import arguments
from ..._base.doubts import warn
from ..._base.errors import DataError, UsageError
from ..._base.urls import is_url
from ..._data.fields import Field, Text, is_field_name
from ..._media.kinds import declared_fields
from ..._storage.whole_files import FileList
from ..._system.file import AnyPath
from ..finding import Access, checked_patterns
from ..folder.files import FileFolder
from ..folder.pairing import checked_unpaired, report_unpaired
from ..folder.texts import FieldFiles
from ..manifest.inference import usual_name
from .choosing import Choice, commonest_extension, kind_of
from .finding import Finder, Matched
from .on_disk import OnDisk
from .partners import Samples

_Patterns = AnyPath | Iterable[AnyPath]


def _finder(texts: Collection[list[str]], access: Access) -> Finder:
    """`texts` has the patterns of each field."""
    if len({is_url(own[0]) for own in texts}) > 1:
        raise UsageError("give either paths or URLs for all the fields")
    if is_url((named := [text for own in texts for text in own])[0]):
        from .at_urls import AtUrls  # Its client is slow to import.

        return AtUrls(named, access)
    access.refuse_if_given()
    return OnDisk()


def _renamed(found: Mapping[str, Matched], rename: Mapping[str, str]) -> dict[str, Matched]:
    if unknown := [old for old in rename.values() if old not in found]:
        raise UsageError(f"rename names {unknown[0]!r}, but the fields are {list(found)}")
    result: dict[str, Matched] = {}
    for old, files in found.items():
        for name in [new for new in rename if rename[new] == old] or [old]:
            if result.setdefault(name, files) is not files:
                raise UsageError(f"rename gives two fields the name {name!r}")
    return result


def _lone_name(files: Matched, declared: Mapping[str, Field], rename: Mapping[str, str]) -> str:
    """The name, before `rename`, of the one field of a pattern that is in no dict."""
    if len(declared) > 1:
        raise UsageError(f"give a dict with a pattern for each of the fields {list(declared)}")
    for name in declared:
        return rename.get(name, name)
    kind = kind_of("", commonest_extension(Choice({"": files}, {}).files[""]), True)
    return "text" if kind == Text() else usual_name(kind)


def _files_by_field(
    finder: Finder,
    texts: Mapping[str, list[str]],
    declared: Mapping[str, Field],
    rename: Mapping[str, str],
) -> dict[str, Matched]:
    """Among `texts`, a pattern that was in no dict has an empty name."""
    found = {}
    for name, own in texts.items():
        files = finder.matched(own)
        found[name or _lone_name(files, declared, rename)] = files
    found = _renamed(found, rename)
    if unknown := [name for name in declared if name not in found]:
        raise UsageError(f"fields declares {unknown[0]!r}, but the fields are {list(found)}")
    choice = Choice(found, declared)
    for doubt in choice.doubts():
        warn(doubt)
    return choice.files


class Files(FileFolder):
    """The files of a glob, a folder or a list; or of several, paired by stem.

    A file's extension tells its kind, as in a tar: an image, a sound, a `.npy` array, `.txt` or
    `.json`. Images are a `Mask` if their field's name says `mask` or `seg`. Partners have the same
    path but for the extension, or else the same text where their patterns have wildcards
    (docs/files.md#paired-files).

    Args:
        patterns: A glob, which may have `**` and braces; a folder, with its subfolders; or a list
            of files or of those, which keeps its order. They may be URLs. The field is `image`,
            `audio`, `text` or `data`. Or a dict of these by field, whose first gives the samples'
            order and names.
        fields: The kinds of any of the fields, as in `{"label": fio.fields.Mask}`. The others
            stay, as in `fio.NumpyFiles`. Without a dict of patterns, it also names the one field.
        rename: A field's new name, and its old one, as in `{"photo": "image"}`. If `fields` is
            given too, it uses the new name.
        exif: Whether photos are turned upright, as their EXIF orientation says.
        unpaired: With `"raise"`, a file with no partner is a `fio.DataError`. With `"skip"` it is
            left out, and named in a warning.
        encoding: Python's name for the encoding of text files. UTF-8, UTF-16, UTF-32 and
            Windows-1252 are detected, the last with a warning.
        storage_options: For URLs: fsspec's settings, such as credentials and an endpoint.
        disk_cache: For URLs: a local folder that keeps what is downloaded.
        disk_cache_size: That folder's limit in bytes. Give both or neither.

    Example:
        photos = fio.Files("photos/train/**/*.jpg")
        pairs = fio.Files({"image": "streets/images", "mask": "streets/masks/*_mask.png"})
        batch = fio.Loader(pairs, 2, pipeline=[T.RandomResizedCrop(32)]).peek()
    """

    _unchecked_counts = True

    def __init__(
        self,
        patterns: _Patterns | Mapping[str, _Patterns],
        *,
        fields: Mapping[str, Any] | None = None,
        rename: Mapping[str, str] | None = None,
        exif: bool = True,
        unpaired: str = "raise",
        encoding: str | None = None,
        storage_options: Mapping[str, Any] | None = None,
        disk_cache: str | os.PathLike[str] | None = None,
        disk_cache_size: int | None = None,
    ) -> None:
        declared, unpaired = declared_fields(fields, exif) or {}, checked_unpaired(unpaired)
        rename = arguments.renaming(rename, "{'photo': 'image'}")
        if isinstance(patterns, Mapping) and not (patterns and all(map(is_field_name, patterns))):
            raise UsageError(f"patterns needs the names of fields as keys, not {list(patterns)}")
        given = patterns if isinstance(patterns, Mapping) else {"": patterns}
        texts = {name: checked_patterns(pattern) for name, pattern in given.items()}
        finder = _finder(texts.values(), Access(storage_options, disk_cache, disk_cache_size))
        try:
            files = _files_by_field(finder, texts, declared, rename)
            self._pattern = next(iter(files.values())).title
            lists = self._paired(files, unpaired)
            self._store = store = finder.store(self._pattern, list(lists.values()))
            self._cells = {
                name: FieldFiles(store, number, own, encoding)
                for number, (name, own) in enumerate(lists.items())
            }
            self._files, self._partners = lists.pop(next(iter(lists))), lists
            guessed = {n: kind_of(n, commonest_extension(own), exif) for n, own in files.items()}
            self.fields = guessed | declared
            self._settle_fields(declared)
        except BaseException:
            finder.close()
            raise

    def _paired(self, files: Mapping[str, Matched], unpaired: str) -> dict[str, FileList]:
        samples = Samples(files)
        if not all(samples.names.values()):
            examples = " and ".join(f"{each.names[0]!r} of {n!r}" for n, each in files.items())
            raise DataError(
                f"cannot open {self._title}: no file has a partner in every field, as with "
                f"{examples}. Partners have one stem, or differ only in what their patterns spell "
                "out, as with '*.jpg' and '*_mask.png'"
            )
        report_unpaired(self._title, list(samples.faults()), unpaired)
        return {name: FileList.of(files[name].root, samples.names[name]) for name in files}

    @property
    def _title(self) -> str:
        return self._pattern
