"""Packing a source into a sharded set, in steps that survive a kill."""

import contextlib
import functools
import hashlib
import json
import os
import pickle
import re
import shutil
from collections.abc import Iterator
from concurrent.futures import Executor, Future, wait
from dataclasses import dataclass
from typing import NamedTuple

from .._base import arguments
from .._base import limits as _limits
from .._base.doubts import Doubts
from .._base.errors import DataError, ExistsError, FastioError, UsageError
from .._base.paths import absolute, unlimited
from .._data.fields import NAME, describe_fields
from .._sources.identity import origin_of
from .._sources.packed.file import PackedFile
from .._sources.packed.layout import Schema
from .._sources.packed.set import open_set, read_index
from .._sources.packed.set_index import SET_INDEX, UNFINISHED, SetIndex, Shard
from .._sources.source import Source
from .._system.atomic_file import AtomicFile, writing_to
from .._system.blame import pass_on_interruption
from .._system.locks import locked
from .._system.platform import sync_file
from .encoder import Encoder, OnPacked, write_samples
from .encoding import Part
from .writer import FileBuilder

# From just before an append is published until its very end: what it wrote, and from what.
_APPENDING = "fastio-appending.json"
_OUR_FILES = re.compile(r"(shard-\d+-[0-9a-f]{8}\.fio|fastio-set\.json)(\.[0-9a-f]{8}\.partial)?")


class Task(NamedTuple):
    name: str
    ids: range


class Receipt(NamedTuple):
    shard: Shard | None  # if every sample was skipped
    skipped: dict[int, str]
    doubts: Doubts = {}


@dataclass(frozen=True)
class ShardWriter:
    """Writes single shards, in any process that sees the folder."""

    folder: str
    source: Source
    max_side: int | None
    named: bool
    on_error: str

    def _witness(self, encoder: Encoder, ids: range) -> str:
        """Tells a shard of this source from one of another source with the same length."""
        samples = (encoder._encode(index, encoder._fetch(index)) for index in (ids[0], ids[-1]))
        cells = (cell for sample in samples if isinstance(sample, list) for cell in sample)
        numbers = [cell.checksum if isinstance(cell, Part) else cell for cell in cells]
        return hashlib.sha256(repr(numbers).encode()).hexdigest()

    def _recall(self, path: str, receipt_path: str, witness: str) -> Receipt | None:
        try:
            with open(receipt_path, "rb") as file:
                record = json.load(file)
            shard = _describe(path) if record["digest"] else None
        except (OSError, ValueError, DataError):
            return None
        if (record["witness"], record["digest"]) != (witness, shard and shard.digest):
            return None
        if record["skipped"] and self.on_error == "raise":
            return None
        return Receipt(shard, {int(index): cause for index, cause in record["skipped"].items()})

    def run(self, task: Task, progress: OnPacked | None = None) -> Receipt:
        encoder = Encoder(self.source, self.max_side, self.named)
        path = os.path.join(self.folder, task.name)
        receipt_path = unlimited(os.path.join(self.folder, UNFINISHED, task.name + ".json"))
        witness = self._witness(encoder, task.ids)
        if receipt := self._recall(path, receipt_path, witness):
            if progress:
                progress(len(task.ids))
            return receipt
        builder = FileBuilder(path, overwrite=True)
        try:
            skipped = write_samples(encoder, task.ids, builder, self.on_error, progress)
            if builder.count:
                builder.finish()
        finally:
            builder.discard()
        shard = _describe(path) if builder.count else None
        with open(receipt_path, "w") as file:
            record = {"witness": witness, "digest": shard and shard.digest, "skipped": skipped}
            json.dump(record, file)
        return Receipt(shard, skipped, encoder.doubts())


def _describe(path: str) -> Shard:
    with PackedFile(path) as file:
        name = os.path.basename(path)
        return Shard(name, file._store.size, len(file), file._table_offset, file._digest)


def _run_saved(path: str, digest: str, task: Task, limits: dict[str, int]) -> Receipt:
    try:
        with open(unlimited(path), "rb") as file:
            saved = file.read()
    except OSError as error:
        raise FastioError(
            f"a worker cannot read {path}: {error.strerror}. Every worker must see the "
            "destination under the same path"
        ) from None
    if hashlib.sha256(saved).hexdigest() != digest:
        raise FastioError(f"{path} was changed while the pack was under way")
    # Before the writer, whose source opens its files as it is unpickled.
    _limits.limits(**limits)
    writer: ShardWriter = pickle.loads(saved)
    with writer.source:
        return writer.run(task)


