"""Where a VOC source's images and instance masks lie."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..._base.errors import BadValueError, map_rows
from ..._data.columns import Column
from ..._data.contents import Contents
from ..._data.fields import Mask
from ..._media.codec import Codec, EncodedFile
from ..._media.image.mask_runs import encode_runs
from ..._media.kinds import codec_of
from ..._storage.store import Parts, Store
from ..._storage.whole_files import FileList
from ..boxes.cells import Objects
from ..cells import FileCells, ListedFiles
from ..coco.cells import LabelledImages

_BORDER = 255  # It marks the outlines, and what was too hard to label.


@dataclass(frozen=True, kw_only=True)
class SizedImages(LabelledImages):
    """Each has a file of its own that states its size."""

    xml_files: FileList
    xml_places: np.ndarray
    reader: ClassVar[str] = "fio.Voc"

    def _annotations_of(self, index: int) -> str:
        return self.xml_files.name(self.xml_places[index])

    def _misfit(self, index: int, height: int, width: int, cure: str) -> str:
        other = "If only <size> is wrong, pass check_size=False"
        return f"{super()._misfit(index, height, width, cure)}. {other}"


@dataclass(frozen=True)
class InstanceMasks(FileCells):
    """Pictures in which the pixels of an XML file's first object are 1, and so on."""

    files: ListedFiles
    objects: Objects
    numbers: np.ndarray  # Each object's value in its picture.
    totals: np.ndarray  # How many objects each sample's file has, with those left out.

    def locate(self, rows: np.ndarray) -> Parts:
        return self.files.locate(rows)

    def check(self, rows: np.ndarray) -> None:
        self.objects.check(rows)

    def _runs(self, sample: tuple[int, bytes]) -> EncodedFile:
        index, data = sample
        picture = codec_of(Mask()).decoded(EncodedFile(data))
        pixels = picture.T.reshape(-1)
        starts = np.append(0, np.flatnonzero(pixels[1:] != pixels[:-1]) + 1)
        values = pixels[starts]
        if (last := values[values != _BORDER].max(initial=0)) > self.totals[index]:
            raise BadValueError(
                f"its picture in SegmentationObject has object {last}, but its XML file has only "
                f"{self.totals[index]}"
            )
        places = self.objects.places[self.objects.starts[index] :][: self.objects.counts[index]]
        masks = []
        for number in self.numbers[places].tolist():
            edges = starts[np.diff(values == number, prepend=False)]
            masks.append(np.diff(edges, prepend=0, append=len(pixels)))
        return EncodedFile(encode_runs(masks, *picture.shape))

    def _values(self, rows: np.ndarray, files: Contents) -> list[Any]:
        return map_rows(self._runs, zip(rows.tolist(), files.each(), strict=True))

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        return self._values(rows, self._fetch(store, rows))

    def column_of(self, codec: Codec[Any], rows: np.ndarray, files: Contents) -> Column:
        return codec.column(self._values(rows, files))
