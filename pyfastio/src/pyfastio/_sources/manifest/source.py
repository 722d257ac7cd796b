"""The samples that a CSV, TSV or JSON Lines file lists."""

import hashlib
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

import numpy as np

from ..._base import arguments
from ..._base.errors import DataError, RowError, UsageError, escaped
from ..._media.kinds import declared_fields
from ..._storage.sidecar import Indexing
from ..._system.listing import checked_classes, composed
from ..finding import Access
from ..stored import StoredSource
from .columns import Files, cells_of, servers_in
from .cutting import Stretches, checked_cut
from .locating import Locator
from .options import Options
from .parsing import indexing, parsed
from .places import Places


def checked_label_classes(classes: Iterable[str] | None) -> list[str] | Literal["sorted"] | None:
    if classes is None:
        return None
    if isinstance(classes, str) and classes == "sorted":
        return "sorted"
    names = checked_classes(classes)
    if len(set(map(composed, names))) < len(names):
        raise UsageError("classes holds a name twice")
    return names


def _checked_delimiter(delimiter: str | None) -> str | None:
    if delimiter is not None and (
        not isinstance(delimiter, str) or len(delimiter) != 1 or delimiter in '"\r\n'
    ):
        raise UsageError(f"delimiter must be one character, such as ';', not {delimiter!r}")
    return delimiter


