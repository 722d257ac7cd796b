"""Reading one stretch of a long recording, and no more. Imported on first use."""

import io
import math
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import BinaryIO

import numpy as np

from ..._base.errors import BadValueError
from ..._base.seekable import Seekable
from ..._data.fields import Audio
from ..._data.stretches import LongFile, Stretch, reading
from . import decode
from .checks import checked_layout
from .layout import Layout, Piece, read_at
from .mp3 import started_near
from .wav import wav_file

# How far a stretch may overrun its recording. Durations are rounded, and MP3 decoders differ.
_SLACK_SECONDS = 0.1
_BUFFER_SIZE = 32 << 10


@lru_cache(4096)
def _remembered(key: Hashable) -> list[Layout]:
    """A recording's layout once it is known, since checking an Ogg or MP3 file reads all of it."""
    return []


def _layout(recording: LongFile, file: BinaryIO) -> Layout:
    if not (known := _remembered(recording.key)):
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
def _opened(file: BinaryIO, pieces: tuple[Piece, ...]) -> Iterator[decode.Stream]:
    joined = _Joined(file, pieces)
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


def _by_seeking(stretch: Stretch, file: BinaryIO, layout: Layout, field: Audio) -> np.ndarray:
    pieces, skipped = layout.pieces, 0
    if layout.frames:
        pieces, skipped = started_near(file, layout, stretch.offset)
    with _opened(file, pieces) as sound:
        decode.check_format(sound, field)
        rate = sound.samplerate
        if sound.frames >= decode.UNKNOWN_LENGTH:  # It was written to a pipe, and cannot seek.
            samples = decode.read(sound, field, sound.frames)
            wanted = _frames(stretch, rate, len(samples))
            return decode.converted(samples[wanted.start : wanted.stop], rate, field)
        wanted = _frames(stretch, rate, sound.frames)
        if wanted.start and not layout.frames:
            skipped = sound.seek(wanted.start)
        samples = decode.read(sound, field, wanted.stop - skipped)[wanted.start - skipped :]
    return decode.converted(samples, rate, field)


def cut(stretch: Stretch, field: Audio) -> bytes | np.ndarray:
    """The stretch as a WAV file where that takes no decoding, and otherwise decoded."""
    with reading(stretch.file) as file:
        layout = _layout(stretch.file, file)
        if layout.samples is None:
            return _by_seeking(stretch, file, layout, field)
        format, rate, channels, frame_size, place = layout.samples
        wanted = _frames(stretch, rate, len(place) // frame_size)
        decode.check_length(len(wanted), rate, channels, field)
        samples = read_at(file, place.start + wanted.start * frame_size, len(wanted) * frame_size)
    if len(samples) < len(wanted) * frame_size:
        raise BadValueError("the sound file was cut short while it was read")
    return wav_file(format, samples)


def length(stretch: Stretch, field: Audio) -> int:
    """The number of frames that `cut` gives, without decoding if that can be avoided."""
    with reading(stretch.file) as file:
        layout = _layout(stretch.file, file)
        with _opened(file, layout.pieces) as sound:
            rate, frames = sound.samplerate, sound.frames
        if frames >= decode.UNKNOWN_LENGTH:
            return len(_by_seeking(stretch, file, layout, field))
    wanted = _frames(stretch, rate, frames)
    return decode.resampled_length(len(wanted), rate, field.sample_rate or rate)


def rate_and_channels(recording: LongFile) -> tuple[int, int]:
    with reading(recording) as file, _opened(file, _layout(recording, file).pieces) as sound:
        return sound.samplerate, sound.channels
