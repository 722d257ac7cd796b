"""All that an operation of fastio_transforms or fastio_ffcv may use, besides the public names.

This is no public API: the packages are released together, and it may change with any release.
Importing it must not import torch, numba, soundfile or Pillow.
"""

import numpy as np

from ._base.arguments import carrier_dtype, choice, dtype_name, field_names, integer, is_long_double
from ._base.doubts import warn
from ._base.errors import (
    BadValueError,
    BlameField,
    RowError,
    UserCodeError,
    among_rows,
    describe_exception,
    map_rows,
)
from ._base.extras import missing_extra
from ._base.fills import warn_unless_held
from ._base.foreign_types import is_foreign
from ._base.limits import limit
from ._base.old_modules import keep_old_modules
from ._base.random import hashed
from ._data.bfloat16 import rounded_to_bfloat16
from ._data.chains import KERNEL_OUT_OF_MEMORY, Chain, Link, Unfinished
from ._data.columns import (
    Arrays,
    Column,
    Computed,
    Deferred,
    flat,
    from_flat,
    resolve,
    shapes_of,
    starts_of,
)
from ._data.draws import Draws
from ._data.fields import (
    EncodedBoxes,
    Features,
    Numeric,
    PlanarClip,
    describe_fields,
    is_field_name,
    is_planar,
)
from ._data.gather import Piece
from ._data.move_points import lineage
from ._data.moves import Crop, Flip, Move, Resize, Scale, Sizes, sizes_after
from ._data.regions import Addressable, Regions, steps_of
from ._device.columns import Tensors
from ._device.devices import Device, import_torch
from ._device.moves import fills_by_sheet, overlaid, windowed
from ._device.pixel_types import check_float32_suffices, movable, rounded
from ._device.portions import BUDGET, portions
from ._device.sheets import Sheets
from ._media.audio.front_ends import Fbank, whisper_features
from ._media.audio.spectra import Filters, Framing, Spectra
from ._media.audio.stretch import stretch
from ._media.image.column import Images
from ._media.image.decoding import runs_in_c
from ._media.image.warp import warp_link
from ._media.lookalikes import Reach
from ._media.tv_tensors import is_tv
from ._pipeline.chunk import Chunk
from ._pipeline.chunk_op import ChunkOp, Motion
from ._pipeline.clips import frame_kind
from ._pipeline.device_chunk import DeviceChunk
from ._pipeline.levels import Levels, LevelsByField
from ._pipeline.pipeline import Pipeline, checked_operations
from ._pipeline.region_op import RegionOp, regions_of
from ._pipeline.steps import LEAD_UP, check_still_on_host, run_steps
from ._pipeline.survey import Survey
from ._pipeline.user_step import NewRng, UserStep, generator
from ._sources.source import Source
from ._system.blame import pass_on_interruption
from ._system.buffers import scratch
from ._system.platform import call_in_forked_children

__all__ = [
    # The protocol, and the rows that an operation works on.
    "Chunk",
    "ChunkOp",
    "DeviceChunk",
    "Draws",
    "Levels",
    "LevelsByField",
    "Motion",
    "Reach",
    "RegionOp",
    "Survey",
    "check_still_on_host",
    "hashed",
    # Operations that hold other operations.
    "LEAD_UP",
    "Pipeline",
    "checked_operations",
    "run_steps",
    # Operations that call user code.
    "NewRng",
    "UserStep",
    "generator",
    "is_tv",
    # Checking arguments.
    "carrier_dtype",
    "choice",
    "dtype_name",
    "field_names",
    "integer",
    "is_foreign",
    "is_long_double",
    "limit",
    "missing_extra",
    # Blaming a row or a field for a failure.
    "BadValueError",
    "BlameField",
    "RowError",
    "UserCodeError",
    "among_rows",
    "describe_exception",
    "map_rows",
    "call_in_forked_children",
    "pass_on_interruption",
    # Kinds that no source holds, and questions about kinds.
    "EncodedBoxes",
    "Features",
    "Numeric",
    "PlanarClip",
    "describe_fields",
    "frame_kind",
    "is_field_name",
    "is_planar",
    "lineage",
    # Columns.
    "Arrays",
    "Column",
    "Computed",
    "Deferred",
    "Piece",
    "flat",
    "from_flat",
    "resolve",
    "scratch",
    "shapes_of",
    "starts_of",
    # Kernels that run row by row, in one call.
    "KERNEL_OUT_OF_MEMORY",
    "Chain",
    "Link",
    "Unfinished",
    # Images, and the moves that can be fused into their decoder.
    "Crop",
    "Flip",
    "Images",
    "Move",
    "Resize",
    "Scale",
    "Sizes",
    "image_sizes",
    "rounded_to_bfloat16",
    "runs_in_c",
    "sizes_after",
    "warp_link",
    # Regions of arrays.
    "Addressable",
    "Regions",
    "regions_of",
    "steps_of",
    # Audio.
    "Fbank",
    "Filters",
    "Framing",
    "Spectra",
    "resample",
    "stretch",
    "whisper_features",
    # Working on a device.
    "BUDGET",
    "Device",
    "Sheets",
    "Tensors",
    "check_float32_suffices",
    "fills_by_sheet",
    "import_torch",
    "movable",
    "overlaid",
    "portions",
    "rounded",
    "warn",
    "warn_unless_held",
    "windowed",
    # Loading pickles that name a module which has moved.
    "keep_old_modules",
]


def image_sizes(source: Source, name: str) -> np.ndarray:
    """Every sample's height and width in an image or mask field, or zeros if it is damaged."""
    from ._sources import image_sizes  # It imports several formats, which few programs need.

    return image_sizes.image_sizes(source, name)


def resample(waveform: np.ndarray, old_rate: int, new_rate: int) -> np.ndarray:
    """Convert a waveform to another sample rate, as the decoder of audio files does."""
    from ._media.audio import decode  # It imports soundfile, which only audio needs.

    return decode.resample(waveform, old_rate, new_rate)
