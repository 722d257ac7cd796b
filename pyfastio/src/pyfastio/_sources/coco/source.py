"""Images with COCO annotations, as a source."""

import hashlib
import marshal
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._base import arguments
from ..._base.errors import BadValueError, BlameField, DataError, RowError, UsageError, map_rows
from ..._base.paths import absolute, unlimited
from ..._data.columns import Column, from_flat, shapes_of, starts_of
from ..._data.fields import Boxes, Image, Int, Keypoints, Mask, Text
from ..._media.decoding import collate
from ..._media.image.mask_runs import encode_runs
from ..._media.values import EncodedFile
from ..._system.listing import Listing
from ..folder.images import FileFolder
from . import skeleton
from .contents import Objects, Pictures
from .document import AnnotationError, Table, read_tables
from .segmentation import rasteriser, run_lengths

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
        self._segmentations = [
            (annotated.describe(place), annotated.records[place].get("segmentation"))
            for place in chosen.tolist()
        ]

    def _identity(self) -> dict[str, Any]:
        digest = hashlib.sha256(self._counts.astype("<i8").tobytes())
        for values in self._per_box.values():
            digest.update(values.tobytes())
        return {**super()._identity(), "annotations": digest.hexdigest()[:16]}

    def _masks(self, index: int) -> EncodedFile:
        (height, width), start, masks = self._sizes[index].tolist(), self._starts[index], []
        for annotation, stored in self._segmentations[start : start + self._counts[index]]:
            try:
                if stored is None:
                    raise ValueError("it is missing or empty")
                masks.append(run_lengths(marshal.loads(stored), height, width))
            except (TypeError, ValueError, OverflowError) as error:
                cause = f"the segmentation of {annotation} in {self._path}: {error}"
                raise BadValueError(cause, "masks") from None
        return EncodedFile(encode_runs(masks, height, width))

    def _check_sizes(self, ids: np.ndarray, images: Column) -> None:
        assert not isinstance(images, list)
        found, stated = shapes_of(images)[:, :2], self._sizes[ids]
        if (wrong := ((found != stated) & (stated > 0)).any(axis=1)).any():
            row = int(wrong.argmax())
            (height, width), (stated_height, stated_width) = found[row], stated[row]
            turned = (height, width) == (stated_width, stated_height)
            cure = "save the image turned as it was labelled (EXIF is not applied)"
            raise RowError(
                row,
                f"it is {width} wide and {height} high, but {self._path} says {stated_width} and "
                f"{stated_height}, so its annotations would not fit; "
                + (cure if turned else "use the images that were labelled"),
            )

    def _values(self, index: int, names: Sequence[str]) -> dict[str, Any]:
        values = super()._values(index, names)
        start = self._starts[index]
        for name in names:
            if name == "image":
                with BlameField(name):
                    self._check_sizes(np.array([index]), collate(_IMAGE, [values[name]]))
            elif name == "masks":
                values[name] = self._masks(index)
            elif name == "image_id":
                own = self._ids[index]
                values[name] = own.encode() if isinstance(own, str) else np.array(own)
            else:
                values[name] = self._per_box[name][start : start + self._counts[index]]
        return values

    def _gathered(self, table: np.ndarray, ids: np.ndarray) -> Column:
        counts = self._counts[ids]
        places = (self._starts[ids] - starts_of(counts)).repeat(counts) + np.arange(counts.sum())
        shapes = np.full((len(ids), table.ndim), table.shape, np.int64)
        shapes[:, 0] = counts
        return from_flat(table[places].reshape(-1), shapes)

    def _read(self, ids: np.ndarray, names: Sequence[str]) -> dict[str, Column]:
        columns: dict[str, Column] = {}
        for name in names:
            with BlameField(name):
                if name == "image":
                    columns[name] = self._read_images(_IMAGE, ids)
                    self._check_sizes(ids, columns[name])
                elif name == "masks":
                    columns[name] = collate(self.fields[name], map_rows(self._masks, ids.tolist()))
                elif name == "image_id":
                    own = self._ids[ids]
                    columns[name] = own if own.dtype.kind == "i" else own.tolist()
                else:
                    columns[name] = self._gathered(self._per_box[name], ids)
        return columns
