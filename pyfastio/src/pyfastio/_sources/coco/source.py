"""Images with COCO annotations, as a source."""

import hashlib
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._base import arguments
from ..._base.errors import DataError, UsageError
from ..._base.paths import absolute, unlimited
from ..._data.columns import starts_of
from ..._data.fields import Boxes, Image, Int, Keypoints, Mask, Text
from ..._system.listing import Listing
from ..cells import ListedFiles, TableCells
from ..folder.files import FileFolder
from . import skeleton
from .cells import LabelledImages, Masks, PerBox, TextIds
from .contents import Objects, Pictures
from .document import AnnotationError, Table, read_tables
from .segmentation import rasteriser

_IMAGE = Image(exif=False)  # annotations refer to the stored pixels
_FILES_TO_LOOK_FOR = 32


class Coco(FileFolder):
    """The images that a COCO annotation file lists, in order of id; see docs/detection.md."""

    def __init__(
        self,
        images: str | os.PathLike[str],
        annotations: str | os.PathLike[str],
        *,
        masks: bool = False,
        keypoints: bool = False,
        crowds: str = "keep",
        raw_labels: bool = False,
        skip_empty: bool = False,
        min_size: float = 0.1,
        flip_order: Sequence[int] | None = None,
    ) -> None:
        root, self._path = (absolute(path) for path in (images, annotations))
        arguments.choice("crowds", crowds, ("keep", "flag", "drop"))
        if not isinstance(min_size, int | float | np.number) or not min_size >= 0:
            raise UsageError(f"min_size must be a number of pixels, not {min_size!r}")
        if not os.path.isdir(unlimited(root)):
            raise DataError(f"{root} is not a folder; Coco takes the images, then the annotations")
        if masks:
            rasteriser()
        try:
            listed, annotated, categories = read_tables(self._path, masks)
            pictures = Pictures(listed)
            objects = Objects(annotated, categories, pictures)
            wanted = (objects.image >= 0) & (objects.shorter_side >= min_size)
            if crowds == "drop":
                wanted &= ~objects.crowd
            chosen = self._arrange(root, pictures, objects, np.flatnonzero(wanted), skip_empty)
            labels, self.classes = objects.labels(raw_labels)
            self._per_box = {"boxes": objects.boxes[chosen], "labels": labels[chosen]}
            self.fields.update(boxes=Boxes(), labels=Int(per="boxes"))
            self.fields["image_id"] = Int() if pictures.numbered else Text()
            if crowds == "flag":
                self.fields["iscrowd"] = Int(per="boxes")
                self._per_box["iscrowd"] = objects.crowd[chosen].astype(np.int64)
            if masks:
                self._add_masks(annotated, chosen)
            if keypoints:
                points = skeleton.read_keypoints(annotated, categories, objects.category)
                if flip_order is None:
                    flip_order = skeleton.flip_order(categories, points.shape[1])
                shape = (None, *points.shape[1:])
                self.fields["keypoints"] = Keypoints(
                    shape=shape, flip_order=flip_order, per="boxes"
                )
                self._per_box["keypoints"] = points[chosen]
        except AnnotationError as error:
            raise DataError(f"cannot use {self._path}: {error}") from None
        self._cells["image"] = LabelledImages(
            ListedFiles(self._whole_files), self._sizes, self._path
        )
        self._cells["image_id"] = TableCells(self._ids) if pictures.numbered else TextIds(self._ids)
        for name, table in self._per_box.items():
            self._cells[name] = PerBox(table, self._starts, self._counts)

    def _arrange(
        self, root: str, pictures: Pictures, objects: Objects, wanted: np.ndarray, skip_empty: bool
    ) -> np.ndarray:
        """Settles the samples, and gives the `wanted` objects in their order."""
        counts = np.bincount(objects.image[wanted], minlength=len(pictures.ids))
        order = pictures.ids.argsort()
        rank = order.argsort()
        if skip_empty and not len(order := order[counts[order] > 0]):
            raise AnnotationError("no image has a box, so skip_empty leaves nothing")
        names = [pictures.names[place] for place in order.tolist()]
        paths = (os.path.join(root, "") + name for name in names[:_FILES_TO_LOOK_FOR])
        if not any(os.path.isfile(unlimited(path)) for path in paths):
            raise AnnotationError(
                f"its images, such as {names[0]!r}, are not in {root}. Give the folder that "
                "each file_name is relative to"
            )
        super().__init__(root, Listing(names, None, []), "image", _IMAGE)
        self._ids, self._sizes = pictures.ids[order], pictures.sizes[order]
        self._counts, self._starts = counts[order], starts_of(counts[order])
        return np.asarray(wanted[rank[objects.image[wanted]].argsort(kind="stable")])

    def _add_masks(self, annotated: Table, chosen: np.ndarray) -> None:
        if len(annotated) and not any("segmentation" in each for each in annotated.records):
            raise AnnotationError("it has no segmentations, so masks=True cannot work")
        if not self._sizes.all():
            name = self._name(int(self._sizes.all(axis=1).argmin()))
            raise AnnotationError(f"masks need the width and height of {name!r}")
        self.fields["masks"] = Mask(per="boxes")
        segmentations = [
            (annotated.describe(place), annotated.records[place].get("segmentation"))
            for place in chosen.tolist()
        ]
        self._cells["masks"] = Masks(
            segmentations, self._starts, self._counts, self._sizes, self._path
        )

    def _identity(self) -> dict[str, Any]:
        digest = hashlib.sha256(self._counts.astype("<i8").tobytes())
        for values in self._per_box.values():
            digest.update(values.tobytes())
        return {**super()._identity(), "annotations": digest.hexdigest()[:16]}