def _save(writer: ShardWriter, copies: bool) -> tuple[str, str]:
    """Pickle the writer for the workers, and return the file's path and digest."""
    from .._system import memory_maps

    try:
        saved = memory_maps.dumps(writer, copies=copies, far=True)
    except Exception as error:
        pass_on_interruption(error)
        raise UsageError(f"an executor needs {writer.source._title} to pickle: {error}") from error
    # Through the folder rather than with each task: a large folder's listing takes many megabytes.
    path = os.path.join(writer.folder, UNFINISHED, f"writer-{os.urandom(8).hex()}")
    with open(unlimited(path), "xb") as file:
        file.write(saved)
    return path, hashlib.sha256(saved).hexdigest()


def _run_on(
    executor: Executor, writer: ShardWriter, tasks: list[Task], progress: OnPacked | None
) -> list[Receipt]:
    from .._system.memory_maps import LostMapError

    saved = functools.cache(functools.partial(_save, writer))
    pending: dict[Future[Receipt], Task] = {}
    receipts: dict[Task, Receipt] = {}

    def submit(task: Task, copies: bool) -> None:
        pending[executor.submit(_run_saved, *saved(copies), task, _limits.limits())] = task

    try:
        for task in tasks:
            submit(task, copies=False)
        while pending:
            # On Windows, a wait without a timeout ignores Ctrl-C.
            for future in wait(pending, 0.25, "FIRST_EXCEPTION").done:
                task = pending.pop(future)
                if isinstance(future.exception(), LostMapError):  # as on a disk of this machine
                    submit(task, copies=True)
                    continue
                receipts[task] = future.result()
                if progress:
                    progress(len(task.ids))
        return [receipts[task] for task in tasks]
    finally:
        for future in pending:
            future.cancel()


def _check_appendable(folder: str, old: Schema, new: Schema) -> None:
    if old.fields == new.fields and old.cut != new.cut:
        raise UsageError(
            f"cannot append to {folder}: `offset` and `duration` cut {sorted(old.cut)} there, "
            f"but {sorted(new.cut)} here"
        )
    if old.fields != new.fields or old.row != new.row:
        theirs, ours = ({n: f for n, f in s.fields.items() if n != NAME} for s in (old, new))
        shown = describe_fields if describe_fields(theirs) != describe_fields(ours) else repr
        raise UsageError(f"cannot append {shown(ours)} to {folder}, which has {shown(theirs)}")
    if new.classes not in (None, old.classes):
        raise UsageError(
            f"cannot append to {folder}: the classes differ, so labels would clash; "
            "pass ImageFolder(root, classes=fio.open(dest).classes)"
        )


