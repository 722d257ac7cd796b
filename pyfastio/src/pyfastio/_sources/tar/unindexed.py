"""Tars as `fio.index` opens them: found, but not read."""

from collections.abc import Sequence
from typing import Any

from ..._storage.sidecar import Indexing
from ..finding import Access
from ..source import Source
from .shards import Shards


class UnindexedTars(Source):
    """It takes the arguments of `TarShards`. No sample is known until its tasks are done."""

    def __init__(self, pattern: Any, on_error: str = "raise", **options: Any) -> None:
        access = Access(*map(options.get, Access._fields))
        self.shards, self.fields = Shards(pattern, access, on_error, None), {}
        self._stated = options.get("classes") is not None

    def __len__(self) -> int:
        return 0

    @property
    def _title(self) -> str:
        return self.shards.title

    def _values(self, index: int, names: Sequence[str]) -> dict[str, Any]:
        raise IndexError(index)

    def _indexing(self) -> list[Indexing]:
        return self.shards.tasks()

    def indexing_of_inner_tars(self) -> list[Indexing]:
        """Which tars hold other tars is known only once they are indexed."""
        return self.shards.tasks_for_inner_tars(self._stated)

    def _checkpointing(self) -> list[Indexing]:
        return self.shards.checkpoint_tasks()

    def close(self) -> None:
        self.shards.close()
