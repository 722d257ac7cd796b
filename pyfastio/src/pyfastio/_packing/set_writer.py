"""Packing a source into a sharded set, in steps that survive a kill."""

import hashlib
import itertools
import json
import re
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress

from .._base import arguments
from .._base.errors import ExistsError, FastioError, UsageError
from .._data.fields import NAME, describe_fields
from .._sources.identity import origin_of
from .._sources.packed.layout import Schema
from .._sources.packed.set import check_present
from .._sources.packed.set_index import SET_INDEX, UNFINISHED, SetIndex, Shard, check_index_size
from .._sources.source import Source
from .._system.atomic_file import AtomicFile
from .destinations import Destination
from .encoder import AS_IT_IS, Changes, Encoder, OnPacked
from .shards import Receipt, ShardWriter, Task, run_on

# From just before an append is published until its very end: what it wrote, and from what.
_APPENDING = "fastio-appending.json"
_OUR_FILES = re.compile(r"(shard-\d+-[0-9a-f]{8}\.fio|fastio-set\.json)(\.[0-9a-f]{8}\.partial)?")


def _check_appendable(folder: str, old: Schema, new: Schema, may_lose_classes: bool) -> None:
    if old.fields == new.fields and old.cut != new.cut:
        raise UsageError(
            f"cannot append to {folder}: `offset` and `duration` cut {sorted(old.cut)} there, "
            f"but {sorted(new.cut)} here"
        )
    if old.fields != new.fields or old.row != new.row:
        theirs, ours = ({n: f for n, f in s.fields.items() if n != NAME} for s in (old, new))
        shown = describe_fields if describe_fields(theirs) != describe_fields(ours) else repr
        raise UsageError(f"cannot append {shown(ours)} to {folder}, which has {shown(theirs)}")
    if new.classes not in (None, old.classes) and not (may_lose_classes and old.classes is None):
        raise UsageError(
            f"cannot append to {folder}: the classes differ, so labels would clash; "
            "pass ImageFolder(root, classes=fio.open(dest).classes)"
        )
    for name in old.other_classes.keys() & new.other_classes.keys():
        if old.other_classes[name] != new.other_classes[name]:
            raise UsageError(
                f"cannot append to {folder}: the classes of {name!r} differ, so its values would "
                "clash; give that column the same names, in the same order"
            )


