"""Images with Pascal VOC's XML files, as a source."""

import os
from collections import Counter
from collections.abc import Iterable

import numpy as np

from ..._base import arguments
from ..._base.doubts import warn
from ..._base.errors import DataError
from ..._data.fields import Int, Mask
from ..._storage.whole_files import FileList, WholeFiles
from ..._system.listing import sort_key
from ..boxes.cells import Objects, PerObject
from ..boxes.layout import Partners, partners_of
from ..boxes.source import (
    ImagesWithFiles,
    checked_split,
    labels_by_name,
    object_classes,
    relative_names,
)
from ..boxes.table import Table, read_table
from ..cells import ListedFiles
from ..coco.base import BACKGROUND, checked_min_size, local_path, report_small
from ..coco.cells import places_of
from ..folder.pairing import some_of
from .cells import InstanceMasks, SizedImages
from .document import XmlParser
from .layout import Dataset, find_dataset

_STANDARD_CLASSES = (
    *("aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow"),
    *("diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa"),
    *("train", "tvmonitor"),
)
_NEARLY_ALL, _MOST_STRAYS = 15, 3
_MASK_FOLDERS = {"masks": "SegmentationObject", "mask": "SegmentationClass"}


class Voc(ImagesWithFiles):
    """The images of a Pascal VOC dataset, with their objects, in the fields that `fio.Coco` has.

    The fields are `image`, `boxes` (x1, y1, x2, y2 in pixels, from 0), `labels` and `image_id`, and
    those that the options add. `classes[label]` is a label's name, and label 0 is `"background"`.

    Args:
        path: A folder such as `VOCdevkit/VOC2012`; one that holds images with an XML file for each;
            or one with such folders as `train` and `valid` (docs/detection.md#pascal-voc).
        split: The name of a list in `ImageSets`, or of a folder, such as `"val"`. By default it is
            `"train"`, or all there is.
        classes: The names in the order of their labels, with or without `"background"` first. By
            default they are VOC's 20 in a devkit that has no others, or else the names in all the
            splits, sorted.
        masks: Add the field `masks`, of shape `(K, H, W)`, from `SegmentationObject`, and `mask`,
            with each pixel's class, from `SegmentationClass`: whichever the dataset has. The
            splits are then those of `ImageSets/Segmentation`.
        difficult: What to do with objects that are marked `difficult`. `"keep"` treats them as any
            other, `"flag"` also adds the field `difficult`, and `"drop"` leaves them out.
        skip_empty: Leave out the images that have no box.
        min_size: Leave out the objects whose box is narrower or lower than this many pixels. By
            default it is 0.1, with a warning if that leaves out over 1% of the objects.
        check_size: Whether an image that does not have the `<size>` in its file is an error.
        exif: Whether to turn images upright by their EXIF orientation, for boxes that were drawn
            on the photos as a viewer shows them. By default they stay as stored, with a warning if
            one has an orientation.

    Example:
        val = fio.Voc("VOCdevkit/VOC2012", split="val", difficult="flag")
        batch = fio.Loader(val, 2, pipeline=[T.Resize((320, 320))]).peek()
        names = [val.classes[label] for label in batch["labels"][0]]
    """

    _numbers_its_images = False  # VOC2007's stems are numbers, and it is used with VOC2012.

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        split: str | None = None,
        classes: Iterable[str] | None = None,
        masks: bool = False,
        difficult: str = "keep",
        skip_empty: bool = False,
        min_size: float | None = None,
        check_size: bool = True,
        exif: bool | None = None,
    ) -> None:
        arguments.choice("difficult", difficult, ("keep", "flag", "drop"))
        arguments.choice("exif", exif, (None, True, False))
        least = checked_min_size(min_size)
        given = None if classes is None else object_classes(classes)
        found = find_dataset(local_path(path, "fio.Voc"), checked_split(split), masks)
        self._path = found.root
        pictures = self._find_masks(found) if masks else {}
        chosen = self._chosen(found, pictures, skip_empty)
        table = read_table(found.files.paths, XmlParser())
        boxes, hard = table.arrays["boxes"], table.arrays["difficult"]
        wanted = (hard == 0) | (difficult != "drop")
        small = wanted & ((boxes[:, 2:] - boxes[:, :2]).min(axis=1) < least)
        if min_size is None:
            report_small(self._path, int(small.sum()), int(wanted.sum()), 0)
        if 0 < boxes.max(initial=0) < 2 and table.arrays["sizes"].max() > 2:
            raise DataError(f"cannot use {table.path_of(0)}: boxes must be pixels, not fractions")
        images, files = [found.images[n] for n in chosen.tolist()], found.files.places[chosen]
        kept, objects = self._arrange(
            found.root, images, files, table, wanted & ~small, skip_empty, bool(exif)
        )
        files = files[kept]
        self.classes = [BACKGROUND, *(_own_classes(found, table) if given is None else given)]
        labels = labels_by_name(table, table.notes["names"], self.classes, objects.places)
        self._note_annotations(objects, boxes, labels)
        self._cells.update(boxes=PerObject(boxes, objects), labels=PerObject(labels, objects))
        if difficult == "flag":
            self.fields["difficult"] = Int(per="boxes")
            self._cells["difficult"] = PerObject(hard, objects)
        if pictures:
            self._add_masks(pictures, chosen[kept], files, table, objects)
        self._add_images(files, table, check_size, exif)

    def _find_masks(self, found: Dataset) -> dict[str, Partners]:
        pictures = {
            field: partners_of(found.images, ".png", [folder.lower()], beside=False)
            for field, folder in _MASK_FOLDERS.items()
        }
        if not (present := {field: each for field, each in pictures.items() if each.paths}):
            folders = " or ".join(_MASK_FOLDERS.values())
            raise DataError(f"{self._path} has no masks in {folders}, so masks=True cannot work")
        return present

    def _chosen(
        self, found: Dataset, pictures: dict[str, Partners], skip_empty: bool
    ) -> np.ndarray:
        """The places of the split's images. Those that lack a file are named."""

        def lacking(partners: Partners) -> str:
            places = chosen[partners.places[chosen] < 0].tolist()
            return some_of(len(places), (found.images[place] for place in places))

        chosen = found.chosen
        for field, partners in pictures.items():
            if named := lacking(partners):
                fault = f"{self._path}: {_MASK_FOLDERS[field]} has no picture for {named}"
                if found.listed or not len(chosen := chosen[partners.places[chosen] >= 0]):
                    raise DataError(fault)
                warn(f"{fault}, so those are left out")
        if named := lacking(found.files):
            fault = f"{self._path}: there is no XML file for {named}"
            if pictures and not found.files.paths:
                raise DataError(f"{fault}. fio.Files pairs images with masks alone")
            if found.listed or (found.files.places[chosen] < 0).all():
                raise DataError(fault)
            if not skip_empty:
                warn(f"{fault}, so those have no boxes; skip_empty=True leaves them out")
        if not found.listed:
            found.files.report_spare(self._path)
        return chosen

    def _add_masks(
        self,
        pictures: dict[str, Partners],
        images: np.ndarray,
        files: np.ndarray,
        table: Table,
        objects: Objects,
    ) -> None:
        lists = [
            FileList.of(*relative_names(self._path, [each.paths[n] for n in each.places[images]]))
            for each in pictures.values()
        ]
        self._partners = dict(zip(pictures, lists, strict=True))
        self._store = self._whole_files = WholeFiles(self._path, [self._files, *lists])
        for number, field in enumerate(pictures, 1):
            self._cells[field] = listed = ListedFiles(self._whole_files, number)
            self.fields[field] = Mask(per="boxes" if field == "masks" else None)
            if field == "masks":
                numbers = places_of(np.ones_like(table.counts), table.counts)
                totals = np.append(table.counts, 0)[files]
                self._cells[field] = InstanceMasks(listed, objects, numbers, totals)

    def _add_images(
        self, files: np.ndarray, table: Table, check_size: bool, exif: bool | None
    ) -> None:
        listed = ListedFiles(self._whole_files)
        self._turns = self._watch_for_turns(listed, "fio.Voc") if exif is None else None
        sizes = np.vstack([table.arrays["sizes"], [0, 0]])[files] * bool(check_size)
        xml_files = FileList.of("", table.paths)
        self._cells["image"] = SizedImages(
            listed, sizes, self._path, self._turns, xml_files=xml_files, xml_places=files
        )


