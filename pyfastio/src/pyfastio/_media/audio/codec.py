"""The codec of sounds. soundfile is imported only once a file needs it."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._base.errors import BadValueError
from ..._data.columns import Column
from ..._data.contents import Contents
from ..._data.fields import Audio, Field
from ..._data.stretches import LongFile, Stretch
from ..._native import lib
from ..codec import EncodedFile, Payloads
from ..encoded import EncodedCodec
from ..given_files import given_file
from .column import Sounds

SOUND_EXTENSIONS = {".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".sph"}
_PCM_TYPES = ("uint8", "int8", "int16", "int32")


class AudioCodec(EncodedCodec[Audio]):
    cuts = True
    extensions = SOUND_EXTENSIONS
    signatures = {
        ".wav": rb"(RIFF|RIFX|RF64)....WAVE",
        ".aiff": rb"FORM....AIF[FC]",
        ".sph": rb"NIST_1A",
        ".flac": rb"fLaC",
        ".ogg": rb"OggS",
        ".mp3": rb"ID3|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]",
    }

    @property
    def unsettled(self) -> bool:
        return self.field.sample_rate is None

    @property
    def usable(self) -> bool:
        return True  # Arrays need no rate, and each file is refused when it is read.

    def settled(self, value: Any) -> Field:
        file = given_file(value) if self.unsettled else None
        return self.settled_by_file(file.data, declared=True) if file else self.field

    def settled_by_file(self, data: bytes, declared: bool) -> Field:
        from .decode import rate_and_channels

        return self._settled_by(*rate_and_channels(data), declared)

    def settled_by_long_file(self, file: LongFile, declared: bool) -> Field:
        from .cutting import rate_and_channels

        return self._settled_by(*rate_and_channels(file), declared)

    def _settled_by(self, rate: int, channels: int, declared: bool) -> Field:
        if declared:
            return dataclasses.replace(self.field, sample_rate=rate)
        return Audio(sample_rate=rate, channels=channels)

    def from_array(self, array: np.ndarray) -> np.ndarray:
        if array.dtype.name in _PCM_TYPES and "float" in self.field.dtype:
            raise BadValueError(
                f"the sound is {array.dtype}, but the field holds {self.field.dtype}; scale it to "
                f"-1..1, or declare Audio(dtype={array.dtype.name!r})"
            )
        return super().from_array(array)

    def decode(self, data: bytes) -> np.ndarray:
        from .decode import decode

        return decode(data, self.field)

    def _decode_for_column(self, data: bytes) -> np.ndarray:
        from .decode import decode

        return decode(data, self.field, may_keep_levels=True)

    def _file_for_column(self, data: bytes) -> np.ndarray:
        value = self.from_file(data)
        return value if isinstance(value, np.ndarray) else self._decode_for_column(value.data)

    @property
    def has_lengths(self) -> bool:
        return True

    def length(self, value: Any) -> float:
        if isinstance(value, np.ndarray):
            return len(value)
        from . import cutting, decode

        if isinstance(value, Stretch):
            return cutting.length(value, self.field)
        return decode.length(value.data, self.field)

    def column(self, values: Sequence[Any]) -> Column:
        if all(isinstance(value, EncodedFile) for value in values):
            files = Contents.of_bytes([value.data for value in values])
            return Sounds(self.field, files, self._decode_for_column)
        if isinstance(values[0], Stretch):
            from .cutting import Cuts

            return Cuts(self.field, values)
        return super().column(values)

    def files_column(self, files: Contents) -> Column:
        return Sounds(self.field, files, self._file_for_column)

    def packed_stretch(self, stretch: Stretch) -> list[Any]:
        return [lib.FASTIO_ENCODING_OTHER, len(self.decoded(stretch))]

    def packed_column(self, payloads: Payloads) -> Column:
        if (raw := self._is_raw(payloads)).any():
            return super().packed_column(payloads)
        self._packed_shapes(payloads, raw)  # This checks the table.
        return Sounds(self.field, payloads.contents(), self._decode_for_column)
