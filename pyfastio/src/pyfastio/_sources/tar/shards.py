"""From a pattern to the tars that it means, the index of each, and their store."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from ..._base import arguments
from ..._base.errors import DataError
from ..._base.skipping import warn_of_skipped
from ..._base.urls import title_of
from ..._storage.sidecar import DamagedFileError, Indexing, Learnt
from ..._storage.store import Store
from ..._storage.volume import Entry, Volume
from ..._system.checksum import checksum
from ..._system.file import AnyPath
from ..checkpoints import Homes
from ..finding import Access
from . import index
from .checkpoints import jpeg_members, task_for
from .class_tars import holds_class_tars
from .compression import Inflated
from .members import MEMBER, Index, Knows
from .patterns import find_tars
from .streaming import Through


class Shards:
    """A tar that is skipped keeps its place, with no members. A missing one has none."""

    def __init__(
        self,
        pattern: AnyPath | Iterable[AnyPath],
        access: Access,
        on_error: str,
        decompress_to: str | os.PathLike[str] | None,
    ) -> None:
        self._lenient = arguments.choice("on_error", on_error, ("raise", "skip")) == "skip"
        found = find_tars(pattern, access)
        self.title, self._origin = found.title, found.volume
        self.titles = [title_of(tar.path) for tar in found.files]
        self.absent = list(map(title_of, found.absent))
        self._cure = found.advice_to_skip("fio.TarShards")
        try:
            if not (self._lenient and found.files):
                found.check_present(self._cure)
            self._inflated = Inflated(found.volume, found.files, decompress_to, self._lenient)
        except BaseException as error:
            self._origin.close()
            if isinstance(error, DamagedFileError):
                raise DataError(f"{error}{self._cure}") from None
            raise
        self._volume, self._files = self._inflated.volume, self._inflated.files
        read = zip(self._files, found.files, self.titles, strict=True)
        self._copies = {file.path: title for file, tar, title in read if file != tar}
        self._damage = dict(self._inflated.damage)
        self._nested: list[int] = []

    def _learn(self, numbers: Sequence[int], nested: bool, needs: Knows) -> Iterator[Index]:
        sidecar, files = index.sidecar(nested, needs), [self._files[n] for n in numbers]
        through = None
        if self._volume.remote:
            through = Through(self._volume.store(self.title, self._files), self._files)
        build = partial(index.build, nested=nested, titles=self._copies, through=through)
        learn = partial(sidecar.learn, temporary=self._copies, lenient=self._lenient)
        try:
            found = learn(self._volume, files, build, stacklevel=5)
        except DamagedFileError as error:
            raise DataError(f"{error}{self._cure}") from None
        for number, learnt in zip(numbers, found, strict=True):
            if isinstance(learnt, Learnt):
                yield Index.from_learnt(learnt)
            else:
                self._damage[number] = learnt
                yield self._nothing(number)

    def _nothing(self, number: int) -> Index:
        return Index(self._files[number].size, np.empty(0, MEMBER), b"", [], [])

    def indexes(self, layout: str, needs: Knows) -> list[Index]:
        """Unless the layout is `"keys"`, each inner tar of a class becomes a folder."""
        if not self._volume.remote:  # Reading a local tar through is cheap, and gives checksums.
            needs = Knows.CHECKSUMS
        found = [self._nothing(number) for number in range(len(self._files))]
        numbers = [number for number in range(len(found)) if number not in self._damage]
        for number, own in zip(numbers, list(self._learn(numbers, False, needs)), strict=True):
            found[number] = own
        if layout != "keys":
            self._nested = [n for n in numbers if holds_class_tars(found[n], layout == "folders")]
            inner = list(self._learn(self._nested, True, needs))
            for number, own in zip(self._nested, inner, strict=True):
                found[number] = own
        if len(self._damage) == len(found):
            raise DataError(self._damage[0] + (", and no other tar is intact" if found[1:] else ""))
        return found

    def report_skipped(self) -> list[str]:
        damage = [self._damage[number] for number in sorted(self._damage)]
        return warn_of_skipped(self.title, len(self.titles), self.absent, damage)

    def store(self, indexes: Sequence[Index]) -> Store:
        sized = zip(self._files, indexes, strict=True)
        store = self._volume.store(self.title, [tar._replace(size=own.size) for tar, own in sized])
        store.checksummed = all(own.knows == Knows.CHECKSUMS for own in indexes)
        # At a URL, the disk cache has the pages that indexing read under the volume's digests.
        if store.checksummed and not (self._volume.remote and store.digests):
            store.digests = [checksum(own.members.view(np.uint8)) for own in indexes]
        store.mismatch = partial(_mismatch, self._volume, self._files)
        return store

    def advice_on_dali(self, number: int) -> str:
        kept = " and ".join(index.kept_indexes(self._volume, self._files[number]))
        return (
            "Run fio.index on the tars, whose indexes then take the place of DALI's; or write the "
            ".idx file again" + (f", and delete {kept}" if kept else "")
        )

    def _tasks(self, numbers: Iterable[int], nested: bool) -> list[Indexing]:
        files = [self._files[number] for number in numbers if number not in self._damage]
        files = [file for file in files if file.path not in self._copies]
        return index.sidecar(nested).tasks(self._volume, files, partial(index.build, nested=nested))

    def tasks(self) -> list[Indexing]:
        return self._tasks(range(len(self._files)), False) + self._tasks(self._nested, True)

    def tasks_for_inner_tars(self, stated: bool) -> list[Indexing]:
        """What remains to be done once `tasks` are, if no index had been loaded before them."""
        looks = (index.sidecar().look(self._volume, [file])[0] for file in self._files)
        indexes = (learnt and Index.from_learnt(learnt) for learnt in looks)
        inner = [n for n, own in enumerate(indexes) if own and holds_class_tars(own, stated)]
        return self._tasks(inner, True)

    def checkpoint_homes(self) -> Homes:
        """A damaged tar, and the copy of a compressed one, have none."""
        intact = (tar for number, tar in enumerate(self._files) if number not in self._damage)
        return Homes(self._volume, [tar.path for tar in intact if tar.path not in self._copies])

    def checkpoint_tasks(self) -> list[Indexing]:
        """What follows once the tars are indexed. If any has JPEGs, each has a task."""
        paths, jpegs = set(self.checkpoint_homes().paths), {}
        for tar in (tar for tar in self._files if tar.path in paths):
            (learnt,) = index.sidecar().look(self._volume, [tar])
            if learnt and holds_class_tars(Index.from_learnt(learnt), True):
                learnt = index.sidecar(nested=True).look(self._volume, [tar])[0] or learnt
            if learnt:
                jpegs[tar] = jpeg_members(Index.from_learnt(learnt))
        wanted = jpegs if any(map(len, jpegs.values())) else {}
        return [task_for(self._volume, tar, members) for tar, members in wanted.items()]

    def close(self) -> None:
        self._inflated.remove()
        self._origin.close()


def _mismatch(volume: Volume, tars: Sequence[Entry], number: int) -> str:
    cause = "its tar was replaced or damaged after it was indexed: the checksum does not match"
    if not (kept := index.kept_indexes(volume, tars[number])):
        return cause
    uploaded = ", and any sidecar that was uploaded with it," if volume.remote else ""
    cause += ". Or the download that was indexed was damaged" if volume.remote else ""
    return (
        f"{cause}. To accept the tar as it is now, delete {' and '.join(kept)}{uploaded} and open "
        "it again"
    )
