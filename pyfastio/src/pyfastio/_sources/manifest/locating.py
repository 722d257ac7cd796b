"""Columns whose cells are not simply the paths of their files.

All this depends on other files, so it is done at every opening and is not in the sidecar.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from ..._base.errors import DataError
from ..._base.urls import WEB, is_url, protocol_of, title_of
from ..._data.fields import Field, Float, Image, Int, Text
from ..._data.strings import Strings
from ..._media.kinds import FILE_EXTENSIONS, codec_of, extension_of, media_kind
from ..._system.listing import full_path
from ..._system.platform import unlimited
from ..roots import Root
from .arrays import Values
from .ids import FilesById
from .inference import FILE_COLUMN, usual_name
from .nearby import Find, Surroundings
from .options import Options

# How many folders are looked into: before an error, and for a table that may name no files at all.
_THOROUGH, _BRIEF = 3000, 200
_PROBES, _COLUMNS = 16, 6
_MEDIA_COLUMN = re.compile(r"file|path|im(?:g|age)|photo|picture|audio|wav|video|url|mask")
_YOLO_OBJECT = re.compile(rb"\s*\d+(?:[ \t]+[-\d.e]+){4}")


class Clues(NamedTuple):
    """What parsing learnt about the files, by field. Cells are a few, spread over the rows."""

    astray: dict[str, list[str]]  # The cells of files that are not where they say.
    moved: dict[str, str]  # What paths had to lose at their start.
    unopened: list[str]  # The columns of absent files that are kept as Text.
    ids: dict[str, list[str]]  # The cells of other kinds that might name files.
    has_header: bool
    has_prose: bool  # A table of sentences is likely to be all the data that there is.


class Review(NamedTuple):
    warnings: list[str]
    unopened: list[str]  # The columns that name files, which are not read.
    suspects: list[str]  # Those that might, in a table of which no file is read.


def _words(name: str) -> set[str]:
    return set(re.findall("[a-z]+", name.lower()))


def _may_name_files(name: str, field: Field, clues: Clues) -> bool:
    if _MEDIA_COLUMN.search(name):
        return not isinstance(field, Float)
    is_id = name in clues.ids and (bool(FILE_COLUMN.search(name)) or not clues.has_header)
    return is_id and not clues.has_prose


class Locator:
    """Finds a table's files. Wherever it takes `cells`, they are a few, spread over a column."""

    def __init__(self, path: str, root: Root, is_stated: bool, options: Options) -> None:
        self._path, self.root, self._options = path, root, options
        self._stated_root = root.title if is_stated else None

    def _surroundings(self, cells: Sequence[str], count: int) -> Surroundings:
        """Only this machine's folders are searched."""
        tops = [top for top in (self.root.path, os.path.dirname(self._path)) if not is_url(top)]
        return Surroundings([] if self.root.remote else tops, cells, count)

    def _ranked(self, finds: list[Find], column: str) -> list[Find]:
        """The likeliest first: `train/` for `train.csv`, and `masks/` only for masks."""
        wanted = _words(re.sub("(?<=[a-z])(?=[A-Z])", " ", os.path.basename(self._path)))

        if "submission" in wanted:  # Kaggle's example of one lists the test set.
            wanted.add("test")

        def merit(find: Find) -> tuple[bool, bool, bool]:
            folder = os.path.basename(find.root).lower()
            is_mask = bool(re.search("mask|seg|label|annot", folder))
            unlike = is_mask != bool(re.search("mask|seg", column))
            return unlike, "test" in _words(folder) - wanted, not _words(folder) & wanted

        return sorted(finds, key=merit)

    def _advice(self, finds: list[Find], options: Options) -> str:
        root = None if finds[0].root == os.path.dirname(self._path) else finds[0].root
        others = f" ({finds[1].root} has files of those names too)" if finds[1:] else ""
        return f"such as {finds[0].example}{others}; to read them: {options.call(self._path, root)}"

    def files(
        self, name: str, field: Field, values: Values, cells: Sequence[str], lines: np.ndarray
    ) -> tuple[Values, dict[int, str]]:
        """The paths and the faults of a column whose files are not where it says."""
        extensions = codec_of(field).extensions or FILE_EXTENSIONS
        files, finds = FilesById(self.root, extensions, False), []
        remote, folder = self.root.remote, self.root.title
        if not any(map(files.named, cells)):
            can_list_remote = remote and protocol_of(folder) not in WEB and "/" not in cells[0]
            finds = self._ranked(self._surroundings(cells, _THOROUGH).find(cells, extensions), name)
            if can_list_remote or (finds and finds[0].root == self.root.path):
                files = FilesById(self.root, extensions, True)
        named = list(map(files.named, cells))
        if sum(len(paths) == 1 for paths in named) > sum(len(paths) > 1 for paths in named):
            return files.resolved(values)
        row = int(np.diff(values.cells.bounds).astype(bool).argmax())
        cell = values.cells.at(row).decode(errors="surrogatepass")
        bare = extension_of(cell) not in extensions
        if several := next((paths for paths in named if len(paths) > 1), None):
            cause = (
                f"and its cells fit several files, such as {several[0]!r} and {several[1]!r}; "
                "write their whole names, or pass root= with a folder that has one of each"
            )
        elif finds:
            cause = f"but its files are not in {folder}, so pass root= for where they are, "
            cause += self._advice(finds, self._options)
        elif bare and protocol_of(folder) in WEB:
            cause = f"and {folder} cannot be listed to find its extension; write the whole names"
        else:
            cause = (
                f"but neither that file nor others of the column are in {folder}"
                f"{', with any extension of their kind' * bare}"
                f"{', or they may not be read' * remote}; if they lie elsewhere, pass root="
            )
        raise DataError(
            f"cannot open {self._path}: line {lines[row]}: column {name!r} names {cell!r:.200}, "
            f"{'without an extension, ' * (bare and bool(finds))}{cause}"
        )

    def review(
        self, fields: Mapping[str, Field], values: Mapping[str, Values], clues: Clues
    ) -> Review:
        """What to say of files that the table may name, and that are not read."""
        warnings = [
            f"{self._path}: the paths of column {name!r} start with {start!r:.200}, where their "
            f"files are not, so they are read from {self.root.title}; if that is right, pass it "
            "as root="
            for name, start in clues.moved.items()
            # Darknet's lists lie in `data`, and their paths start from the folder above.
            if not (self._stated_root or PurePath(self.root.title).match(start))
        ]
        unopened = list(clues.unopened)
        suspects: list[str] = []
        files = [name for name in fields if values[name].to_look_up is not None]
        if self._options.fields:  # They say what each column is.
            return Review(warnings, unopened, suspects)
        if files == list(fields) == ["image"] and not self.root.remote:
            warnings += self._unread_boxes(values["image"].cells)
        unopened += [name for name, cells in clues.ids.items() if self._are_paths(cells)]
        if not files:
            warnings += islice(self._unread_urls(fields, values, clues.has_header), 1)
        if not files and not unopened:
            if clues.ids and (unread := self._unread_ids(fields, clues)):
                unopened.append(unread[0])
                warnings.append(unread[1])
            else:
                suspects = [name for name in fields if _may_name_files(name, fields[name], clues)]
        return Review(warnings, unopened, suspects)

    def _are_paths(self, cells: Sequence[str]) -> bool:
        """Such as those of DICOM files, which no kind decodes."""
        return all("." in cell and self.root.is_file(cell) for cell in cells[:_PROBES])

    def _unread_urls(
        self, fields: Mapping[str, Field], values: Mapping[str, Values], has_header: bool
    ) -> Iterator[str]:
        """A warning for each column that mostly holds the URLs of images, sounds or arrays."""
        for name in (name for name in fields if fields[name] == Text()):
            cells = values[name].cells
            rows = np.arange(0, cells.length, cells.length // _PROBES + 1)
            urls = filter(is_url, (cell.decode(errors="replace") for cell in cells.take(rows)))
            kinds = [media_kind(name, extension_of(title_of(url)), True) for url in urls]
            if 2 * len(found := list(filter(None, kinds))) > len(rows):
                options = self._reading(fields, name, found[0], has_header)
                yield (
                    f"{self._path}: no file is opened, as the URLs in column {name!r} are text "
                    "until `fields` declares their kind; to fetch them: "
                    + options.call(self._path, self._stated_root)
                )

    def _unread_ids(self, fields: Mapping[str, Field], clues: Clues) -> tuple[str, str] | None:
        """The first column that names files nearby, and the warning about it."""
        probes = {name: cells[:: -(-len(cells) // _PROBES)] for name, cells in clues.ids.items()}
        probes = dict(islice(probes.items(), _COLUMNS))
        surroundings = self._surroundings([cell for few in probes.values() for cell in few], _BRIEF)
        for name, few in probes.items():
            finds = self._ranked(surroundings.find(few, FILE_EXTENSIONS), name)
            if finds and (kind := media_kind(name, finds[0].extension, True)):
                options = self._reading(fields, name, kind, clues.has_header)
                how = "" if extension_of(few[0]) in FILE_EXTENSIONS else " without their extension"
                start = f"{self._path}: no file is opened, but column {name!r} names files{how}, "
                return name, start + self._advice(finds, options)
        return None

    def _reading(
        self, fields: Mapping[str, Field], name: str, kind: Field, has_header: bool
    ) -> Options:
        """The options that read column `name` as files."""
        options, declared = self._options, {**fields, name: kind}
        if not has_header:  # The ids were taken for the labels.
            names = {name: usual_name(kind)}
            if name == "label" and len(declared) > 1:
                names[list(declared)[1]] = "label"
            declared = {names.get(old, old): kind for old, kind in declared.items()}
        elif declared == {"imageid": Image(), "predictionstring": Text()}:  # ImageNet's, on Kaggle
            declared = {"image": kind, "label": Int()}
            rename = {"image": "ImageId", "label": "PredictionString"}
            options = options._replace(rename=rename, classes=options.classes or "sorted")
        return options._replace(fields=declared)

    def _unread_boxes(self, images: Strings) -> list[str]:
        """A warning, if the list is YOLO's, which has a file of objects for most images."""
        for row in range(0, images.length, images.length // _PROBES + 1):
            image = full_path(self.root.path, images.at(row).decode(errors="replace"))
            beside = os.path.splitext(image.replace("\\", "/"))[0] + ".txt"
            for path in ("/labels/".join(beside.rsplit("/images/", 1)), beside):
                with suppress(OSError, ValueError), open(unlimited(path), "rb") as file:
                    if _YOLO_OBJECT.match(file.read(200)):
                        alone = self._options._replace(fields={"image": Image()})
                        return [
                            f"{self._path}: its images have YOLO labels, such as {path}, which "
                            f"are not read. For boxes, call fio.Yolo({self._path!r}), or give the "
                            "command --format yolo; for the images alone: "
                            + alone.call(self._path, self._stated_root)
                        ]
        return []
