"""Samples in tar files, read in any order."""

import hashlib
import os
import warnings
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from ..._base import arguments
from ..._base.errors import UsageError, escaped
from ..._data.fields import Field, Int, checked_fields
from ..._data.names import dotted_endings, keys_of
from ..._media.kinds import declared_fields
from ..._storage.sidecar import Indexing
from ..._storage.whole_files import FileList
from ..._system.file import AnyPath
from ..._system.listing import checked_classes
from ..cells import TableCells
from ..checkpoints import Homes
from ..finding import Access
from ..folder.sample_files import file_kind
from ..folder.validation import lacking_imagenet_labels
from ..stored import StoredSource
from .cells import MemberCells
from .class_tars import as_class_folders
from .layout import Grouping, Members, Samples
from .leads import CellsWithLeads, Leads
from .members import Index, Knows
from .shards import Shards


class TarShards(StoredSource):
    """WebDataset shards, or tars of class folders, read in place and in any order.

    Members that share a key make a sample, with a field for each extension. The first opening
    reads each tar through, and keeps an index of it in a sidecar. ImageNet's tars, one for each
    class, are read as class folders, also inside `ILSVRC2012_img_train.tar`.

    Args:
        pattern: A path, a glob, a brace pattern (`{000..127}`, `{a,b}`), a folder of tars, or a
            list of those. A glob's matches are sorted by name, and other shards keep the order
            given. Each may be a URL (docs/sources.md#tars-at-a-url).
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
        on_error: `"raise"` refuses a tar that is missing, cut short or damaged. `"skip"` leaves out
            all its samples, with a warning.
        storage_options: For URLs: fsspec's settings, such as credentials and an endpoint.
        disk_cache: For URLs: a local folder that keeps what is downloaded, which ranks and later
            runs share (docs/storage.md#the-disk-cache).
        disk_cache_size: That folder's limit in bytes. Give both or neither.

    Example:
        rename = {"image": "jpg", "label": "cls"}
        shards = fio.TarShards("shards/train-{000..002}.tar", rename=rename)
        batch = fio.Loader(shards, 4, shuffle=True, pipeline=[T.RandomResizedCrop(224)]).peek()
    """

    _unchecked_counts = True
    _fingerprinted_at_urls = True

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
        on_error: str = "raise",
        storage_options: Mapping[str, Any] | None = None,
        disk_cache: str | os.PathLike[str] | None = None,
        disk_cache_size: int | None = None,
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
        access = Access(storage_options, disk_cache, disk_cache_size)
        self._shards = Shards(pattern, access, on_error, decompress_to)
        try:
            indexes, grouping, layout = self._grouped(layout, os.fspath(root), stated, declared)
            self._skipped_files = self._shards.report_skipped()
            self._store = self._shards.store(indexes)
            self._leads: Leads | None = None
            if not self._store.checksummed:
                self._leads = Leads(
                    self._members, indexes, self._store, self._shards.advice_on_dali
                )
            if layout == "folders":
                self._declare(grouping.by_folders(stated), declared, exif)
            else:
                self._declare(grouping.by_keys(declared, rename), declared, exif)
                extensions = chain.from_iterable(self._samples.extensions.values())
                self._key_endings = dotted_endings(extensions)
            if guessing and "label" not in self.fields:
                self._report_guess(grouping)
        except BaseException:
            self.close()
            raise

    def _grouped(
        self,
        layout: str,
        root: str,
        classes: list[str] | None,
        declared: dict[str, Field] | None,
        needs: Knows = Knows.PLACES,
    ) -> tuple[list[Index], Grouping, str]:
        """The indexes, their members, and the layout that those turn out to have."""
        if root or layout == "folders":
            needs = Knows.NAMES
        shards, found = self._shards, layout
        indexes = shards.indexes(layout, needs)
        if layout != "keys" and not root:
            if moved := as_class_folders(indexes, shards.titles, shards.absent, bool(classes)):
                indexes, found = moved, "folders"
        self._members = Members(indexes)
        grouping = Grouping(self._members, self._title, root)
        if found == "auto" and grouping.looks_like_folders(media_declared=bool(declared)):
            found = "folders"
        if found == "folders" and any(index.knows < Knows.NAMES for index in indexes):
            return self._grouped(layout, root, classes, declared, Knows.NAMES)
        return indexes, grouping, found

    def _report_guess(self, grouping: Grouping) -> None:
        if len(self.fields) == 1:
            doubt = lacking_imagenet_labels(self._title, self._name(0))
        else:
            doubt = grouping.doubt_about_dots() or grouping.doubt_about_folders()
        if doubt:
            warnings.warn(escaped(doubt), stacklevel=3)

    def _declare(self, samples: Samples, declared: dict[str, Field] | None, exif: bool) -> None:
        self._samples, self.classes = samples, samples.classes
        kinds = {
            name: file_kind(names[0], names[0], exif) for name, names in samples.extensions.items()
        }
        if samples.labels is not None:
            kinds["label"] = Int()
        for name, kind in (declared or {}).items():
            if name not in samples.members and kinds.get(name) != kind:
                raise UsageError(f"{self._title} has no field {name!r} of that kind: {kinds}")
        self.fields = checked_fields(declared or kinds)
        kind_of_cells = partial(CellsWithLeads, leads=self._leads) if self._leads else MemberCells
        self._cells = {
            name: kind_of_cells(self._members, self._store.starts, chosen, samples.extensions[name])
            for name, chosen in samples.members.items()
        }
        if samples.labels is not None:
            self._cells["label"] = TableCells(samples.labels)
        self._settle_fields(() if declared is None else self.fields)

    def __len__(self) -> int:
        return len(next(iter(self._samples.members.values())))

    @property
    def _title(self) -> str:
        return self._shards.title

    def _member(self, index: int) -> int:
        """The member that names a sample in messages: its largest, usually its image or audio."""
        members = [int(members[index]) for members in self._samples.members.values()]
        return max((m for m in members if m >= 0), key=lambda m: self._members.table["size"][m])

    def _name(self, index: int) -> str:
        return self._member_names(np.array([self._member(index)]))[0]

    def _member_names(self, members: np.ndarray) -> list[str]:
        if self._leads and self._leads.lack_names:
            return self._leads.names(self._store, members)
        return [name.removeprefix(self._samples.prefix) for name in self._members.names_at(members)]

    def _names(self, ids: np.ndarray) -> list[str]:
        # Any member that a sample has gives its key.
        members = np.max([members[ids] for members in self._samples.members.values()], axis=0)
        return keys_of(self._member_names(members), self._key_endings)

    def _describe(self, index: int) -> str:
        tars = self._shards.titles
        tar = tars[int(self._members.tar_of(np.array(self._member(index))))]
        return super()._describe(index) + (f", in {os.path.basename(tar)}" if tars[1:] else "")

    def _identity(self) -> dict[str, Any]:
        # Without checksums it has another key, as identities are compared on those that both have.
        key, column = ("sizes", "size") if self._leads else ("members", "checksum")
        digest = hashlib.sha256()
        for members in self._samples.members.values():
            digest.update((self._members.table[column][members] * (members >= 0)).tobytes())
        identity = super()._identity()
        if self._samples.labels is not None:
            digest.update(self._samples.labels.tobytes())
            (members,), names = self._samples.members.values(), self._members.names()
            own = (names[member].removeprefix(self._samples.prefix) for member in members.tolist())
            identity["names"] = FileList.of("", own).digest()  # as the extracted folder has
        return {**identity, key: digest.hexdigest()[:16]}

    def _indexing(self) -> list[Indexing]:
        return self._shards.tasks()

    def _checkpoint_homes(self) -> Homes:
        return self._shards.checkpoint_homes()

    def _checkpointing(self) -> list[Indexing]:
        return self._shards.checkpoint_tasks()

    def close(self) -> None:
        self._shards.close()