def _own_classes(found: Dataset, table: Table) -> list[str]:
    names = set(table.notes["names"]) - {BACKGROUND}
    if found.is_devkit and names <= set(_STANDARD_CLASSES):
        return list(_STANDARD_CLASSES)
    if stray := _stray_name(names, table):
        place = int((table.arrays["numbers"] == table.notes["names"].index(stray)).argmax())
        warn(
            f"{table.path_of(place)} has a {stray!r}, which looks like a slip. As a class of its "
            f"own it shifts the labels, which now number {len(names)} sorted names. Mend it, or "
            "list the names in classes="
        )
    return sorted(names, key=sort_key)


def _stray_name(names: set[str], table: Table) -> str | None:
    """One beside nearly all of VOC's classes, or the rarer of two that differ only in case."""
    counts = dict(zip(table.notes["names"], np.bincount(table.arrays["numbers"]), strict=True))
    rarest_first = sorted(names, key=lambda name: (counts[name], name))
    others = [name for name in rarest_first if name not in _STANDARD_CLASSES]
    if 0 < len(others) <= _MOST_STRAYS and len(names) - len(others) >= _NEARLY_ALL:
        return others[0]
    spellings = Counter(map(str.casefold, names))
    return next((name for name in rarest_first if spellings[name.casefold()] > 1), None)
