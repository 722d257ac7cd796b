"""A folder of images."""

import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, Self

from ..._base.errors import UsageError, escaped
from ..._base.paths import absolute
from ..._data.fields import Array, Field, Image, Mask, checked_fields
from ..._media.image.signatures import IMAGE_EXTENSIONS
from .files import FileFolder
from .labelling import labelled_files
from .validation import lacking_imagenet_labels, lacking_places_labels


class ImageFolder(FileFolder):
    """Image files in a folder for each class, as the fields `image` and `label`.

    A class's images may lie at any depth. A flat folder has no `label`. JPEG is decoded in C; PNG,
    WebP, BMP, GIF, TIFF, PNM, AVIF and JPEG 2000 by Pillow (docs/images.md). Every image becomes
    8-bit RGB, unless `fio.open(root, fields=...)` declares `image` otherwise.

    Args:
        root: The folder. Each folder in it is a class.
        exif: Whether to turn images upright by their EXIF orientation.
        classes: The class names in the order of their labels, so that a validation folder can take
            a training folder's list. One may be a deeper folder, such as `"a/abbey"`. By
            default they are the folders' names, sorted (docs/layouts.md has the exceptions).

    Example:
        train = fio.ImageFolder("photos/train")
        val = fio.ImageFolder("photos/val", classes=train.classes)
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        exif: bool = True,
        *,
        classes: Iterable[str] | None = None,
    ) -> None:
        self._list(absolute(root), Image(exif=exif), classes)
        self._check(declared=False)

    def _list(self, root: str, kind: Field, classes: Iterable[str] | None) -> None:
        listing = labelled_files(root, IMAGE_EXTENSIONS, "images", classes)
        super().__init__(root, listing, "image", kind)

    def _check(self, declared: bool) -> None:
        self._settle_fields(declared)
        if declared or self.classes:
            return
        root, first = self._title, self._name(0)
        if doubt := lacking_imagenet_labels(root, first) or lacking_places_labels(root, first):
            warnings.warn(escaped(doubt), stacklevel=3)

    @classmethod
    def _declared(cls, root: str, fields: Mapping[str, Any]) -> Self:
        """The folder, with the kind of image that `fio.open` was given, such as a grey one."""
        kinds = checked_fields(fields) if fields else {}
        image = kinds.get("image")
        folder = cls.__new__(cls)
        folder._list(root, image if isinstance(image, Image | Mask | Array) else Image(), None)
        if any(folder.fields.get(name) != kind for name, kind in kinds.items()):
            raise UsageError(
                f"{root} has its own fields; `fields` can only declare 'image' an Image, a Mask or "
                "an Array"
            )
        folder._check(declared=image is not None)
        return folder
