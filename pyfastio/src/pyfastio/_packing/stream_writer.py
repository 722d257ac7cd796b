"""Packing samples that can be read only once into a sharded set."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager

from .._sources.packed.set_index import UNFINISHED, SetIndex
from .._sources.stream.source import Stream
from .encoder import OnPacked
from .set_writer import SetWriter
from .shards import Receipt, ShardWriter


class StreamSetWriter(SetWriter):
    """Another pass may give other samples, so nothing is resumed, and a failure is tidied away."""

    _receipts: list[Receipt]
    _gave_up = False

    def _witness(self, writer: ShardWriter) -> str:
        return repr([receipt.shard and receipt.shard.digest for receipt in self._receipts])

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        marked_before = UNFINISHED in (self._dest.names() or ())
        try:
            with super()._exclusive():
                yield
        finally:
            if self._gave_up and not marked_before:  # Else it stands for another pack's shards.
                self._dest.remove_mark()

    def _add(
        self, writer: ShardWriter, start: SetIndex, progress: OnPacked | None
    ) -> dict[int, str]:
        assert isinstance(writer.source, Stream)
        ids, names = writer.source.ids(), self._shard_names(writer, len(start.shards))
        self._receipts, owner = [], os.getpid()
        try:
            for first, name in zip(ids, names, strict=False):
                own = itertools.chain([first], itertools.islice(ids, self._shard_size - 1))
                self._receipts.append(writer.write(self._dest, name, own, progress))
        except BaseException:
            if os.getpid() == owner:  # A forked child must leave its parent's files alone.
                self._gave_up = True
                self._dest.hurry()
                self._dest.remove([each.shard.name for each in self._receipts if each.shard])
            raise
        # Only the shards themselves tell whether this append has been made before.
        skipped = self._already_appended(writer, start)
        return self._finish(writer, start, self._receipts) if skipped is None else skipped
