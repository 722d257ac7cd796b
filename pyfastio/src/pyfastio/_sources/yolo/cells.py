"""YOLO's values, which become pixels once their image's size is known."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._base.errors import BadValueError, among_rows, map_rows
from ..._data.columns import Column, shapes_of
from ..._data.contents import Contents
from ..._data.fields import Image
from ..._media.codec import Codec, EncodedFile
from ..._media.image.mask_runs import encode_runs
from ..._media.kinds import codec_of
from ..._storage.store import Store
from ..boxes.cells import Objects, PerObject
from ..cells import Cells
from ..coco.cells import LabelledImages
from ..coco.segmentation import run_lengths


@dataclass(frozen=True)
class MeasuredImages(LabelledImages):
    """Images that fill in `sizes` as they are read, so that opening need look at none."""

    field: Image = Image()

    def _check(self, codec: Codec[Any], rows: np.ndarray, files: Contents, images: Column) -> None:
        assert not isinstance(images, list)
        super()._check(codec, rows, files, images)
        self.sizes[rows] = shapes_of(images)[:, :2]

    def _misfit(self, index: int, height: int, width: int, cure: str) -> str:
        return f"it has changed since it was last read, and is now {width} wide and {height} high"

    def sizes_of(self, store: Store, rows: np.ndarray) -> np.ndarray:
        """Heights and widths. Images are read for it only if their field was not read first."""
        if len(unknown := np.flatnonzero(~self.sizes[rows].all(axis=1))):
            with among_rows(unknown):
                self.column(codec_of(self.field), store, rows[unknown])
        sizes: np.ndarray = self.sizes[rows]
        return sizes


@dataclass(frozen=True)
class LargeObjects(Objects):
    """Leaves out the objects whose box has a side of under `least` pixels."""

    images: MeasuredImages
    boxes: np.ndarray
    least: float

    def of(self, store: Store, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        places, counts = super().of(store, rows)
        owners, boxes = np.arange(len(rows)).repeat(counts), self.boxes[places]
        sides = (boxes[:, 2:] - boxes[:, :2]) * self.images.sizes_of(store, rows)[owners, ::-1]
        large = sides.astype(np.float32).min(axis=1) >= self.least
        return places[large], np.bincount(owners[large], minlength=len(rows))


@dataclass(frozen=True)
class InPixels(PerObject):
    """Boxes or keypoints."""

    images: MeasuredImages

    def _entries(self, store: Store, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        entries, counts = super()._entries(store, rows)
        scales = self.images.sizes_of(store, rows)[:, ::-1].repeat(counts, axis=0)
        points = entries.reshape(-1, 2, 2) if entries.ndim == 2 else entries[:, :, :2]
        points *= scales[:, None]
        return entries.astype(np.float32), counts


@dataclass(frozen=True)
class PolygonMasks(Cells):
    """Polygons, which become run lengths when they are read."""

    coordinates: np.ndarray
    bounds: np.ndarray  # Where each object's coordinates start, and the last one's end.
    objects: Objects
    images: MeasuredImages

    def _runs(self, sample: tuple[np.ndarray, np.ndarray]) -> EncodedFile:
        places, (height, width), masks = sample[0].tolist(), sample[1].tolist(), []
        for place in places:
            points = self.coordinates[self.bounds[place] : self.bounds[place + 1]].reshape(-1, 2)
            if not len(points):
                raise BadValueError("its label file has a box with no polygon to make a mask of")
            try:
                masks.append(
                    run_lengths((points * (width, height)).ravel().tolist(), height, width)
                )
            except ValueError as error:
                raise BadValueError(f"a polygon of its label file: {error}") from None
        return EncodedFile(encode_runs(masks, height, width))

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        places, counts = self.objects.of(store, rows)
        each = np.split(places, counts.cumsum()[:-1])
        return map_rows(self._runs, zip(each, self.images.sizes_of(store, rows), strict=True))
