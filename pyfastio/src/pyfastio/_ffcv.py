"""What fastio_ffcv may use besides the public names and `_ops`: mostly the .beton format.

This is no public API: the packages are released together, and it may change with any release.
"""

from ._base.json import parse_json
from ._base.paths import absolute
from ._base.urls import is_url
from ._data.fields import is_scalar
from ._device.devices import CudaDevice, choose_device
from ._device.modes import outside_callers_modes
from ._native import lib
from ._pipeline.trial import TRIAL
from ._sources.beton.container import Container, Descriptor
from ._sources.beton.layout import (
    ALLOCATION,
    ARGUMENTS_SIZE,
    CELLS,
    DESCRIPTOR,
    HEADER,
    JPEG,
    NAME_SIZE,
    PAGE_SIZES,
    RAW,
    VERSION,
    ArrayLayout,
    TypeId,
    pages_offset,
    row_dtype,
    rows_offset,
)
from ._sources.beton.source import is_beton
from ._sources.checkpoints import Homes, hold_checkpoints
from ._sources.packed.audit import packed_files, table_blocks
from ._storage.local_volume import LOCAL
from ._system.atomic_file import AtomicFile, writing_to
from ._system.blame import interruption_behind, pass_on_interruption
from ._system.buffers import BufferPool
from ._system.cpus import default_threads, usable_cpus
from ._system.file import compiled_pread
from ._system.memory_maps import dumps as pickled_for_workers

PACKED_RAW: int = lib.FASTIO_ENCODING_RAW  # in a .fio file's column of encodings

__all__ = [
    # The records of a .beton file.
    "ALLOCATION",
    "ARGUMENTS_SIZE",
    "ArrayLayout",
    "CELLS",
    "DESCRIPTOR",
    "HEADER",
    "JPEG",
    "NAME_SIZE",
    "PAGE_SIZES",
    "RAW",
    "TypeId",
    "VERSION",
    "pages_offset",
    "row_dtype",
    "rows_offset",
    # Opening and reading a .beton file.
    "Container",
    "Descriptor",
    "absolute",
    "compiled_pread",
    "is_beton",
    "is_url",
    "parse_json",
    # Writing a file that is either whole or absent.
    "AtomicFile",
    "writing_to",
    # The tables of a .fio file or set.
    "PACKED_RAW",
    "is_scalar",
    "packed_files",
    "table_blocks",
    # Sending a dataset to worker processes.
    "pickled_for_workers",
    # Remembering checkpoints from one epoch to the next.
    "Homes",
    "LOCAL",
    "hold_checkpoints",
    # Running an epoch.
    "BufferPool",
    "CudaDevice",
    "TRIAL",
    "choose_device",
    "default_threads",
    "interruption_behind",
    "outside_callers_modes",
    "pass_on_interruption",
    "usable_cpus",
]
