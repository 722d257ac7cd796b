"""A chunk's sound files as a column."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._base.errors import RowError
from ..._base.limits import limit
from ..._data.columns import Deferred
from ..._data.fields import Audio
from ..._native import address, ffi, lib, pointer, struct_dtype

_CLIP = struct_dtype("fastio_clip")


def _by_soundfile(field: Audio, data: bytes) -> np.ndarray:
    from . import decode as _sound

    return _sound.decode(data, field)


class Sounds(Deferred):
    """Whole PCM WAV files that need no conversion are decoded in C, and others by `decode`."""

    stage = "decode"

    def __init__(
        self,
        field: Audio,
        addresses: np.ndarray,
        sizes: np.ndarray,
        owners: list[Any],
        decode: Callable[[Audio, bytes], np.ndarray] = _by_soundfile,
    ) -> None:
        self._field = field
        self._owners = list(owners)
        self._clips = clips = np.zeros(len(sizes), _CLIP)
        clips["data"], clips["size"] = addresses, sizes
        if field.dtype == "float32":
            lib.fastio_wav_probe(pointer(clips, "fastio_clip"), len(clips))
        plain = (clips["channels"] == field.channels) & (clips["rate"] == (field.sample_rate or 0))
        plain &= clips["frames"] * field.channels <= limit("audio_samples")
        for row in np.flatnonzero(~plain).tolist():
            data = ffi.unpack(ffi.cast("char *", int(addresses[row])), int(sizes[row]))
            try:
                self._take(row, decode(field, data))
            except RowError as error:
                error.row = row
                raise

    def _take(self, row: int, samples: np.ndarray) -> None:
        self._owners.append(flat := samples.reshape(-1))
        clip = self._clips[row]
        clip["data"], clip["size"] = address(flat), flat.nbytes
        clip["frames"], clip["width"] = len(samples), 0

    @property
    def shapes(self) -> np.ndarray:
        shapes = np.full(
            (len(self._clips), len(self._field._shape)), self._field.channels, np.int64
        )
        shapes[:, 0] = self._clips["frames"]
        return shapes

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(str(self._field.dtype))

    def write(self, out: np.ndarray) -> None:
        assert out.size == self._clips["frames"].sum() * self._field.channels
        lib.fastio_clips_write(pointer(self._clips, "fastio_clip"), len(self._clips), pointer(out))
