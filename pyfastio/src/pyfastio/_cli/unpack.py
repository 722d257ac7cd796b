"""Write a packed file's samples back out as files."""

import argparse
import json
import math
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from .._base.errors import BlameField, RowError
from .._data.fields import NAME, Int, Json, Text, is_scalar
from .._data.stretches import Stretch, contents_of
from .._media.codec import EncodedFile
from .._media.kinds import codec_of
from .._sources.folder.parts import is_letter_index
from .._sources.source import Source
from .destination import Destination, first_unusable
from .options import add_progress
from .source import add_source, open_source
from .terminal import complain, count_of, progress_bar, say

_T = TypeVar("_T")
_SCHEMA, _SAMPLES = "fields.json", "samples.jsonl"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument("dest", metavar="DEST", help="the folder to write into")
    parser.add_argument("--overwrite", action="store_true", help="replace files that exist")
    add_progress(parser)


class _Unpacker:
    """Goes on past damaged samples, so that the rest are rescued."""

    def __init__(self, source: Source, dest: Destination, progress: bool) -> None:
        self._source = source._for_scanning()
        self._dest = dest
        self._progress = progress
        self.damaged: set[int] = set()
        self._shared_paths: dict[Hashable, str] = {}
        self._file_fields = [
            name
            for name, field in source.fields.items()
            if not is_scalar(field) and not isinstance(field, Text | Json)
        ]

    def _each(self, action: str, read: Callable[[int], _T]) -> Iterator[tuple[int, _T]]:
        with progress_bar(action, len(self._source), self._progress) as bar:
            for index in range(len(self._source)):
                try:
                    if index not in self.damaged:
                        yield index, read(index)
                except RowError as error:
                    self.damaged.add(index)
                    bar.clear()
                    complain(f"skipped {self._source._data_error(index, error)}")
                bar.update()

    def _save(self, name: str, value: Any) -> None:
        with self._dest.create(name) as file:
            if isinstance(value, np.ndarray):
                np.save(file, value)
            else:
                file.write(value.data if isinstance(value, EncodedFile) else value)

    def _telling_name(self, index: int) -> str | None:
        """The sample's name, if that also gives its label."""
        source, name = self._source, self._source._name(index)
        if name is None or source.classes is None:
            return name
        label = int(source._values(index, ["label"])["label"])
        told = 0 <= label < len(source.classes) and name.startswith(source.classes[label] + "/")
        return name if told else None

    def original_names(self) -> dict[int, str] | None:
        """Each sample's path, if a folder of those files says all that the source does."""
        source = self._source
        others = {
            name: kind for name, kind in source.fields.items() if name not in self._file_fields
        }
        labels = {} if source.classes is None else {"label": Int()}
        if len(self._file_fields) != 1 or others != labels or source._cut:
            return None
        names = {}
        for index, name in self._each("listing", self._telling_name):
            if name is None:
                return None
            names[index] = name
        classes = source.classes or []
        # Other classes with a slash would not be classes when the folder is opened.
        unusable = first_unusable(names.values(), [] if is_letter_index(classes) else classes)
        if unusable is None:
            return names
        complain(
            f"warning: the name {unusable!r} is unsafe or ambiguous on this system, so the files "
            f"are numbered, and their names are in {_SAMPLES}"
        )
        return None

    def write_folder(self, names: dict[int, str]) -> None:
        source, (field,) = self._source, self._file_fields
        for name in names.values():
            self._dest.check_free(name)
        for folder in ["", *(source.classes or ())]:
            self._dest.make_folder(folder)
        for index, values in self._each("unpacking", lambda index: source._values(index, [field])):
            self._save(names[index], values[field])

    def _saved(self, index: int, field: str, value: Any) -> str:
        """Save a value as a file, and give its path. A file that samples share is saved once."""
        if isinstance(value, Stretch):
            if (key := value.file.key) not in self._shared_paths:
                whole = EncodedFile(contents_of(value.file))
                self._shared_paths[key] = self._saved(index, field, whole)
            return self._shared_paths[key]
        extension = codec_of(self._source.fields[field]).file_extension(value)
        digits = len(str(len(self._source) - 1))
        self._save(path := f"{self._field_folders[field]}/{index:0{digits}}{extension}", value)
        return path

    def _record(self, index: int) -> dict[str, Any]:
        source = self._source
        values = source._values(index, list(source.fields))
        for name, field in source.fields.items():
            with BlameField(name):
                codec = codec_of(field)
                convert = codec.exported if name in self._file_fields else codec.decoded
                values[name] = convert(values[name])
        for name in source._cut:
            # With these, the list of samples cuts the same stretch again.
            _, offset, duration = values[name]
            values |= {"offset": offset, "duration": duration if duration < math.inf else 0.0}
        for name in self._file_fields:
            with BlameField(name):
                values[name] = self._saved(index, name, values[name])
        origin = source._name(index)
        return values if origin is None else {**values, NAME: origin}

    @cached_property
    def _field_folders(self) -> dict[str, str]:
        names = self._file_fields
        usable = not first_unusable([_SCHEMA, _SAMPLES], names) and not first_unusable(names, ())
        return {name: name if usable else f"field{place}" for place, name in enumerate(names)}

    def write_numbered(self) -> None:
        source, dest = self._source, self._dest
        for name in (_SCHEMA, _SAMPLES, *self._field_folders.values()):
            dest.check_free(name)
        with dest.create(_SAMPLES) as lines:
            for _, record in self._each("unpacking", self._record):
                lines.write(json.dumps(record).encode() + b"\n")
        fields = {
            name: {"kind": type(field).__name__, **field._settings}
            for name, field in source.fields.items()
        }
        schema = json.dumps({"fields": fields, "classes": source.classes}, indent=2)
        self._save(_SCHEMA, schema.encode() + b"\n")


def run(options: argparse.Namespace) -> int:
    with open_source(options) as source:
        unpacker = _Unpacker(source, Destination(options.dest, options.overwrite), options.progress)
        if (names := unpacker.original_names()) is None:
            unpacker.write_numbered()
        else:
            unpacker.write_folder(names)
    damaged = len(unpacker.damaged)
    skipped = f", and skipped {damaged:,} damaged" if damaged else ""
    say(f"unpacked {count_of(len(source) - damaged, 'sample')} into {options.dest}{skipped}")
    return 1 if damaged else 0
