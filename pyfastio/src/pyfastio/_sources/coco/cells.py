"""Where the values of a COCO source's fields lie."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..._base.doubts import Doubts, warn_once
from ..._base.errors import BadValueError, RowError, map_rows
from ..._data.columns import Column, from_flat, shapes_of, starts_of
from ..._data.contents import Contents
from ..._media.codec import Codec, EncodedFile
from ..._media.image.mask_runs import encode_runs
from ..._media.image.orientation import are_turned
from ..._storage.store import Parts, Store
from ..._storage.whole_files import FileList
from ..cells import Cells, FileCells, ListedFiles
from .segmentation import run_lengths
from .segmentation_table import Segmentations


class TurnWatch:
    """Notes the first photo that EXIF turns, as nothing tells which way up it was labelled."""

    _reader = "fio.Coco"  # Older pickles lack it.

    def __init__(self, files: FileList, reader: str) -> None:
        self._files, self._reader = files, reader
        self._turned: int | None = None
        self._told: set[str] = set()

    def look_at(self, rows: np.ndarray, files: Contents) -> None:
        if self._turned is None and (turned := are_turned(files)).any():
            self._turned = int(rows[turned.argmax()])

    def doubts(self) -> Doubts:
        if self._turned is None or self._told:
            return {}
        return {
            "EXIF orientation": f"{self._files.root}: photos such as "
            f"{self._files.name(self._turned)!r} have an EXIF orientation, which is not applied. "
            "If they were labelled as a viewer shows them, their annotations do not fit: pass "
            f"exif=True (--exif) to {self._reader}. If as stored, pass exif=False"
        }

    def warn(self) -> None:
        """Warn at once, where there is no batch for the warning to come with."""
        warn_once(self.doubts(), self._told)


@dataclass(frozen=True)
class LabelledImages(FileCells):
    """Image files, which must have the sizes that their annotations were made for."""

    files: ListedFiles
    sizes: np.ndarray  # Each image's height and width, or 0 where the annotations give none.
    annotations: str
    turn_watch: TurnWatch | None = None  # It is None if the user has said whether EXIF applies.
    reader: ClassVar[str] = "fio.Coco"

    def locate(self, rows: np.ndarray) -> Parts:
        return self.files.locate(rows)

    def picture_sizes(self, field: Any, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self.sizes[rows])

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        files = self._fetch(store, rows)
        values = map_rows(codec.from_file, files.each())
        self._check(codec, rows, files, codec.column(values))
        return values

    def column_of(self, codec: Codec[Any], rows: np.ndarray, files: Contents) -> Column:
        self._check(codec, rows, files, images := codec.files_column(files))
        return images

    def _check(self, codec: Codec[Any], rows: np.ndarray, files: Contents, images: Column) -> None:
        assert not isinstance(images, list)
        if self.turn_watch:
            self.turn_watch.look_at(rows, files)
        found, stated = shapes_of(images)[:, :2], self.sizes[rows]
        if (wrong := ((found != stated) & (stated > 0)).any(axis=1)).any():
            row = int(wrong.argmax())
            cure = "use the images that were labelled"
            if (found[row] == stated[row, ::-1]).all():
                cure = "it has no EXIF orientation, so save it turned as it was labelled"
                if are_turned(files.of(slice(row, row + 1)))[0]:
                    way = "as stored" if codec.field.exif else "turned by its EXIF orientation"
                    option = f"exif={not codec.field.exif} to {self.reader}"
                    cure = f"it was labelled {way}, so pass {option}"
            height, width = found[row].tolist()
            raise RowError(row, self._misfit(int(rows[row]), height, width, cure))

    def _misfit(self, index: int, height: int, width: int, cure: str) -> str:
        stated_height, stated_width = self.sizes[index]
        return (
            f"it is {width} wide and {height} high, but {self._annotations_of(index)} says "
            f"{stated_width} and {stated_height}, so its annotations would not fit; {cure}"
        )

    def _annotations_of(self, index: int) -> str:
        return self.annotations


@dataclass(frozen=True)
class TextIds(Cells):
    """Image ids that are not numbers."""

    ids: np.ndarray

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        return list(map(codec.canonical, self.ids[rows].tolist()))


def places_of(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """For each of `starts`, that many places from it on."""
    places: np.ndarray = (starts - starts_of(counts)).repeat(counts) + np.arange(counts.sum())
    return places


def per_box_column(entries: np.ndarray, counts: np.ndarray) -> Column:
    """`entries` has a row for each box, and `counts` shares them among the samples."""
    shapes = np.full((len(counts), entries.ndim), entries.shape, np.int64)
    shapes[:, 0] = counts
    return from_flat(entries.reshape(-1), shapes)


@dataclass(frozen=True)
class PerBox(Cells):
    """A table with a row for each object of the file."""

    table: np.ndarray
    objects: np.ndarray  # Each box's place in the file. Those of an image lie together.
    starts: np.ndarray
    counts: np.ndarray

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        return [self.table[self.objects[self.starts[row] :][: self.counts[row]]] for row in rows]

    def column(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> Column:
        counts = self.counts[rows]
        places = self.objects[places_of(self.starts[rows], counts)]
        return per_box_column(self.table.take(places, axis=0), counts)


@dataclass(frozen=True)
class Masks(Cells):
    """Segmentations, which become run lengths when they are read."""

    segmentations: Segmentations
    objects: np.ndarray  # As in `PerBox`.
    starts: np.ndarray
    counts: np.ndarray
    sizes: np.ndarray
    annotations: str

    def _runs(self, index: int) -> EncodedFile:
        (height, width), start, masks = self.sizes[index].tolist(), self.starts[index], []
        for place in self.objects[start : start + self.counts[index]].tolist():
            try:
                if (segmentation := self.segmentations.of(place)) is None:
                    raise ValueError("it is missing or empty")
                masks.append(run_lengths(segmentation, height, width))
            except (TypeError, ValueError, OverflowError) as error:
                title = self.segmentations.titles.at(place).decode()
                cause = f"the segmentation of {title} in {self.annotations}: {error}"
                raise BadValueError(cause) from None
        return EncodedFile(encode_runs(masks, height, width))

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        return map_rows(self._runs, rows.tolist())
