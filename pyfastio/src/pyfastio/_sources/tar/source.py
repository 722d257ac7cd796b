"""Samples in tar files, read in any order."""

import copy
import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from ..._base import arguments
from ..._base.errors import BlameField, RowError, UsageError
from ..._data.columns import Column, starts_of
from ..._data.fields import Field, Int, checked_fields
from ..._media.file_kinds import contents_of, declared_fields, settled
from ..._media.values import check_following
from ..._native import NativeError, address, lib
from ..._storage.store import RANGE, Store
from ..._system.buffers import scratch
from ..._system.file import AnyPath
from ..folder.images import FileContents
from ..source import Source
from .compression import Inflated
from .files import TarFiles
from .index import index_paths, indexes_of
from .layout import Grouping, Members, Samples
from .patterns import find_tars
from .scanning import FAULTS, MISSING
from .values import member_kind, member_value, members_column, unsettled_value


class TarShards(Source):
    """WebDataset shards or a tar of class folders, by path, glob, brace pattern or a list of those.

    Members that share a key make a sample, with one field for each extension. `fields` chooses
    fields and their kinds, and `rename` names them. docs/sources.md has the other options.
    """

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
        self._pattern, self._tars = find_tars(pattern)
        self._inflated = Inflated(self._tars, decompress_to)
        try:
            indexes = indexes_of(self._inflated.paths, self._tars)
            self._members = Members(indexes)
            sizes = [index.size for index in indexes]
            self._store: Store = TarFiles(self._pattern, self._inflated.paths, sizes)
            grouping = Grouping(self._members, self._pattern, os.fspath(root))
            if layout == "auto":
                by_keys = rename or (
                    declared and not declared.keys() <= {"image", "audio", "label"}
                )
                layout = "keys" if by_keys or not grouping.looks_like_folders() else "folders"
            if layout == "folders":
                self._declare(grouping.by_folders(classes), declared, exif)
            else:
                self._declare(grouping.by_keys(declared, rename), declared, exif)
        except BaseException:
            self.close()
            raise

    def _declare(self, samples: Samples, declared: dict[str, Field] | None, exif: bool) -> None:
        self._samples, self.classes = samples, samples.classes
        kinds = {name: member_kind(names[0], exif) for name, names in samples.extensions.items()}
        if samples.labels is not None:
            kinds["label"] = Int()
        for name, kind in (declared or {}).items():
            if name not in samples.members and kinds.get(name) != kind:
                raise UsageError(f"{self._title} has no field {name!r} of that kind: {kinds}")
        self.fields = checked_fields(declared or kinds)
        for name in self.fields:
            self.fields[name] = settled(
                self, name, partial(self._unsettled_value, name), not declared
            )

    def _unsettled_value(self, name: str, index: int) -> Any:
        return unsettled_value(self.fields[name], self._contents(index, name))

    def __len__(self) -> int:
        return len(next(iter(self._samples.members.values())))

    @property
    def _title(self) -> str:
        return self._pattern

    def _member(self, index: int) -> int:
        """The one that stands for a sample: the largest, which is its image or its sound."""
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
        if self._samples.labels is not None:
            digest.update(self._samples.labels.tobytes())
        return {**super()._identity(), "members": digest.hexdigest()[:16]}

    def _sample_bytes(self) -> int:
        return self._store.size // len(self)

    def _in_memory(self) -> Self:
        from ..._storage.memory_cache import CachedStore

        key = hashlib.sha256(self._store.starts.tobytes() + self._members.table.tobytes())
        view = copy.copy(self)
        view._store = CachedStore(self._store, key.hexdigest(), len(self))
        return view

    def _leave_memory(self) -> None:
        self._store.leave_memory()

    def close(self) -> None:
        self._inflated.remove()

    def _cause(self, error: NativeError, index: int) -> str:
        if error.status != lib.FASTIO_ERROR_CORRUPT:
            return f"cannot read its tar: {error}"
        kept = [path for path in index_paths(self._tar_of(index)) if os.path.exists(path)]
        return (
            "its tar was replaced or damaged after it was indexed: the checksum does not match"
            + (
                f". To accept the tar as it is now, delete {kept[0]} and open it again"
                if kept
                else ""
            )
        )

    def _read_members(self, ids: np.ndarray, names: Sequence[str]) -> dict[str, FileContents]:
        """A sample's members one after another, so that they share the opening of their tar."""
        if not names:
            return {}
        members = np.stack([self._samples.members[name][ids] for name in names], axis=1).ravel()
        rows = self._members.table[members]
        sizes = np.where(members < 0, MISSING, rows["size"])
        if sizes.min() < 0:
            row, place = divmod(first := int((sizes < 0).argmax()), len(names))
            wanted = " or .".join(self._samples.extensions[names[place]])
            which = f"its .{wanted} member" if members[first] < 0 else "its member"
            raise RowError(row, f"{which} {FAULTS[-sizes[first]]}", names[place])
        arena = scratch(int(sizes.sum()), np.dtype(np.uint8))
        ranges = np.empty(len(members), RANGE)
        ranges["offset"] = rows["offset"] + self._store.starts[self._members.tar_of(members)]
        ranges["size"], ranges["dest"] = sizes, address(arena) + starts_of(sizes)
        try:
            self._store.read(ranges, rows["checksum"].copy())
        except NativeError as error:
            row, place = divmod(error.item, len(names))
            raise RowError(row, self._cause(error, int(ids[row])), names[place]) from None
        return {
            name: (ranges["dest"][place :: len(names)], sizes[place :: len(names)], [arena])
            for place, name in enumerate(names)
        }

    def _contents(self, index: int, name: str) -> bytes:
        return contents_of(self._read_members(np.array([index]), [name])[name])[0]

    def _read(self, ids: np.ndarray, names: Sequence[str]) -> dict[str, Column]:
        if any(getattr(self.fields[name], "per", None) for name in names):
            return super()._read(ids, names)  # which checks their counts against the boxes
        files = self._read_members(ids, [name for name in names if name in self._samples.members])
        columns: dict[str, Column] = {}
        for name in names:
            with BlameField(name):
                if name in files:
                    columns[name] = members_column(self.fields[name], files[name])
                elif self._samples.labels is not None:
                    columns[name] = self._samples.labels[ids]
        return columns

    def _values(self, index: int, names: Sequence[str]) -> dict[str, Any]:
        values = {}
        for name in names:
            with BlameField(name):
                if name in self._samples.members:
                    values[name] = member_value(self.fields[name], self._contents(index, name))
                elif self._samples.labels is not None:
                    values[name] = np.array(self._samples.labels[index])
        check_following({name: self.fields[name] for name in names}, values)
        return values
