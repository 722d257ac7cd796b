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
    """`custom_handlers` maps the names of custom fields to their classes."""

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
        return self._data.container.header

    @property
    def field_descriptors(self) -> np.ndarray:
        return self._data.container.descriptor_records

    @cached_property
    def alloc_table(self) -> np.ndarray:
        return self._data.container.allocations_as_stored()
