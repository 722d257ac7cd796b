"""Folders with one file per sample."""

import copy
import hashlib
import os
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..._base.errors import BlameField, RowError, UsageError
from ..._base.paths import absolute
from ..._data.columns import Column, starts_of
from ..._data.fields import Field, Image, Int, checked_fields
from ..._media.decoding import image_column, probe, runs_in_c
from ..._media.image.column import IMAGE
from ..._media.values import EncodedFile
from ..._native import NativeError, address, call, lib, pointer, struct_dtype
from ..._system.file import native_path
from ..._system.listing import Listing, list_folder
from ..source import Source

if TYPE_CHECKING:
    from ..._storage.cached_files import CachedFiles

# Each file's address and size, and the arenas that they lie in.
FileContents = tuple[np.ndarray, np.ndarray, list[np.ndarray]]
_WHOLE_FILE = struct_dtype("fastio_whole_file")
IMAGE_EXTENSIONS = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"),
    *(".ppm", ".pgm", ".pbm", ".pnm", ".avif", ".jp2", ".j2k", ".apng", ".mpo"),
}


class FileFolder(Source):
    """The files fill one field; class folders add `label`."""

    _cached: "CachedFiles | None" = None

    def __init__(self, root: str, listing: Listing, name: str, field: Field) -> None:
        self._root = root
        self._file_field = name
        self.classes = listing.classes
        self.fields = {name: field} if listing.classes is None else {name: field, "label": Int()}
        self._labels = np.array(listing.labels, np.int64)
        # One buffer of C strings: compact, and a chunk's pointers are a single addition.
        prefix = native_path(os.path.join(root, ""))
        self._prefix_size = len(prefix)
        paths = [prefix + os.fsencode(name) + b"\0" for name in listing.names]
        self._paths = b"".join(paths)
        self._path_starts = starts_of(np.array([len(path) for path in paths], np.int64))
        self._typical_size = 1 << 17

    def __len__(self) -> int:
        return len(self._path_starts)

    @property
    def _title(self) -> str:
        return self._root

    def _name(self, index: int) -> str:
        start = int(self._path_starts[index]) + self._prefix_size
        return os.fsdecode(self._paths[start : self._paths.index(0, start)])

    def _identity(self) -> dict[str, Any]:
        names = os.fsdecode(self._paths.replace(self._paths[: self._prefix_size], b""))
        text = unicodedata.normalize("NFC", names).encode(errors="surrogatepass")
        return {**super()._identity(), "names": hashlib.sha256(text).hexdigest()[:16]}

    def _in_memory(self) -> Self:
        from ..._storage.cached_files import CachedFiles

        view = copy.copy(self)
        view._cached = CachedFiles(self)
        return view

    def _leave_memory(self) -> None:
        self._cached = None

    def _read_files(self, ids: np.ndarray) -> FileContents:
        if cached := self._cached:
            return cached.read(ids)
        files = np.zeros(len(ids), _WHOLE_FILE)
        files["path"] = address(self._paths) + self._path_starts[ids]
        arenas: list[np.ndarray] = []
        done = 0
        while done < len(ids):
            rest = files[done:]
            # Generous, since pages that stay untouched cost nothing.
            capacity = int(rest["size"][0]) + (len(rest) + 2) * self._typical_size * 3 // 2
            try:
                arenas.append(np.empty(capacity, np.uint8))
            except MemoryError:
                if not (size := int(rest["size"][0])):
                    raise
                raise RowError(done, f"its {size:,} bytes do not fit in memory") from None
            count = len(rest)
            try:
                table = pointer(rest, "fastio_whole_file")
                call(lib.fastio_read_files, table, count, pointer(arenas[-1]), capacity)
            except NativeError as error:
                if error.status != lib.FASTIO_ERROR_CAPACITY:
                    raise RowError(done + error.item, str(error)) from None
                count = error.item
            rest["offset"][:count] += address(arenas[-1])
            done += count
        self._typical_size = (3 * self._typical_size + int(files["size"].sum()) // len(ids)) // 4
        return files["offset"], files["size"], arenas

    def _read_images(self, field: Image, ids: np.ndarray) -> Column:
        images = np.zeros(len(ids), IMAGE)
        images["data"], images["size"], arenas = self._read_files(ids)
        probe(images)
        return image_column(field, images, arenas)

    def _values(self, index: int, names: Sequence[str]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        if self._file_field in names:
            addresses, sizes, arenas = self._read_files(np.array([index]))
            contents = arenas[-1][addresses[0] - address(arenas[-1]) :][: sizes[0]]
            values[self._file_field] = EncodedFile(contents.tobytes())
        if "label" in names:
            values["label"] = np.array(self._labels[index])
        return values


class ImageFolder(FileFolder):
    """Images in class folders, labelled in sorted order, or in one flat folder without labels.

    `exif=False` ignores EXIF orientation. `classes` fixes the label of each folder name, so that
    a validation folder can take a training folder's list.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        exif: bool = True,
        *,
        classes: Iterable[str] | None = None,
    ) -> None:
        root = absolute(root)
        self._image = Image(exif=exif)
        listing = list_folder(root, IMAGE_EXTENSIONS, "images", classes)
        super().__init__(root, listing, "image", self._image)

    def _declared(self, fields: Mapping[str, Any]) -> Self:
        """With the kind of image that `fio.open` was given, such as a grey one."""
        for name, kind in (checked_fields(fields) if fields else {}).items():
            if name == "image" and isinstance(kind, Image):
                self.fields[name] = self._image = kind
            elif self.fields.get(name) != kind:
                raise UsageError(
                    f"{self._title} has its own fields; `fields` can only declare 'image' an Image"
                )
        return self

    def _read(self, ids: np.ndarray, names: Sequence[str]) -> dict[str, Column]:
        if not runs_in_c(self._image):
            return super()._read(ids, names)
        columns: dict[str, Column] = {}
        if "image" in names:
            with BlameField("image"):
                columns["image"] = self._read_images(self._image, ids)
        if "label" in names:
            columns["label"] = self._labels[ids]
        return columns
