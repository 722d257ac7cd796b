"""Writing the single shards of a set, in this process or on an executor."""

import functools
import hashlib
import json
import pickle
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future, wait
from dataclasses import dataclass
from typing import NamedTuple

from .._base import limits as _limits
from .._base.doubts import Doubts
from .._base.errors import UsageError
from .._sources.packed.layout import Schema
from .._sources.packed.set_index import UNFINISHED, Shard
from .._sources.source import Source
from .._system.blame import pass_on_interruption
from .destinations import Destination
from .destinations.local import describe_shard
from .encoder import Changes, Encoder, OnPacked, write_samples
from .encoding import Part
from .writer import FileBuilder


class Task(NamedTuple):
    name: str
    ids: range


class Receipt(NamedTuple):
    shard: Shard | None  # if every sample was skipped
    skipped: dict[int, str]
    doubts: Doubts = {}
    recoded: bool = False  # whether the shard holds a recoded JPEG


@dataclass(frozen=True)
class ShardWriter:
    """Writes single shards, in any process that reaches the destination."""

    source: Source
    changes: Changes
    schema: Schema
    on_error: str

    def _encoder(self) -> Encoder:
        return Encoder(self.source, self.changes, self.schema)

    def witness(self, ids: range) -> str:
        """Tells a shard of this source from one of another source with the same length."""
        encoder = self._encoder()
        samples = (encoder._encode(index, encoder._fetch(index)) for index in (ids[0], ids[-1]))
        cells = (cell for sample in samples if isinstance(sample, list) for cell in sample)
        numbers = [cell.checksum if isinstance(cell, Part) else cell for cell in cells]
        return hashlib.sha256(repr(numbers).encode()).hexdigest()

    def write(
        self, dest: Destination, name: str, ids: Iterable[int], progress: OnPacked | None
    ) -> Receipt:
        encoder, shard = self._encoder(), None
        with dest.file(name) as path:
            builder = FileBuilder(path, overwrite=True)
            try:
                skipped = write_samples(encoder, ids, builder, self.on_error, progress)
                if builder.count:
                    builder.finish()
                    shard = describe_shard(path)
            finally:
                builder.discard()
        return Receipt(shard, skipped, encoder.doubts(), builder.recoded)

    def _recall(self, dest: Destination, name: str, note: str, witness: str) -> Receipt | None:
        try:
            record = json.loads(dest.read(note) or b"")
            shard = dest.shard(name) if record["digest"] else None
        except (OSError, ValueError):
            return None
        if (record["witness"], record["digest"]) != (witness, shard and shard.digest):
            return None
        if record["skipped"] and self.on_error == "raise":
            return None
        skipped = {int(index): cause for index, cause in record["skipped"].items()}
        return Receipt(shard, skipped, recoded=record.get("recoded", False))

    def run(self, dest: Destination, task: Task, progress: OnPacked | None = None) -> Receipt:
        """`write`, unless a pack that was stopped has left this very shard."""
        note, witness = f"{UNFINISHED}/{task.name}.json", self.witness(task.ids)
        if receipt := self._recall(dest, task.name, note, witness):
            if progress:
                progress(len(task.ids))
            return receipt
        receipt = self.write(dest, task.name, task.ids, progress)
        digest = receipt.shard and receipt.shard.digest
        record = {"witness": witness, "digest": digest, "skipped": receipt.skipped}
        if receipt.recoded:
            record["recoded"] = True
        dest.write(note, json.dumps(record).encode())
        return receipt


def _run_shared(
    shared: Callable[[], bytes], dest: Destination, task: Task, limits: dict[str, int]
) -> Receipt:
    saved = shared()
    # Before the writer, whose source opens its files as it is unpickled.
    _limits.limits(**limits)
    writer: ShardWriter = pickle.loads(saved)
    with writer.source:
        return writer.run(dest, task)


def _share(writer: ShardWriter, dest: Destination, copies: bool) -> Callable[[], bytes]:
    from .._system import memory_maps

    try:
        saved = memory_maps.dumps(writer, copies=copies, far=True)
    except Exception as error:
        pass_on_interruption(error)
        raise UsageError(f"an executor needs {writer.source._title} to pickle: {error}") from error
    return dest.share(saved)


def run_on(
    executor: Executor,
    writer: ShardWriter,
    dest: Destination,
    tasks: list[Task],
    progress: OnPacked | None,
) -> list[Receipt]:
    from .._system.memory_maps import LostMapError

    shared = functools.cache(functools.partial(_share, writer, dest))
    pending: dict[Future[Receipt], Task] = {}
    receipts: dict[Task, Receipt] = {}

    def submit(task: Task, copies: bool) -> None:
        pending[executor.submit(_run_shared, shared(copies), dest, task, _limits.limits())] = task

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
