"""Samples in tar files, read in any order."""

import hashlib
import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..._base import arguments
from ..._base.errors import UsageError, escaped
from ..._data.fields import Field, Int, checked_fields
from ..._media.kinds import declared_fields
from ..._storage.whole_files import FileList
from ..._system.file import AnyPath
from ..._system.listing import checked_classes
from ..cells import TableCells
from ..folder.validation import lacking_imagenet_labels
from ..stored import StoredSource
from .cells import MemberCells, TarFiles, member_kind
from .class_tars import as_class_folders, with_inner_tars
from .compression import Inflated
from .index import indexes_of
from .layout import Grouping, Members, Samples
from .patterns import find_tars


class TarShards(StoredSource):
    """WebDataset shards, or tars of class folders, read in place and in any order.

    Members that share a key make a sample, with a field for each extension. The first opening
    reads each tar through, and keeps an index of it in a sidecar. ImageNet's tars, one for each
    class, are read as class folders, also inside `ILSVRC2012_img_train.tar`.

    Args:
        pattern: A path, a glob, a brace pattern (`{000..127}`, `{a,b}`), a folder of tars, or a
            list of those. A glob's matches are sorted by name, and other shards keep the order
            given. URLs are not read.
        fields: The fields to have, with their kinds, as in `{"txt": fio.fields.Int}`. By default
            each common extension is a field, of the kind that the extension suggests.
        rename: For a field's name, the extension that fills it. Of several, as in
            `{"image": "jpg;png"}`, the first that a sample has is taken.
        layout: `"keys"` for WebDataset shards, or `"folders"` for class folders, which give the
            fields `image` or `audio`, and `label`. `"auto"` decides by the members' names.
        root: A folder inside the tars. Members outside it are ignored.
        classes: The names of the class folders, in the order of their labels. It implies
            `layout="folders"`. Give a validation set the training set's `classes`. Tars that
            have no folders are classes themselves, by their names.
        exif: Turn images upright by their EXIF orientation.
        decompress_to: A folder for plain copies of tars that are compressed with gzip, bzip2 or
            xz, which are otherwise refused. The copies are removed when the source is closed.

    Example:
        rename = {"image": "jpg", "label": "cls"}
        shards = fio.TarShards("shards/train-{000..002}.tar", rename=rename)
        batch = fio.Loader(shards, 4, shuffle=True, pipeline=[T.RandomResizedCrop(224)]).peek()
    """

    _unchecked_counts = True

    def __init__(
        self,
        pattern: AnyPath | Iterable[AnyPath],
        *,
        fields: Mapping[str, Any] | None = None,
        rename: Mapping[str, str] | None = None,
        layout: str = "auto",
        root: str = "",
        classes: Iterable[str] | None = None,
        exif: bool = True,
        decompress_to: str | os.PathLike[str] | None = None,
    ) -> None:
        declared = declared_fields(fields, exif)
        rename = arguments.renaming(rename, "{'image': 'jpg;png'}")
        layout = arguments.choice("layout", layout, ("auto", "keys", "folders"))
        if classes is not None and layout == "auto":
            layout = "folders"
        if (rename and layout == "folders") or (classes is not None and layout == "keys"):
            raise UsageError("rename is for members grouped by key, and classes for class folders")
        stated = None if classes is None else checked_classes(classes)
        guessing = layout == "auto" and declared is None and not rename
        if layout == "auto" and (rename or (declared or {}).keys() - {"image", "audio", "label"}):
            layout = "keys"
        self._pattern, self._tars = find_tars(pattern)
        self._inflated = Inflated(self._tars, decompress_to)
        try:
            indexes = indexes_of(self._inflated.paths, self._tars)
            paths, folder = self._inflated.paths, os.fspath(root)
            if layout != "keys":
                indexes = with_inner_tars(indexes, paths, self._tars, layout == "folders")
                if not folder and (moved := as_class_folders(indexes, self._tars, bool(stated))):
                    indexes, layout = moved, "folders"
            self._members = Members(indexes)
            sizes = [index.size for index in indexes]
            self._store = TarFiles(self._pattern, paths, sizes, self._members)
            grouping = Grouping(self._members, self._pattern, folder)
            if layout == "auto" and grouping.looks_like_folders(media_declared=bool(declared)):
                layout = "folders"
            if layout == "folders":
                self._declare(grouping.by_folders(stated), declared, exif)
            else:
                self._declare(grouping.by_keys(declared, rename), declared, exif)
            if guessing and "label" not in self.fields:
                self._report_guess(grouping)
        except BaseException:
            self.close()
            raise

    def _report_guess(self, grouping: Grouping) -> None:
        if len(self.fields) == 1:
            doubt = lacking_imagenet_labels(self._title, self._name(0))
        else:
            doubt = grouping.doubt_about_dots() or grouping.doubt_about_folders()
        if doubt:
            warnings.warn(escaped(doubt), stacklevel=3)

    def _declare(self, samples: Samples, declared: dict[str, Field] | None, exif: bool) -> None:
        self._samples, self.classes = samples, samples.classes
        kinds = {name: member_kind(names[0], exif) for name, names in samples.extensions.items()}
        if samples.labels is not None:
            kinds["label"] = Int()
        for name, kind in (declared or {}).items():
            if name not in samples.members and kinds.get(name) != kind:
                raise UsageError(f"{self._title} has no field {name!r} of that kind: {kinds}")
        self.fields = checked_fields(declared or kinds)
        self._cells = {
            name: MemberCells(self._members, self._store.starts, chosen, samples.extensions[name])
            for name, chosen in samples.members.items()
        }
        if samples.labels is not None:
            self._cells["label"] = TableCells(samples.labels)
        self._settle_fields(declared is not None)

    def __len__(self) -> int:
        return len(next(iter(self._samples.members.values())))

    @property
    def _title(self) -> str:
        return self._pattern

    def _member(self, index: int) -> int:
        """The member that names a sample in messages: its largest, usually its image or audio."""
        members = [int(members[index]) for members in self._samples.members.values()]
        return max((m for m in members if m >= 0), key=lambda m: self._members.table["size"][m])

    def _name(self, index: int) -> str:
        return self._members.name(self._member(index)).removeprefix(self._samples.prefix)

    def _tar_of(self, index: int) -> str:
        return self._tars[int(self._members.tar_of(np.array(self._member(index))))]

    def _describe(self, index: int) -> str:
        where = f", in {os.path.basename(self._tar_of(index))}" if self._tars[1:] else ""
        return super()._describe(index) + where

    def _identity(self) -> dict[str, Any]:
        digest = hashlib.sha256()
        for members in self._samples.members.values():
            digest.update((self._members.table["checksum"][members] * (members >= 0)).tobytes())
        identity = super()._identity()
        if self._samples.labels is not None:
            digest.update(self._samples.labels.tobytes())
            (members,), names = self._samples.members.values(), self._members.names()
            own = (names[member].removeprefix(self._samples.prefix) for member in members.tolist())
            identity["names"] = FileList.of("", own).digest()  # as the extracted folder has
        return {**identity, "members": digest.hexdigest()[:16]}

    def close(self) -> None:
        self._inflated.remove()