class Manifest(StoredSource):
    """The samples that a CSV, TSV or JSON Lines file lists, with a field for each column.

    A column of paths gives the files that it names. So does a column of names without their
    extension, once it is declared as `Image`, `Mask`, `Audio` or `Array`. A column of URLs is text
    unless it is declared so. What the options leave open is detected.

    Args:
        path: The manifest's path or URL. Its columns may also be separated by semicolons, bars or
            spaces, and its JSON may be one array of objects. It may also be a list of LJSpeech,
            LibriSpeech or Kaldi (docs/sources.md#published-tables).
        fields: The columns to read, with their kinds, as in `{"image": fio.fields.Image}`. Names
            match whatever their case, spaces, `_` and `-`. With no header, they name all the
            columns in order. By default every column is read, and its values tell its kind.
        rename: A field's name, and the column that fills it, as in `{"label": "species"}`. If
            `fields` is given too, it uses the new name.
        root: The folder or URL where relative paths start. By default it is the manifest's own.
        classes: A list of names, or `"sorted"` for those that occur. `label` becomes a place in
            that list, which is kept as `classes`. Give a validation set the training set's.
        exif: Whether photos are turned upright, as their EXIF orientation says.
        header: Whether a row names the columns. It may have a title or comments above it.
        comments: Whether lines that look like `#` comments, and repeats of the header, are passed
            over. By default those that fit the table are samples, and a warning counts the others.
        delimiter: The one character between cells. `" "` stands for any run of spaces.
        decimal: The decimal mark of the numbers, `"."` or `","`.
        encoding: Python's name for the file's encoding. UTF-8, UTF-16, UTF-32 and Windows-1252
            are detected, the last with a warning.
        cut: Whether the columns `offset` and `duration` cut a stretch out of each sound, or the
            names of the fields that they cut (docs/speech.md#stretches-of-long-recordings). Pass
            `False` for clips that are cut already.
        storage_options: For URLs, as in `fio.open`. They go only to the hosts that `path` and
            `root` name (docs/storage.md#a-tables-files).
        disk_cache: For URLs, as in `fio.open`.
        disk_cache_size: For URLs, as in `fio.open`.

    Example:
        train = fio.Manifest("train.csv", classes="sorted")
        batch = fio.Loader(train, 2, pipeline=[T.CenterCrop(224)]).peek()
        images, names = batch["image"], [train.classes[label] for label in batch["label"]]
    """

    _unchecked_counts = True
    _fingerprinted_at_urls = True

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        fields: Mapping[str, Any] | None = None,
        rename: Mapping[str, str] | None = None,
        root: str | os.PathLike[str] | None = None,
        classes: Iterable[str] | None = None,
        exif: bool = True,
        header: bool | None = None,
        comments: bool | None = None,
        delimiter: str | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
        cut: bool | Iterable[str] = True,
        storage_options: Mapping[str, Any] | None = None,
        disk_cache: str | os.PathLike[str] | None = None,
        disk_cache_size: int | None = None,
    ) -> None:
        options = Options(
            fields=declared_fields(fields, exif),
            rename=arguments.renaming(rename, "{'image': 'path'}"),
            classes=checked_label_classes(classes),
            exif=exif,
            header=arguments.choice("header", header, (None, True, False)),
            comments=arguments.choice("comments", comments, (None, True, False)),
            delimiter=_checked_delimiter(delimiter),
            decimal=arguments.choice("decimal", decimal, (None, ".", ",")),
            encoding=encoding,
            cut=checked_cut(cut),
        )
        places = Places(path, root, Access(storage_options, disk_cache, disk_cache_size))
        self._path = places.title
        locator = Locator(self._path, places.root, root is not None, options)
        self.fields, values, self._lines, self.classes, clues, times = parsed(
            self._path, places.root, options, places.contents
        )
        # One that was downloaded has no sidecar.
        self._parsed_with = (places.root, options) if places.contents is None else None
        faults: dict[str, dict[int, str]] = {name: {} for name in self.fields}
        # Nothing is fetched from a host that only the table names, unless the user asks for it.
        urls = {name: servers_in(values[name]) for name in options.fields or ()}
        for name, some in clues.astray.items():
            if not urls.get(name):
                kind, own = self.fields[name], values[name]
                values[name], faults[name] = locator.files(name, kind, own, some, self._lines)
        doubts, self._unopened, self._suspects = locator.review(self.fields, values, clues)
        self._listed = {
            name: cells_of(values.pop(name), places.root, faults[name], bool(urls.get(name)))
            for name in self.fields
        }
        for doubt in (*doubts, *self._lacking(faults)):
            warnings.warn(escaped(doubt), stacklevel=2)
        self._cut = frozenset(times)
        self._cells = {**self._listed, **{n: Stretches(self._files[n], times[n]) for n in times}}
        servers = {origin: url for own in urls.values() for origin, url in own.items()}
        lists = [files.list for files in self._files.values()]
        self._store = store = places.store(lists, servers.values())
        for number, files in enumerate(self._files.values()):
            files.place_in(store, number)
        self._settle_fields(() if options.fields is None else self.fields)

    def _lacking(self, faults: Mapping[str, Mapping[int, str]]) -> Iterator[str]:
        for name, cells in self._listed.items():
            if len(lacking := cells.lacking):
                why = faults[name].get(int(lacking[0]))
                yield (
                    f"{self._path}, line {self._lines[lacking[0]]}: {len(lacking)} row(s), from "
                    f"this one on, have no value for {name!r}{f' ({why})' if why else ''}; "
                    "reading that field of one is an error"
                )

    def __len__(self) -> int:
        return len(self._lines)

    @property
    def _title(self) -> str:
        return self._path

    @property
    def _files(self) -> dict[str, Files]:
        return {name: cells for name, cells in self._listed.items() if isinstance(cells, Files)}

    def _name(self, index: int) -> str | None:
        return next((files.name(index) for files in self._files.values()), None)

    def _names(self, ids: np.ndarray) -> list[str] | list[None]:
        return next((files.names_at(ids) for files in self._files.values()), [None] * len(ids))

    def _describe(self, index: int) -> str:
        return f"{super()._describe(index)}, line {self._lines[index]}"

    def _data_error(self, index: int, error: RowError) -> DataError:
        files = self._files.get(error.field or "")
        if files and files.name(index) not in ("", self._name(index)):
            named = RowError(error.row, f"{files.name(index)}: {error.cause}", error.field)
            named.__cause__, error = error.__cause__, named
        return super()._data_error(index, error)

    def _indexing(self) -> list[Indexing]:
        return indexing(self._path, *self._parsed_with) if self._parsed_with else []

    def _identity(self) -> dict[str, Any]:
        digest = hashlib.sha256(b"".join(cells.digest() for cells in self._listed.values()))
        return {**super()._identity(), "rows": digest.hexdigest()[:16]}
