"""The base of the sources whose images each have a file of objects."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..._base.doubts import warn
from ..._base.errors import DataError, UsageError
from ..._data.columns import starts_of
from ..._data.fields import Boxes, Image, Int, Text
from ..._system.listing import Listing, checked_classes, composed
from ..cells import TableCells
from ..coco.base import BACKGROUND, BoxedImages
from ..coco.cells import TextIds, places_of
from ..coco.document import identifier
from .cells import Objects
from .table import Table


def object_classes(classes: Iterable[str], has_background: bool = True) -> list[str]:
    """The names that a user gave, without the background that a source's `classes` start with."""
    names = checked_classes(classes)
    has_it = has_background and names[:1] in ([BACKGROUND], [f"__{BACKGROUND}__"])
    return names[1:] if has_it else names


def labels_by_name(
    table: Table, own: list[str], classes: list[str], used: np.ndarray
) -> np.ndarray:
    """Each object's place in `classes`, where the table's numbers are places in `own`.

    The objects at the places `used` must all have one.
    """
    named = [composed(name) for name in classes if name]
    if len(set(named)) < len(named):
        raise UsageError("classes holds a name twice")
    places, numbers = {composed(name): n for n, name in enumerate(classes)}, table.arrays["numbers"]
    labels: np.ndarray = np.array([places.get(composed(n), -1) for n in own], np.int64)[numbers]
    if len(unknown := used[labels[used] < 0]):
        name = own[numbers[unknown[0]]]
        raise DataError(f"{table.path_of(unknown[0])} has a {name!r}, which is not in `classes`")
    return labels


def checked_split(split: str | None) -> str | None:
    if split is not None and not isinstance(split, str):
        raise UsageError(f"split must be a name, such as 'val', not {split!r:.80}")
    return split


def relative_names(root: str, paths: Sequence[str]) -> tuple[str, list[str]]:
    """A folder that holds all the paths, which is `root` if it can be, and their names in it."""
    folders = {path.rpartition(os.sep)[0] + os.sep for path in paths}
    try:
        root = os.path.commonpath([root, *folders])
    except ValueError:  # They are on several drives.
        return "", list(paths)
    start = len(os.path.join(root, ""))
    return root, [path[start:].replace(os.sep, "/") for path in paths]


def _image_ids(names: Sequence[str], as_numbers: bool) -> np.ndarray:
    """The stems, perhaps as numbers. Where those do not tell files apart, the names."""
    stems = [name.rpartition("/")[2].rpartition(".")[0] for name in names]
    numbers = list(map(identifier, stems))
    files = len(set(names))
    if as_numbers and all(isinstance(n, int) for n in numbers) and len(set(numbers)) == files:
        return np.array(numbers, np.int64)
    return np.array(stems if len(set(stems)) == files else names, object)


class ImagesWithFiles(BoxedImages):
    """A subclass calls `_arrange`, and then gives the cells of `image`, `boxes` and `labels`."""

    _path: str
    _numbers_its_images: bool  # Whether `image_id` is a number, where all the stems are.

    def _arrange(
        self,
        root: str,
        images: Sequence[str],
        files: np.ndarray,
        table: Table,
        wanted: np.ndarray,
        skip_empty: bool,
        exif: bool,
    ) -> tuple[np.ndarray, Objects]:
        """Make the images into samples. Returns the places of those kept, and their objects.

        `files` has the place in `table` of each image's file, or -1, and `wanted` has a boolean
        for each object.
        """
        before = np.concatenate([[0], wanted.cumsum()])[np.append(0, table.counts.cumsum())]
        counts = np.append(np.diff(before), 0)[files]
        bad = np.isin(files, list(table.faults))
        self._report_faults(table, files[bad], counts.any())
        kept = np.flatnonzero((counts > 0) | bad) if skip_empty else np.arange(len(images))
        if not len(kept):
            raise DataError(f"{self._path}: no image has a box, so skip_empty leaves nothing")
        root, names = relative_names(root, [images[place] for place in kept.tolist()])
        super().__init__(root, Listing(names, None, []), "image", Image(exif=exif))
        ids = _image_ids(names, self._numbers_its_images)
        numbered = ids.dtype.kind == "i"
        self.fields.update(boxes=Boxes(), labels=Int(per="boxes"))
        self.fields["image_id"] = Int() if numbered else Text()
        self._cells["image_id"] = TableCells(ids) if numbered else TextIds(ids)
        files, counts = files[kept], counts[kept]
        places = np.flatnonzero(wanted)[places_of(before[files], counts)]
        faults = {index: table.faults[files[index]] for index in np.flatnonzero(bad[kept]).tolist()}
        return kept, Objects(places, starts_of(counts), counts, faults)

    def _report_faults(self, table: Table, bad: np.ndarray, any_objects: bool) -> None:
        if not len(bad):
            return
        first = table.faults[bad[0]]
        if not any_objects:
            raise DataError(first)
        warn(
            f"{self._path}: {len(bad):,} image(s) have a bad file of objects, so reading them is "
            f"an error unless on_error says otherwise; `fastio verify` lists them. First, {first}"
        )

    def _note_annotations(self, objects: Objects, *tables: np.ndarray) -> None:
        """Let a loader's state depend on these values of the objects."""
        digest = hashlib.sha256(objects.counts.astype("<i8").tobytes())
        for table in tables:
            digest.update(table.take(objects.places, axis=0).tobytes())
        self._annotations = digest.hexdigest()[:16]

    @property
    def _title(self) -> str:
        return self._path

    def _identity(self) -> dict[str, Any]:
        return {**super()._identity(), "annotations": self._annotations}
