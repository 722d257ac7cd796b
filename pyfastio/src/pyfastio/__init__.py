"""fastio turns files into training batches.

Public are the names in each package's `__all__`, with the arguments and members that their
docstrings give. Anything else may change. `fio.__version__` is the release.

These environment variables are read:

- `FASTIO_SIDECAR_DIR`: The folder in which to keep sidecars, such as a tar's index
  (docs/storage.md#sidecars). `FASTIO_TAR_INDEX_DIR` is an older name for it.
- `FASTIO_CHECKPOINT_MEMORY`: The memory, such as `2GB`, in which a machine keeps JPEGs' checkpoints
  (docs/jpeg.md#remembered-checkpoints). By default it is 1/16 of the memory, and 0 turns it off.
- `FASTIO_MAX_PIXELS` and the like: The values of `fio.limits`.
- `FASTIO_SIMD`: `scalar`, `avx2`, `avx512` or `neon`, to use those kernels rather than the best
  that the CPU has. The bytes are the same.
- `FASTIO_SHARED_MEMORY=posix`: Lets containers that share only `/dev/shm` use one
  `fio.SharedArray`.
- `FASTIO_LIBRARY`: The path of the libfastio to load.
"""

import importlib as _importlib
import typing as _typing

from . import _released, fields, numa  # noqa: F401
from ._base.errors import DataError, FastioError, UsageError
from ._base.limits import limits
from ._data.ragged import Ragged
from ._engine.replacing import BadSample
from ._loader.loader import Loader
from ._order.batching import Budget, Grouped, Repeated
from ._pipeline.op import Op
from ._sources.folder.audio import AudioFolder
from ._sources.folder.images import ImageFolder
from ._sources.open import open
from ._sources.source import Source
from ._system.file import File, memcpy
from ._system.shared_memory import SharedArray
from ._version import __version__

if _typing.TYPE_CHECKING:
    from ._keyboard.apply import apply
    from ._keyboard.show import show
    from ._packing.pack import PackReport, pack
    from ._packing.writer import Writer
    from ._sources.coco.source import Coco
    from ._sources.combined.concat import Concat
    from ._sources.combined.subset import Subset
    from ._sources.files.source import Files
    from ._sources.indexing import index
    from ._sources.manifest.source import Manifest
    from ._sources.mix import Mix
    from ._sources.npy.files import NumpyFiles
    from ._sources.npy.rows import NumpyRows
    from ._sources.parquet.source import Parquet
    from ._sources.tar.source import TarShards
    from ._sources.tokens.source import Tokens
    from ._sources.voc.source import Voc
    from ._sources.yolo.source import Yolo

# A program needs few of these, and importing them all would delay every first batch.
_ON_FIRST_USE = {
    "apply": "._keyboard.apply",
    "show": "._keyboard.show",
    "index": "._sources.indexing",
    "pack": "._packing.pack",
    "PackReport": "._packing.pack",
    "Writer": "._packing.writer",
    "Coco": "._sources.coco.source",
    "Concat": "._sources.combined.concat",
    "Files": "._sources.files.source",
    "Manifest": "._sources.manifest.source",
    "Mix": "._sources.mix",
    "NumpyFiles": "._sources.npy.files",
    "NumpyRows": "._sources.npy.rows",
    "Parquet": "._sources.parquet.source",
    "Subset": "._sources.combined.subset",
    "TarShards": "._sources.tar.source",
    "Tokens": "._sources.tokens.source",
    "Voc": "._sources.voc.source",
    "Yolo": "._sources.yolo.source",
}

__all__ = [
    "AudioFolder",
    "BadSample",
    "Budget",
    "Coco",
    "Concat",
    "DataError",
    "FastioError",
    "File",
    "Files",
    "Grouped",
    "ImageFolder",
    "Loader",
    "Manifest",
    "Mix",
    "NumpyFiles",
    "NumpyRows",
    "Op",
    "PackReport",
    "Parquet",
    "Ragged",
    "Repeated",
    "SharedArray",
    "Source",
    "Subset",
    "TarShards",
    "Tokens",
    "UsageError",
    "Voc",
    "Writer",
    "Yolo",
    "__version__",
    "apply",
    "fields",
    "index",
    "limits",
    "memcpy",
    "numa",
    "open",
    "pack",
    "show",
]


if not _typing.TYPE_CHECKING:  # A type checker would otherwise accept any name.

    def __getattr__(name: str) -> object:
        if name not in _ON_FIRST_USE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(_importlib.import_module(_ON_FIRST_USE[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_ON_FIRST_USE})
