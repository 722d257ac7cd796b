"""A folder of images."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from ..._base import arguments
from ..._base.doubts import warn
from ..._base.errors import UsageError
from ..._data.fields import Array, Field, Image, Mask
from ..._media.image.signatures import IMAGE_EXTENSIONS
from ..._media.kinds import declared_fields
from ..finding import Access
from ..roots import Root, root_at
from .files import FileFolder
from .labelling import labelled_files
from .metadata_request import Request
from .pairing import checked_unpaired
from .validation import lacking_imagenet_labels, lacking_places_labels


class ImageFolder(FileFolder):
    """Image files in a folder for each class, as the fields `image` and `label`.

    A class's images may lie at any depth. A flat folder has no `label`. JPEG is decoded in C; PNG,
    WebP, BMP, GIF, TIFF, PNM, AVIF and JPEG 2000 by Pillow (docs/images.md). Every image becomes
    8-bit RGB, unless `fields` declares `image` otherwise.

    Args:
        root: The folder, or its URL in a bucket. Each folder in it is a class.
        exif: Whether to turn images upright by their EXIF orientation.
        classes: The class names in the order of their labels, so that a validation folder can take
            a training folder's list. One may be a deeper folder, such as `"a/abbey"`. By
            default they are the folders' names, sorted (docs/layouts.md has the exceptions).
        metadata: Whether the samples are the rows of its `metadata.csv` or `metadata.jsonl` files,
            with a field for each column, as in Hugging Face's image folders
            (docs/files.md#a-folders-metadata). `classes` then numbers any column `label`.
        unpaired: With `metadata`, what a file with no row, or a row with no file, causes: with
            `"raise"` a `fio.DataError`, and with `"skip"` a warning that it is left out.
        fields: The kinds of any of its fields, as in `{"image": fio.fields.Image(channels=1)}`.
        storage_options: For a URL, as in `fio.open`.
        disk_cache: For a URL, as in `fio.open`.
        disk_cache_size: For a URL, as in `fio.open`.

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
        metadata: bool = False,
        unpaired: str = "raise",
        fields: Mapping[str, Any] | None = None,
        storage_options: Mapping[str, Any] | None = None,
        disk_cache: str | os.PathLike[str] | None = None,
        disk_cache_size: int | None = None,
    ) -> None:
        folder = root_at(root, Access(storage_options, disk_cache, disk_cache_size))
        kinds, unpaired = declared_fields(fields, exif) or {}, checked_unpaired(unpaired)
        if arguments.choice("metadata", metadata, (False, True)):
            self._read_metadata(
                folder, Request("image", Image(exif=exif), classes, unpaired, kinds)
            )
            self._settle_fields(kinds)
        else:
            self._list(folder, kinds, Image(exif=exif), classes)
            self._check(declared="image" in kinds)

    def _list(
        self, root: Root, kinds: Mapping[str, Field], usual: Image, classes: Iterable[str] | None
    ) -> None:
        """`kinds` are those that were declared, such as a grey image."""
        listing = labelled_files(root, IMAGE_EXTENSIONS, "images", classes)
        image = kinds.get("image")
        super().__init__(
            root, listing, "image", image if isinstance(image, Image | Mask | Array) else usual
        )
        if any(self.fields.get(name) != kind for name, kind in kinds.items()):
            raise UsageError(
                f"{root.title} has its own fields; `fields` can only declare 'image' an Image, a "
                "Mask or an Array"
            )

    def _check(self, declared: bool) -> None:
        self._settle_fields(self.fields if declared else ())
        if declared or self.classes:
            return
        root, first = self._title, self._name(0)
        if doubt := lacking_imagenet_labels(root, first) or lacking_places_labels(root, first):
            warn(doubt)