class SetWriter:
    """Writes a source that can be read at any place, and so on an executor, and resumed."""

    def __init__(
        self,
        dest: Destination,
        shard_size: int,
        append: bool,
        overwrite: bool,
        executor: Executor | None,
    ) -> None:
        self.count = 0
        self.doubts: dict[str, str] = {}
        self._shard_size = arguments.integer("shard_size", shard_size, 1)
        self._executor = executor
        self._dest = dest
        self._append = append
        self._overwrite = overwrite
        self._published = b""  # The set index that was there.
        self._check_destination()

    def _check_destination(self) -> None:
        title = self._dest.title
        if (names := self._dest.names()) is None:
            raise ExistsError(f"{title} is a file, and a sharded set is a folder")
        if SET_INDEX in names and not (self._append or self._overwrite):
            raise ExistsError(
                f"{title} holds a set; pass append=True (--append) to add to it, or "
                "overwrite=True (--overwrite) to replace it"
            )
        if names and not {SET_INDEX, UNFINISHED}.intersection(names):
            raise ExistsError(f"{title} holds other files; name a new or an empty folder")

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        with self._dest.reserved():
            self._check_destination()
            check_index_size(self._dest.sizes([SET_INDEX])[0] or 0, self._dest.title)
            self._published = self._dest.read(SET_INDEX) or b""
            yield
        self._dest.remove_mark()
        self._dest.remove([_APPENDING])

    def _check_present(self, shards: list[Shard]) -> None:
        check_present(self._dest.title, shards, self._dest.sizes([shard.name for shard in shards]))

    def _start(self, source: Source, schema: Schema) -> SetIndex:
        """The set that the new shards are added to, which may have none."""
        if not (self._append and SET_INDEX in (self._dest.names() or ())):
            return SetIndex(schema, [])
        old = SetIndex.from_json(self._published, self._dest.title)
        self._check_present(old.shards)  # A set with a shard missing must not grow.
        new = Encoder(source, AS_IT_IS, old.schema).schema
        _check_appendable(self._dest.title, old.schema, new, source._joins_sets_without_classes)
        return old

    def _settings(self, writer: ShardWriter) -> bytes:
        source, changes = writer.source, writer.changes
        settings = source._identity(), source.classes, changes.max_side, self._shard_size
        return repr(settings).encode() + b"recode" * changes.recode

    def _shard_names(self, writer: ShardWriter, first: int) -> Iterator[str]:
        """They are the same after a kill, and never a published shard's."""
        token = hashlib.sha256(self._settings(writer) + self._published).hexdigest()[:8]
        return (f"shard-{number:05d}-{token}.fio" for number in itertools.count(first))

    def _witness(self, writer: ShardWriter) -> str:
        return writer.witness(range(len(writer.source)))

    def _key(self, writer: ShardWriter, set_index: SetIndex) -> str:
        """Stands for this very append, with `set_index` as its result."""
        outcome = f"{writer.on_error}/{self._witness(writer)}/{set_index.digest}".encode()
        return hashlib.sha256(self._settings(writer) + outcome).hexdigest()

    def _already_appended(self, writer: ShardWriter, set_index: SetIndex) -> dict[int, str] | None:
        """What it skipped, if a run of this append was stopped only after it had published."""
        try:
            note = json.loads(self._dest.read(_APPENDING) or b"")
        except ValueError:
            return None
        if not set_index.shards or note["key"] != self._key(writer, set_index):
            return None
        self._sweep(set_index.shards)
        self.count = note["samples"]
        return {int(index): cause for index, cause in note["skipped"].items()}

    def write(
        self, source: Source, changes: Changes, on_error: str, progress: OnPacked | None
    ) -> dict[int, str]:
        """Returns why each skipped sample was left out."""
        # This refuses what cannot be packed, before anything is written.
        schema = Encoder(source, changes).schema
        with self._exclusive():
            start = self._start(source, schema)
            writer = ShardWriter(source, changes, start.schema, on_error)
            return self._add(writer, start, progress)

    def _add(
        self, writer: ShardWriter, start: SetIndex, progress: OnPacked | None
    ) -> dict[int, str]:
        if (skipped := self._already_appended(writer, start)) is not None:
            return skipped
        ids, size = range(len(writer.source)), self._shard_size
        names = self._shard_names(writer, len(start.shards))
        tasks = [Task(next(names), ids[first : first + size]) for first in ids[::size]]
        if self._executor is None:
            receipts = [writer.run(self._dest, task, progress) for task in tasks]
        else:
            receipts = run_on(self._executor, writer, self._dest, tasks, progress)
        return self._finish(writer, start, receipts)

    def _finish(
        self, writer: ShardWriter, start: SetIndex, receipts: list[Receipt]
    ) -> dict[int, str]:
        for receipt in reversed(receipts):
            self.doubts.update(receipt.doubts)
        added = [receipt.shard for receipt in receipts if receipt.shard]
        self.count = sum(shard.samples for shard in added)
        skipped = {index: why for receipt in receipts for index, why in receipt.skipped.items()}
        if added:
            lossless = writer.changes.max_side is None
            schema = start.schema._replace(
                origin=None if start.shards else origin_of(writer.source, lossless),
                recoded=start.schema.recoded or any(receipt.recoded for receipt in receipts),
            )
            set_index = SetIndex(schema, start.shards + added)
            self._check_present(set_index.shards)
            if self._append:
                key = self._key(writer, set_index)
                note = {"key": key, "samples": self.count, "skipped": skipped}
                self._dest.write(_APPENDING, json.dumps(note).encode())
            self._publish(set_index)
            self._sweep(set_index.shards)
        return skipped

    def _publish(self, set_index: SetIndex) -> None:
        with self._dest.file(SET_INDEX) as path:
            file = AtomicFile(path, overwrite=True)
            try:
                file.publish(set_index.to_json())
            finally:
                file.discard()

    def _sweep(self, shards: list[Shard]) -> None:
        listed = {SET_INDEX, *(shard.name for shard in shards)}
        with suppress(FastioError):  # The set is whole, whatever else lies there.
            others = set(self._dest.names() or ()) - listed
            self._dest.remove(sorted(filter(_OUR_FILES.fullmatch, others)))
