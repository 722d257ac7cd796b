"""A folder of images."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Self

from ..._base.errors import UsageError
from ..._base.paths import absolute
from ..._data.fields import Image, checked_fields
from ..._media.image.signatures import IMAGE_EXTENSIONS
from ..._system.listing import list_folder
from .files import FileFolder


class ImageFolder(FileFolder):
    """Image files in a folder for each class, as the fields `image` and `label`.

    A class's images may lie at any depth. A flat folder has no `label`. JPEG is decoded in C; PNG,
    WebP, BMP, GIF, TIFF, PNM, AVIF and JPEG 2000 by Pillow (docs/images.md). Every image becomes
    8-bit RGB, unless `fio.open(root, fields=...)` declares `image` otherwise.

    Args:
        root: The folder. Each folder in it is a class.
        exif: Whether to turn images upright by their EXIF orientation.
        classes: The class names in the order of their labels, so that a validation folder can take
            a training folder's list. By default the folders' names, sorted.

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
        root = absolute(root)
        listing = list_folder(root, IMAGE_EXTENSIONS, "images", classes)
        super().__init__(root, listing, "image", Image(exif=exif))

    def _declared(self, fields: Mapping[str, Any]) -> Self:
        """This source, with the kind of image that `fio.open` was given, such as a grey one."""
        for name, kind in (checked_fields(fields) if fields else {}).items():
            if name == "image" and isinstance(kind, Image):
                self.fields[name] = kind
            elif self.fields.get(name) != kind:
                raise UsageError(
                    f"{self._title} has its own fields; `fields` can only declare 'image' an Image"
                )
        return self
