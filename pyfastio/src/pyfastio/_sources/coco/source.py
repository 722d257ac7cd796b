"""Images with COCO annotations, as a source."""

import hashlib
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._base import arguments
from ..._base.errors import DataError
from ..._data.columns import starts_of
from ..._data.fields import Boxes, Image, Int, Keypoints, Mask, Text
from ..._storage.sidecar import Indexing
from ..._system.listing import Listing
from ..._system.platform import unlimited
from ..cells import ListedFiles, TableCells
from .annotations import Annotations, indexing, read_annotations
from .base import BoxedImages, checked_min_size, local_path, report_small
from .cells import LabelledImages, Masks, PerBox, TextIds
from .document import AnnotationError
from .segmentation import rasteriser
from .segmentation_table import Segmentations

_FILES_TO_LOOK_FOR = 32
_ROWS_TO_HASH = 1 << 14  # At a time, so that no table is copied whole.


class Coco(BoxedImages):
    """The images that a COCO annotation file lists, in order of id, with their objects.

    The fields are `image`, `boxes` (x1, y1, x2, y2 in pixels), `labels` and `image_id`, and those
    that the options add. `classes[label]` is a label's name, and label 0 is `"background"`. A file
    of 4 MiB or more is parsed only once, and then loaded from its sidecar.

    Args:
        images: The folder that each `file_name` is relative to. For LVIS, the one that holds
            `train2017` and `val2017`.
        annotations: The JSON file.
        masks: Add the field `masks`, of shape `(K, H, W)`, from polygons or RLE. It needs the
            pycocotools package.
        keypoints: Add the field `keypoints`, of shape `(K, points, 3)`: x, y and visibility.
        crowds: What to do with objects that are marked `iscrowd`. `"keep"` treats them as any
            other, `"flag"` also adds the field `iscrowd`, and `"drop"` leaves them out.
        raw_labels: Use the category ids as labels, rather than counting `categories` from 1. Set
            it if your training and validation files list their categories differently. An id that
            no category has is then named `""`.
        skip_empty: Leave out the images that have no box.
        min_size: Leave out the objects whose box is narrower or lower than this many pixels. By
            default it is 0.1, with a warning if that leaves out over 1% of the objects.
        flip_order: With `keypoints`, the place of each point's mirror image. By default the pairs
            are found from the keypoints' names.
        exif: Whether to turn images upright by their EXIF orientation, for annotations that were
            drawn on the photos as a viewer shows them. By default they stay as stored, with a
            warning if one has an orientation.

    Example:
        coco = fio.Coco("coco/images", "coco/instances.json", crowds="drop")
        batch = fio.Loader(coco, 2, pipeline=[T.Resize((320, 320))]).peek()
        names = [coco.classes[label] for label in batch["labels"][0]]
    """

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
        min_size: float | None = None,
        flip_order: Sequence[int] | None = None,
        exif: bool | None = None,
    ) -> None:
        root, self._path = (local_path(path, "fio.Coco") for path in (images, annotations))
        arguments.choice("crowds", crowds, ("keep", "flag", "drop"))
        arguments.choice("exif", exif, (None, True, False))
        least = checked_min_size(min_size)
        if not os.path.isdir(unlimited(root)):
            raise DataError(f"{root} is not a folder; Coco takes the images, then the annotations")
        if masks:
            rasteriser()
        self._parsed_with = masks, keypoints
        try:
            found = read_annotations(self._path, masks, keypoints)
            wanted = found.image >= 0
            if crowds == "drop":
                wanted &= ~found.crowd
            if min_size is None:
                small = int((wanted & (found.shorter_side < least)).sum())
                report_small(self._path, small, int(wanted.sum()), found.boxes.max(initial=0))
            wanted &= found.shorter_side >= least
            self._objects = found.by_image[wanted[found.by_image]]
            self._arrange(root, found, wanted, skip_empty, Image(exif=bool(exif)))
            labels, self.classes = found.labels(raw_labels)
            self._per_box = {"boxes": found.boxes, "labels": labels}
            self.fields.update(boxes=Boxes(), labels=Int(per="boxes"))
            numbered = found.image_ids.dtype.kind == "i"
            self.fields["image_id"] = Int() if numbered else Text()
            if crowds == "flag":
                self.fields["iscrowd"] = Int(per="boxes")
                self._per_box["iscrowd"] = found.crowd.astype(np.int64)
            if found.segmentations is not None:
                self._add_masks(found.segmentations)
            if keypoints:
                self._add_keypoints(found, flip_order)
        except AnnotationError as error:
            raise DataError(f"cannot use {self._path}: {error}") from None
        files = ListedFiles(self._whole_files)
        self._turns = self._watch_for_turns(files, "fio.Coco") if exif is None else None
        self._cells["image"] = LabelledImages(files, self._sizes, self._path, self._turns)
        self._cells["image_id"] = TableCells(self._ids) if numbered else TextIds(self._ids)
        for name, table in self._per_box.items():
            self._cells[name] = PerBox(table, self._objects, self._starts, self._counts)

    def _arrange(
        self, root: str, found: Annotations, wanted: np.ndarray, skip_empty: bool, image: Image
    ) -> None:
        """Make the images into samples, and count the `wanted` objects of each."""
        counts = np.bincount(found.image[wanted], minlength=len(found.image_ids))
        order = found.image_ids.argsort()
        if skip_empty and not len(order := order[counts[order] > 0]):
            raise AnnotationError("no image has a box, so skip_empty leaves nothing")
        listed = found.file_names.terminated().decode(errors="surrogateescape").split("\0")
        names = [listed[place] for place in order.tolist()]
        paths = (os.path.join(root, "") + name for name in names[:_FILES_TO_LOOK_FOR])
        if not any(os.path.isfile(unlimited(path)) for path in paths):
            raise AnnotationError(
                f"its images, such as {names[0]!r}, are not in {root}. Give the folder that "
                "each file_name is relative to"
            )
        super().__init__(root, Listing(names, None, []), "image", image)
        self._ids, self._sizes = found.image_ids[order], found.sizes[order]
        self._counts, self._starts = counts[order], starts_of(counts[order])

    def _add_masks(self, segmentations: Segmentations) -> None:
        if len(segmentations.places) and segmentations.places.max() < 0:
            raise AnnotationError("it has no segmentations, so masks=True cannot work")
        if not self._sizes.all():
            name = self._name(int(self._sizes.all(axis=1).argmin()))
            raise AnnotationError(f"masks need the width and height of {name!r}")
        self.fields["masks"] = Mask(per="boxes")
        self._cells["masks"] = Masks(
            segmentations, self._objects, self._starts, self._counts, self._sizes, self._path
        )

    def _add_keypoints(self, found: Annotations, flip_order: Sequence[int] | None) -> None:
        order = found.flip_order if flip_order is None else flip_order
        if found.keypoints is None or order is None:
            raise AnnotationError(found.fault)
        shape = (None, *found.keypoints.shape[1:])
        self.fields["keypoints"] = Keypoints(shape=shape, flip_order=order, per="boxes")
        self._per_box["keypoints"] = found.keypoints

    def _indexing(self) -> list[Indexing]:
        return indexing(self._path, *self._parsed_with)

    def _identity(self) -> dict[str, Any]:
        digest = hashlib.sha256(self._counts.astype("<i8").tobytes())
        for table in self._per_box.values():
            for start in range(0, len(self._objects), _ROWS_TO_HASH):
                digest.update(table.take(self._objects[start:][:_ROWS_TO_HASH], axis=0).tobytes())
        return {**super()._identity(), "annotations": digest.hexdigest()[:16]}
