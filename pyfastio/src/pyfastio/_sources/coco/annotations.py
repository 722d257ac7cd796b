"""An annotation file as arrays, which a sidecar keeps if the file is large.

Only the options that change what is parsed reach this module. The others choose among the
arrays afterwards, so one sidecar serves them all.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._base.limits import limit
from ..._data.strings import Strings
from ..._storage.sidecar import Indexing, Learnt, Sidecar, Stamp, Warn
from . import skeleton
from .contents import Objects, Pictures
from .document import AnnotationError, Id, Table, read_tables
from .segmentation_table import Collector, Segmentations

_LARGE_FILE = 4 << 20
_LARGEST_NAMED_ID = 100_000


class Annotations(NamedTuple):
    """The images, the objects and the categories, each in the file's order."""

    image_ids: np.ndarray  # They are int64, or text if some are not numbers.
    file_names: Strings
    sizes: np.ndarray  # Each image's height and width, or 0 where the file does not say.

    image: np.ndarray  # The place of each object's image, or -1 if the file does not list it.
    category: np.ndarray  # The place of each object's category.
    boxes: np.ndarray
    shorter_side: np.ndarray
    crowd: np.ndarray
    by_image: np.ndarray  # The objects' places, in the order of their images' ids.

    category_ids: list[Id]
    category_names: list[str]

    segmentations: Segmentations | None = None  # With masks=True.

    # With keypoints=True. Either of the first two may be None, and then `fault` says why. That is
    # not raised at once, since the user may give a flip order in place of the file's.
    keypoints: np.ndarray | None = None
    flip_order: list[int] | None = None
    fault: str = ""

    def labels(self, raw: bool) -> tuple[np.ndarray, list[str] | None]:
        """Each object's label, and the names by label."""
        if not raw:
            return self.category + 1, ["background", *self.category_names]
        ids = [own for own in self.category_ids if isinstance(own, int)]
        if len(ids) < len(self.category_ids):
            raise AnnotationError("raw_labels=True needs category ids that are numbers")
        labels = np.array(ids, np.int64)[self.category]
        if not ids or min(ids) < 0 or max(ids) > _LARGEST_NAMED_ID:
            return labels, None
        names = dict(zip(ids, self.category_names, strict=True))
        return labels, [names.get(label, "") for label in range(max(ids) + 1)]


def _keypoint_entries(annotated: Table, categories: Table, category: np.ndarray) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    try:
        entries["keypoints"] = points = skeleton.read_keypoints(annotated, categories, category)
        entries["flip_order"] = skeleton.flip_order(categories, points.shape[1])
    except AnnotationError as error:
        entries["fault"] = str(error)
    return entries


def _parse(path: str, warn: Warn, masks: bool, keypoints: bool) -> Learnt:
    collector = Collector()
    listed, annotated, categories = read_tables(path, collector.add if masks else None)
    pictures = Pictures(listed)
    objects = Objects(annotated, categories, pictures, warn)
    entries = Annotations(
        pictures.ids,
        Strings.of(name.encode(errors="surrogateescape") for name in pictures.names),
        pictures.sizes,
        objects.image,
        objects.category,
        objects.boxes,
        objects.shorter_side,
        objects.crowd,
        pictures.ids.argsort().argsort()[objects.image].argsort(kind="stable"),
        objects.category_ids,
        objects.category_names,
    )._asdict()
    if masks:
        entries |= collector.finish(annotated)._asdict()
    if keypoints:
        entries |= _keypoint_entries(annotated, categories, objects.category)
    arrays = {key: each for key, each in entries.items() if isinstance(each, np.ndarray | Strings)}
    return Learnt(arrays, {key: each for key, each in entries.items() if key not in arrays})


def _annotations(learnt: Learnt) -> Annotations:
    entries = learnt.arrays | learnt.notes
    if "coordinates" in entries:
        entries["segmentations"] = Segmentations(*map(entries.pop, Segmentations._fields))
    return Annotations(**entries)


def _within(places: np.ndarray, lowest: int, count: int) -> bool:
    return places.dtype == np.int64 and bool(((places >= lowest) & (places < count)).all())


def _is_valid(learnt: Learnt, stamp: Stamp) -> bool:
    """Whether the arrays agree in length, and point only at rows that exist."""
    found = _annotations(learnt)
    images, objects = len(found.image_ids), len(found.image)
    per_object = found.category, found.boxes, found.shorter_side, found.crowd, found.by_image
    masks = found.segmentations
    optional = found.keypoints, masks.places if masks else None
    return (
        found.file_names.length == len(found.sizes) == images
        and all(each is None or len(each) == objects for each in (*per_object, *optional))
        and _within(found.image, -1, images)
        and _within(found.by_image, 0, objects)
        and _within(found.category, 0, len(found.category_ids))
        and (masks is None or _within(masks.places, -1, masks.others.length))
    )


def _sidecar(masks: bool, keypoints: bool) -> Sidecar:
    options = {"masks": bool(masks), "keypoints": bool(keypoints), "nesting": limit("nesting")}
    # The version must change with `Annotations`, and with what parsing accepts or warns of.
    return Sidecar("coco", 1, options=options, min_size=_LARGE_FILE, is_valid=_is_valid)


def read_annotations(path: str, masks: bool, keypoints: bool) -> Annotations:
    """Parse and check the file, or load its sidecar. Raises AnnotationError for a bad file."""
    parse = partial(_parse, masks=masks, keypoints=keypoints)
    return _annotations(_sidecar(masks, keypoints).get(path, parse, stacklevel=3))


def indexing(path: str, masks: bool, keypoints: bool) -> list[Indexing]:
    parse = partial(_parse, masks=masks, keypoints=keypoints)
    return _sidecar(masks, keypoints).tasks_for(path, parse)
