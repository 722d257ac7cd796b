"""A file's fields and tables."""

import os
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

import pyfastio as fio
from pyfastio._ffcv import absolute, is_beton, is_url

from ._beton import BetonData
from ._data import StoredData
from ._packed import PackedData

__all__ = ["Reader"]


def _open(fname: Any, custom_handlers: Mapping[str, Any]) -> StoredData:
    if not is_url(fname):
        fname = absolute(fname)
        if not os.path.isdir(fname) and is_beton(fname):
            return BetonData(fname, custom_handlers)
    return PackedData(fio.open(fname))


class Reader:
    """The fields and tables of a file.

    `handlers` maps the `field_names` to their `Field` objects, and `metadata` has a row for each
    sample. It also has `num_samples`, `num_fields` and `page_size`.

    Args:
        fname: The path of a `.beton` file, or the path or URL of a `.fio` file or sharded set.
        custom_handlers: The class of each custom field in the file, by name.

    Example:
        from fastio_ffcv.reader import Reader

        reader = Reader("train.beton")
        assert reader.field_names == ["image", "label"]
    """

    def __init__(self, fname: Any, custom_handlers: Mapping[str, Any] | None = None) -> None:
        self.file_name = fname
        self._data = _open(fname, custom_handlers or {})
        self.handlers = self._data.handlers
        self.field_names = list(self.handlers)
        self.num_fields = len(self.handlers)
        self.num_samples = len(self._data.source)
        self.page_size = self._data.page_size
        self.metadata = self._data.metadata
        self.metadata_type = self.metadata.dtype

    @property
    def header(self) -> Any:
        """The header of a `.beton` file, as a numpy record."""
        return self._data.container.header

    @property
    def field_descriptors(self) -> np.ndarray:
        """A record for each field of a `.beton` file: its type, name and arguments."""
        return self._data.container.descriptor_records

    @cached_property
    def alloc_table(self) -> np.ndarray:
        """A record for each payload of a `.beton` file: its sample, pointer and size."""
        return self._data.container.allocations_as_stored()
