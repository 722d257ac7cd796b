"""A chunk's sound files as a column."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from ..._base.errors import RowError
from ..._base.limits import limit
from ..._data.chains import Chain, Chainable, Link
from ..._data.contents import Contents, bytes_at
from ..._data.fields import Audio
from ..._native import address, lib, pointer, struct_dtype

_SOUND = struct_dtype("fastio_sound")


class Sounds(Chainable):
    """Whole PCM WAV files that need no conversion are decoded in C, and others by `decode`.

    That gives the field's dtype, or for float32 it may give int16 levels, which C then scales.
    """

    stage = "decode"

    def __init__(
        self, field: Audio, files: Contents, decode: Callable[[bytes], np.ndarray]
    ) -> None:
        self._field = field
        self._owners = list(files.owners)
        self._sounds = sounds = np.zeros(len(files.sizes), _SOUND)
        sounds["data"], sounds["size"] = files.addresses, files.sizes
        if field.dtype == "float32":
            lib.fastio_wav_probe(pointer(sounds, "fastio_sound"), len(sounds))
        plain = (sounds["channels"] == field.channels) & (
            sounds["rate"] == (field.sample_rate or 0)
        )
        plain &= sounds["frames"] * field.channels <= limit("audio_samples")
        for row in np.flatnonzero(~plain).tolist():
            data = bytes_at(int(files.addresses[row]), int(files.sizes[row]))
            try:
                self._take(row, decode(data))
            except RowError as error:
                error.row = row
                raise

    def _take(self, row: int, samples: np.ndarray) -> None:
        self._owners.append(flat := samples.reshape(-1))
        sound = self._sounds[row]
        sound["data"], sound["size"] = address(flat), flat.nbytes
        levels = samples.dtype == np.int16 and self._field.dtype == "float32"
        sound["frames"], sound["width"] = len(samples), samples.itemsize if levels else 0

    def gathered(self, pieces: Sequence[tuple[Any, np.ndarray]], order: np.ndarray) -> Self | None:
        if not all(isinstance(c, Sounds) and c._field == self._field for c, _ in pieces):
            return None
        result = copy.copy(self)
        result._sounds = np.concatenate([c._sounds[rows] for c, rows in pieces], dtype=_SOUND)[
            order
        ]
        result._owners = [column._owners for column, _ in pieces]
        return result

    @property
    def shapes(self) -> np.ndarray:
        shapes = np.full(
            (len(self._sounds), len(self._field._shape)), self._field.channels, np.int64
        )
        shapes[:, 0] = self._sounds["frames"]
        return shapes

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(str(self._field.dtype))

    def chain(self) -> Chain:
        link = Link(lib.fastio_sound_kernel, self._sounds, shapes=self.shapes, dtype=self.dtype)
        return Chain.starting(link._replace(owners=self._owners))

    def write(self, out: np.ndarray) -> None:
        assert out.size == self._sounds["frames"].sum() * self._field.channels
        lib.fastio_sounds_write(
            pointer(self._sounds, "fastio_sound"), len(self._sounds), pointer(out)
        )
