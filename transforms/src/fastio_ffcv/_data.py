"""What the layer needs of a file, whether it is a .beton or a .fio file."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from pyfastio import Source
from pyfastio._ffcv import Container

from . import fields
from ._stored import StoredField


class StoredData(ABC):
    source: Source  # for the executor, which reads those of its fields that are decoded
    handlers: dict[str, fields.Field]
    metadata: np.ndarray
    page_size: int

    @abstractmethod
    def field(self, name: str) -> StoredField: ...

    @abstractmethod
    def pages(self) -> np.ndarray | None:
        """The page in which each sample lies, if any does."""

    @property
    @abstractmethod
    def container(self) -> Container:
        """The .beton file's container. Raises UsageError for any other file."""

    def cells(self, name: str) -> np.ndarray:
        return self.metadata[f"f{list(self.handlers).index(name)}"]

    def memory_read(self) -> Callable[..., Any]:
        from ._payloads import memory_read

        return memory_read

    def storage_state(self) -> AbstractContextManager[Any]:
        from ._payloads import storage_state

        return storage_state(self.container)
