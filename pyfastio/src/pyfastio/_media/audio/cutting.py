"""Reading one stretch of a long recording, and no more. Imported on first use."""

import io
import math
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from itertools import accumulate
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from ..._base.errors import BadValueError, RowError, map_rows
from ..._base.seekable import Seekable
from ..._base.side_by_side import map_rows_side_by_side
from ..._data.columns import Deferred
from ..._data.fields import Audio
from ..._data.stretches import LongFile, Stretch, reading
from ..._native import ffi, lib, pointer
from . import decode
from .checks import checked_layout
from .layout import Layout, Piece, read_at
from .mp3 import started_near

# How far a stretch may overrun its recording. Durations are rounded, and MP3 decoders differ.
_SLACK_SECONDS = 0.1
_BUFFER_SIZE = 32 << 10


@lru_cache(4096)
def _remembered(key: Hashable) -> list[Layout]:
    """A recording's layout once it is known, since checking an Ogg or MP3 file reads all of it."""
    return []


def _layout(recording: LongFile) -> Layout:
    if not (known := _remembered(recording.key)):
        with reading(recording) as file:
            known.append(checked_layout(file, for_parts=True))
    return known[0]


class _Joined(Seekable):
    """Pieces as one file. An exception cannot pass through libsndfile, so it is kept for later."""

    def __init__(self, file: BinaryIO, pieces: tuple[Piece, ...]) -> None:
        super().__init__(sum(map(len, pieces)))
        self._file, self._pieces = file, pieces
        self.failure: BaseException | None = None

    def _bytes_at(self, offset: int, size: int) -> bytes:
        data = b""
        try:
            for piece in () if self.failure else self._pieces:
                if part := piece[offset : offset + size - len(data)]:
                    is_own = isinstance(part, range)
                    data += read_at(self._file, part[0], len(part)) if is_own else bytes(part)
                offset = max(offset - len(piece), 0)
        except BaseException as error:
            self.failure = error
        return data


@contextmanager
def _opened(recording: LongFile, pieces: tuple[Piece, ...]) -> Iterator[decode.Stream]:
    # By its path, libsndfile reads without calling Python. soundfile cannot encode every name.
    if not pieces and recording.path and recording.path.isascii():
        with decode.opened(recording.path) as sound:
            yield sound
        return
    with reading(recording) as file:
        joined = _Joined(file, pieces or (range(file.seek(0, io.SEEK_END)),))
        try:
            with decode.opened(io.BufferedReader(joined, _BUFFER_SIZE)) as sound:
                yield sound
        finally:
            if joined.failure:
                raise joined.failure


def _frames(stretch: Stretch, rate: int, length: int) -> range:
    """The stretch's place among the `length` frames of its recording."""
    _, offset, duration = stretch
    seconds, runs_out = length / rate, duration == math.inf
    if offset >= seconds > 0 or offset + (0 if runs_out else duration) > seconds + _SLACK_SECONDS:
        asked = f"from {offset:g} s" + ("" if runs_out else f" to {offset + duration:g} s")
        raise BadValueError(
            f"`offset` and `duration` ask for the stretch {asked} of a sound of {seconds:g} s; "
            "if the files are cut already, or those are not seconds, use "
            "fio.Manifest(path, cut=False)"
        )
    return range(length)[round(offset * rate) :][: None if runs_out else round(duration * rate)]


def _decoded(stretch: Stretch, layout: Layout, field: Audio) -> np.ndarray:
    pieces, skipped = layout.pieces, 0
    if layout.frames:
        with reading(stretch.file) as file:
            pieces, skipped = started_near(file, layout, stretch.offset)
    with _opened(stretch.file, pieces) as sound:
        decode.check_format(sound, field)
        rate = sound.samplerate
        if sound.frames >= decode.UNKNOWN_LENGTH:  # It was written to a pipe, and cannot seek.
            samples = decode.read(sound, field, sound.frames)
            wanted = _frames(stretch, rate, len(samples))
            return decode.converted(samples[wanted.start : wanted.stop], rate, field)
        wanted = _frames(stretch, rate, sound.frames)
        start = min(wanted.start, sound.frames - layout.unseekable_end)
        if start > 0 and sound.can_seek and not layout.frames:
            skipped = sound.seek(start)
        samples = decode.read(sound, field, wanted.stop - skipped)[wanted.start - skipped :]
    return decode.converted(samples, rate, field)


class _Integers(NamedTuple):
    """Samples of a WAV file, which are read only once it is known where they go."""

    file: LongFile
    start: int
    width: int
    shape: tuple[int, ...]

    def write(self, out: np.ndarray) -> None:
        with reading(self.file) as file:
            data = read_at(file, self.start, size := out.size * self.width)
        if len(data) < size:
            raise BadValueError("the sound file was cut short while it was read")
        sound = {"data": ffi.from_buffer("uint8_t[]", data), "size": size, "width": self.width}
        lib.fastio_sounds_write(ffi.new("fastio_sound *", sound), 1, pointer(out))


def _cut(field: Audio, stretch: Stretch) -> _Integers | np.ndarray:
    layout = _layout(stretch.file)
    plain = layout.samples and layout.samples[:2] == (field.sample_rate, field.channels)
    if not (layout.samples and plain and field.dtype == "float32"):
        return _decoded(stretch, layout, field)
    rate, channels, width, place = layout.samples
    wanted = _frames(stretch, rate, len(place) // (channels * width))
    decode.check_length(len(wanted), rate, channels, field)
    shape = (len(wanted), channels)[: len(field._shape)]
    return _Integers(stretch.file, place.start + wanted.start * channels * width, width, shape)


class Cuts(Deferred):
    """A chunk's stretches. Those that need no decoding go from their files into the batch."""

    stage = "decode"

    def __init__(self, field: Audio, stretches: Sequence[Stretch]) -> None:
        is_remote = any(stretch.file.remote for stretch in stretches)
        self._map = map_rows_side_by_side if is_remote else map_rows
        if is_remote:  # Or rows that share a recording would each download it for its check.
            files = {stretch.file.key: stretch.file for stretch in stretches}
            with suppress(RowError):  # Its rows will meet it again.
                self._map(_layout, files.values())
        self._sounds = self._map(partial(_cut, field), stretches)
        self._dtype = np.dtype(str(field.dtype))

    @property
    def shapes(self) -> np.ndarray:
        return np.array([sound.shape for sound in self._sounds], np.int64)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    def write(self, out: np.ndarray) -> None:
        flat = out.reshape(-1)
        bounds = [0, *accumulate(math.prod(sound.shape) for sound in self._sounds)]

        def write_row(row: int) -> None:
            place = flat[bounds[row] : bounds[row + 1]]
            if isinstance(sound := self._sounds[row], _Integers):
                sound.write(place)
            else:
                place[:] = sound.reshape(-1)

        self._map(write_row, range(len(self._sounds)))


def _described(recording: LongFile) -> tuple[int, int, int]:
    """Its rate, its channels, and the frames that its header states."""
    with _opened(recording, _layout(recording).pieces) as sound:
        return sound.samplerate, sound.channels, sound.frames


def rate_and_channels(recording: LongFile) -> tuple[int, int]:
    return _described(recording)[:2]


def length(stretch: Stretch, field: Audio) -> int:
    """The stretch's number of frames, without decoding if that can be avoided."""
    rate, _, frames = _described(stretch.file)
    if frames >= decode.UNKNOWN_LENGTH:
        return _cut(field, stretch).shape[0]
    wanted = _frames(stretch, rate, frames)
    return decode.resampled_length(len(wanted), rate, field.sample_rate or rate)
