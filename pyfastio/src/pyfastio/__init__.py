"""fastio turns files into training batches."""

from . import _released, fields, numa  # noqa: F401
from ._base.errors import DataError, FastioError, UsageError
from ._base.limits import limits
from ._data.ragged import Ragged
from ._engine.replacing import BadSample
from ._loader.loader import Loader
from ._packing.pack import PackReport, pack
from ._packing.writer import Writer
from ._pipeline.op import Op
from ._sources.coco.source import Coco
from ._sources.folder.audio import AudioFolder
from ._sources.folder.images import ImageFolder
from ._sources.manifest.source import Manifest
from ._sources.npy.files import NumpyFiles
from ._sources.npy.rows import NumpyRows
from ._sources.open import open
from ._sources.source import Source
from ._sources.tar.source import TarShards
from ._system.file import File, memcpy
from ._system.shared_memory import SharedArray
from ._version import __version__

__all__ = [
    "AudioFolder",
    "BadSample",
    "Coco",
    "DataError",
    "FastioError",
    "File",
    "ImageFolder",
    "Loader",
    "Manifest",
    "NumpyFiles",
    "NumpyRows",
    "Op",
    "PackReport",
    "Ragged",
    "SharedArray",
    "Source",
    "TarShards",
    "UsageError",
    "Writer",
    "__version__",
    "fields",
    "limits",
    "memcpy",
    "numa",
    "open",
    "pack",
]
