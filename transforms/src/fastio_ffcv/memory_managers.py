"""Reading payloads outside a loader."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Self

from .reader import Reader

__all__ = ["OSCacheManager", "ProcessCacheManager"]


class _Context(ExitStack):
    state: Any = None

    def __init__(self, reader: Reader) -> None:
        super().__init__()
        self._reader = reader

    def __enter__(self) -> Self:
        self.state = self.enter_context(self._reader._data.storage_state())
        return self

    def start_batch(self, batch: int) -> None:
        """Do nothing, since payloads are read when they are asked for."""


class OSCacheManager:
    """Reads the payloads of a `.beton` file outside a loader.

    Args:
        reader: The file's `Reader`.

    Example:
        from fastio_ffcv.memory_managers import OSCacheManager
        from fastio_ffcv.reader import Reader

        reader = Reader("train.beton")
        manager = OSCacheManager(reader)
        with manager.schedule_epoch([[0]]) as context:
            payload = manager.compile_reader()(reader.alloc_table["ptr"][0], context.state)
    """

    def __init__(self, reader: Reader) -> None:
        self.reader = reader

    def schedule_epoch(self, schedule: Any) -> _Context:
        """Return a context manager, whose `state` is for the function of `compile_reader`.

        Args:
            schedule: The sample ids of each batch. It has no effect, since payloads are read when
                they are asked for.
        """
        return _Context(self.reader)

    def compile_reader(self) -> Callable[..., Any]:
        """Return `memory_read(pointer, state)`, which gives a copy of a payload as uint8."""
        return self.reader._data.memory_read()


class ProcessCacheManager(OSCacheManager):
    """Another name for what `OSCacheManager` does, since fastio keeps no pages of its own.

    Args:
        reader: The file's `Reader`.

    Example:
        from fastio_ffcv.memory_managers import ProcessCacheManager
        from fastio_ffcv.reader import Reader

        manager = ProcessCacheManager(Reader("train.beton"))
    """
