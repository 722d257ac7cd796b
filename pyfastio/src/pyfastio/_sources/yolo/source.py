"""Images with YOLO's labels, as a source."""

import os
from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np

from ..._base import arguments
from ..._base.doubts import warn
from ..._base.errors import DataError, UsageError
from ..._data.fields import Image, Keypoints, Mask
from ..boxes.cells import Objects, PerObject
from ..boxes.source import ImagesWithFiles, checked_split, labels_by_name, object_classes
from ..boxes.table import Table, read_table
from ..cells import ListedFiles
from ..coco.base import BACKGROUND, checked_min_size, local_path, report_small
from ..coco.segmentation import rasteriser
from .cells import InPixels, LargeObjects, MeasuredImages, PolygonMasks
from .config import Config
from .labels import LabelParser
from .layout import Dataset, find_dataset


def _in_unlabelled_folder(found: Dataset) -> str | None:
    """An image of a folder in which none has a label file."""
    folders = [image.rpartition(os.sep)[0] for image in found.images]
    labelled = set(compress(folders, (found.labels.places >= 0).tolist()))
    return next(compress(found.images, (folder not in labelled for folder in folders)), None)


class Yolo(ImagesWithFiles):
    """The images of a YOLO dataset, with their objects, in the fields that `fio.Coco` has.

    The fields are `image`, `boxes` (x1, y1, x2, y2 in pixels), `labels` and `image_id`, and those
    that the options add. `classes[label]` is a label's name, and label 0 is `"background"`. An
    image whose label file is empty or absent has no boxes.

    Args:
        path: A `data.yaml`, which needs the PyYAML package; a `.txt` list of images; or a folder
            that holds a `data.yaml`, `images` and `labels`, or images with their labels beside them
            (docs/detection.md#yolo).
        split: Such as `"val"`. By default it is `"train"`, or all there is.
        root: The folder where the paths of the YAML or the list start, in place of its `path`.
        classes: The names in the order of their labels, with or without `"background"` first. If
            the dataset has no names of its own, they name its class numbers.
        masks: Add the field `masks`, of shape `(K, H, W)`, from polygons. It needs the pycocotools
            package.
        keypoints: Add the field `keypoints`, of shape `(K, points, 3)`: x, y and visibility. The
            YAML must have `kpt_shape`.
        raw_labels: Use the files' class numbers as labels, from 0, with no `"background"`.
        skip_empty: Leave out the images whose label file has no box.
        min_size: Leave out the objects whose box is narrower or lower than this many pixels. By
            default only boxes with no area go, with a warning if they are over 1% of the objects.
        flip_order: With `keypoints`, the place of each point's mirror image. By default it is the
            YAML's `flip_idx`.
        exif: Whether to turn images upright by their EXIF orientation, as YOLO's trainers do.

    Example:
        val = fio.Yolo("yolo/data.yaml", split="val")
        batch = fio.Loader(val, 2, pipeline=[T.Resize((320, 320))]).peek()
        names = [val.classes[label] for label in batch["labels"][0]]
    """

    _numbers_its_images = True  # As COCO's evaluation needs.

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        split: str | None = None,
        root: str | os.PathLike[str] | None = None,
        classes: Iterable[str] | None = None,
        masks: bool = False,
        keypoints: bool = False,
        raw_labels: bool = False,
        skip_empty: bool = False,
        min_size: float | None = None,
        flip_order: Sequence[int] | None = None,
        exif: bool = True,
    ) -> None:
        self._path, least = local_path(path, "fio.Yolo"), checked_min_size(min_size)
        arguments.choice("exif", exif, (True, False))
        given = None if classes is None else object_classes(classes, not raw_labels)
        if masks:
            rasteriser()
        start = None if root is None else local_path(root, "fio.Yolo")
        found = find_dataset(self._path, checked_split(split), start)
        config = found.config
        count = len(given) if given is not None and config.names is None else config.class_count
        parser = LabelParser(count, config.keypoints, bool(masks), bool(keypoints))
        table = read_table(found.labels.paths, parser)
        self._review(found, table)
        boxes = table.arrays["boxes"]
        wanted = (boxes[:, 2:] > boxes[:, :2]).all(axis=1) | (least == 0)
        if min_size is None:
            report_small(self._path, int((~wanted).sum()), len(wanted), 0)
        _, objects = self._arrange(
            found.root, found.images, found.labels.places, table, wanted, skip_empty, exif
        )
        sizes, files = np.zeros((len(self), 2), np.int64), ListedFiles(self._whole_files)
        self._cells["image"] = images = MeasuredImages(files, sizes, "", field=Image(exif=exif))
        labels, names = self._labelled(table, objects, config, given)
        if not raw_labels:
            labels, names = labels + 1, None if names is None else [BACKGROUND, *names]
        self.classes = names
        self._note_annotations(objects, boxes, labels)
        if min_size:
            objects = LargeObjects(**vars(objects), images=images, boxes=boxes, least=least)
        self._cells["boxes"] = InPixels(boxes, objects, images)
        self._cells["labels"] = PerObject(labels, objects)
        if masks:
            self._add_masks(table, objects, images)
        if keypoints:
            points = self._add_keypoints(config, flip_order)
            table_of_points = table.arrays["keypoints"].reshape(-1, points, 3)
            self._cells["keypoints"] = InPixels(table_of_points, objects, images)

    def _review(self, found: Dataset, table: Table) -> None:
        if table.notes["like_poses"]:
            raise DataError(
                f"cannot use {table.path_of(0)}: the labels look like boxes with keypoints, not "
                "polygons; a pose dataset needs `kpt_shape` in its YAML"
            )
        found.labels.report_spare(self._path)
        if image := _in_unlabelled_folder(found):
            warn(
                f"{self._path}: no image has a label file in {os.path.dirname(image)}, so those "
                f"have no boxes. That of {os.path.basename(image)} would be a .txt beside it, or "
                "in `labels` in place of `images`. For backgrounds, one empty file settles it"
            )
        names, numbers = found.config.names or [], table.arrays["numbers"]
        if (unnamed := np.isin(numbers, [n for n, name in enumerate(names) if not name])).any():
            warn(
                f"{table.path_of(int(unnamed.argmax()))} has class {numbers[unnamed][0]}, which "
                "has no name. If the names are numbered from 1 by mistake, all of them are one off"
            )
        if (scored := table.notes["scored"]) is not None:
            warn(
                f"{self._path}: lines such as those of {table.paths[scored]} end in one number too "
                "many, which is taken for a prediction's confidence and is not read"
            )

    def _labelled(
        self, table: Table, objects: Objects, config: Config, given: list[str] | None
    ) -> tuple[np.ndarray, list[str] | None]:
        """Each object's place among the names, and those."""
        numbers, own = table.arrays["numbers"], config.names
        if given is None:
            unnamed = own is None and config.class_count is not None
            return numbers, list(map(str, range(config.class_count or 0))) if unnamed else own
        if own is None or own == given:
            return numbers, given
        return labels_by_name(table, own, given, objects.places), given

    def _add_masks(self, table: Table, objects: Objects, images: MeasuredImages) -> None:
        coordinates, bounds = table.arrays["polygons"], table.arrays["polygon_bounds"]
        if table.counts.any() and not len(coordinates):
            raise DataError(f"{self._path} has no polygons, so masks=True cannot work")
        self.fields["masks"] = Mask(per="boxes")
        self._cells["masks"] = PolygonMasks(coordinates, bounds, objects, images)

    def _add_keypoints(self, config: Config, flip_order: Sequence[int] | None) -> int:
        if config.keypoints is None:
            raise DataError(f"{self._path} has no `kpt_shape`, so keypoints=True cannot work")
        points, order = config.keypoints[0], config.flip_order if flip_order is None else flip_order
        try:
            kind = Keypoints(shape=(None, points, 3), flip_order=order, per="boxes")
        except UsageError as error:
            if flip_order is not None:
                raise
            raise DataError(f"cannot use the `flip_idx` of {self._path}: {error}") from None
        self.fields["keypoints"] = kind
        return points