class SetWriter:
    def __init__(
        self,
        dest: str | os.PathLike[str],
        shard_size: int,
        append: bool,
        overwrite: bool,
        executor: Executor | None,
    ) -> None:
        self.count = 0
        self.doubts: dict[str, str] = {}
        self._shard_size = arguments.integer("shard_size", shard_size, 1)
        self._executor = executor
        self.dest = folder = absolute(dest)
        self._append = append
        self._overwrite = overwrite
        self._work = os.path.join(folder, UNFINISHED)
        self._note = os.path.join(folder, _APPENDING)
        self._check_destination()

    def _check_destination(self) -> None:
        folder = unlimited(self.dest)
        if os.path.lexists(folder) and not os.path.isdir(folder):
            raise ExistsError(f"{self.dest} is a file, and a sharded set is a folder")
        names = os.listdir(folder) if os.path.isdir(folder) else []
        if SET_INDEX in names and not (self._append or self._overwrite):
            raise ExistsError(
                f"{self.dest} holds a set; pass append=True (--append) to add to it, or "
                "overwrite=True (--overwrite) to replace it"
            )
        if names and not {SET_INDEX, UNFINISHED}.intersection(names):
            raise ExistsError(f"{self.dest} holds other files; name a new or an empty folder")

    @contextlib.contextmanager
    def _exclusive(self) -> Iterator[None]:
        with writing_to(self.dest):
            os.makedirs(unlimited(self._work), exist_ok=True)
            refusal = f"another process is packing into {self.dest}"
            with locked(os.path.join(self._work, "lock"), 0, refusal):
                self._check_destination()
                yield
        shutil.rmtree(unlimited(self._work), ignore_errors=True)
        with contextlib.suppress(OSError):
            os.unlink(unlimited(self._note))

    def _settings(self, writer: ShardWriter) -> bytes:
        source = writer.source
        return repr(
            (source._identity(), source.classes, writer.max_side, self._shard_size)
        ).encode()

    def _key(self, writer: ShardWriter, set_index: SetIndex) -> str:
        """Stands for this very append, with `set_index` as its result."""
        witness = writer._witness(
            Encoder(writer.source, writer.max_side, writer.named), range(len(writer.source))
        )
        outcome = f"{writer.on_error}/{witness}/{set_index.digest}".encode()
        return hashlib.sha256(self._settings(writer) + outcome).hexdigest()

    def _already_appended(self, writer: ShardWriter, set_index: SetIndex) -> dict[int, str] | None:
        """What it skipped, if a run of this append was stopped only after it had published."""
        try:
            with open(unlimited(self._note), "rb") as file:
                note = json.load(file)
        except (FileNotFoundError, ValueError):
            return None
        if note["key"] != self._key(writer, set_index):
            return None
        self.count = note["samples"]
        return {int(index): cause for index, cause in note["skipped"].items()}

    def _note_append(
        self, writer: ShardWriter, set_index: SetIndex, skipped: dict[int, str]
    ) -> None:
        note = {"key": self._key(writer, set_index), "samples": self.count, "skipped": skipped}
        with open(unlimited(self._note), "wb") as file:
            file.write(json.dumps(note).encode())
            file.flush()
            sync_file(file.fileno())

    def _tasks(self, writer: ShardWriter, first: int) -> list[Task]:
        """A task for each shard. Names are the same after a kill, and never a published shard's."""
        shard_size, published = self._shard_size, b""
        with contextlib.suppress(FileNotFoundError):
            with open(unlimited(os.path.join(self.dest, SET_INDEX)), "rb") as file:
                published = file.read()
        token = hashlib.sha256(self._settings(writer) + published).hexdigest()[:8]
        ids = range(len(writer.source))
        return [
            Task(f"shard-{number:05d}-{token}.fio", ids[start : start + shard_size])
            for number, start in enumerate(ids[::shard_size], first)
        ]

    def write(
        self, source: Source, max_side: int | None, on_error: str, progress: OnPacked | None
    ) -> dict[int, str]:
        """Returns why each skipped sample was left out."""
        schema = Encoder(source, max_side).schema
        kept: list[Shard] = []
        with self._exclusive():
            if self._append and os.path.lexists(unlimited(os.path.join(self.dest, SET_INDEX))):
                open_set(self.dest).close()  # a set with a shard missing must not grow
                old, kept = read_index(self.dest)
                _check_appendable(self.dest, old, Encoder(source, None, NAME in old.fields).schema)
                schema = old
            writer = ShardWriter(self.dest, source, max_side, NAME in schema.fields, on_error)
            if (
                kept
                and (skipped := self._already_appended(writer, SetIndex(schema, kept))) is not None
            ):
                self._sweep(kept)
                return skipped
            tasks = self._tasks(writer, len(kept))
            if self._executor is None:
                receipts = [writer.run(task, progress) for task in tasks]
            else:
                receipts = _run_on(self._executor, writer, tasks, progress)
            for receipt in reversed(receipts):
                self.doubts.update(receipt.doubts)
            added = [receipt.shard for receipt in receipts if receipt.shard]
            self.count = sum(shard.samples for shard in added)
            skipped = {index: why for receipt in receipts for index, why in receipt.skipped.items()}
            if added:
                origin = None if kept else origin_of(source, max_side is None)
                set_index = SetIndex(schema._replace(origin=origin), kept + added)
                if self._append:
                    self._note_append(writer, set_index, skipped)
                self._publish(set_index)
                self._sweep(set_index.shards)
        return skipped

    def _publish(self, set_index: SetIndex) -> None:
        file = AtomicFile(os.path.join(self.dest, SET_INDEX), overwrite=True)
        try:
            file.publish(set_index.to_json())
        finally:
            file.discard()

    def _sweep(self, shards: list[Shard]) -> None:
        listed = {SET_INDEX, *(shard.name for shard in shards)}
        for name in os.listdir(unlimited(self.dest)):
            if name not in listed and _OUR_FILES.fullmatch(name):
                with contextlib.suppress(OSError):  # Windows keeps a file that is being read
                    os.unlink(unlimited(os.path.join(self.dest, name)))
