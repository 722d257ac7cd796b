"""The layers that a loader's options put between its source and the storage."""

from .._base import arguments
from .._base.errors import UsageError
from .._engine.read_policy import ReadPolicy
from .._engine.recipe import ReadWish
from .._media.image.checkpoints import Hold
from .._sources.checkpoints import hold_checkpoints, image_fields
from .._sources.source import Source
from .._sources.stored import stored_readers, with_layers
from .._storage.memory_cache import CachedStore, cached_stores


class StorageOptions:
    def __init__(self, cache: str | None, read_ahead: int | None) -> None:
        self._caching = arguments.choice("cache", cache, (None, "memory")) is not None
        self._budget = (
            None if read_ahead is None else arguments.integer("read_ahead", read_ahead, 0)
        )
        self._caches: list[CachedStore] = []
        self.checkpoints: Hold | None = None
        self.wish: ReadWish | None = None
        self.policy: ReadPolicy | None = None  # Worker processes have their own instead.

    def apply(self, source: Source, blocks: bool, inline: bool, processes: int) -> Source:
        """The source as the loader should read it. With `inline`, no thread starts unasked."""
        if image_fields(source.fields):
            homes = (reader._checkpoint_homes() for reader in source._readers())
            self.checkpoints = hold_checkpoints(*homes)
        if not (stored := stored_readers(source)):
            if self._budget or self._caching:
                option = "cache='memory'" if self._caching else "read_ahead"
                raise UsageError(
                    f"{option} is for stored bytes, and {source._title} has none; pack it first"
                )
            return source
        if self._caching:
            stores = [(reader._store, len(reader)) for reader in stored.values()]
            self._caches = cached_stores(stores, source._title)
            pairs = zip(stored, self._caches, strict=True)
            source = with_layers(source, {n: stored[n]._through(cache) for n, cache in pairs})
        if self._budget or (self._budget is None and (processes or not inline)):
            self.wish = ReadWish(self._budget, blocks, processes)
            self.policy = None if processes else ReadPolicy(source, self.wish)
        return source

    def stop(self) -> None:
        if self.policy:
            self.policy.stop()
        for cache in self._caches:
            cache.release()
        if self.checkpoints:
            self.checkpoints.release()

    def report(self) -> dict[str, dict[str, int]]:
        return {"checkpoints": self.checkpoints.report()} if self.checkpoints else {}
