"""Sound files, through soundfile and soxr. Imported on first use."""

import io
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import IO

import numpy as np
import soundfile

from ..._base import limits as _limits
from ..._base.errors import BadValueError
from ..._data.fields import Audio
from .checks import whole_file

UNKNOWN_LENGTH = 1 << 62  # and above
_BLOCK = 1 << 22  # samples; a damaged header must not decide how much is allocated
_WIDEST_RATIO = 1024  # of two rates; beyond it a header is damaged, and soxr takes seconds


class Stream(soundfile.SoundFile):  # type: ignore[misc]
    _closing = False

    def close(self) -> None:
        # If a signal's handler cuts this short, soundfile would free the file a second time.
        if not self._closing:
            self._closing = True
            super().close()

    def seekable(self) -> bool:
        # Or soundfile seeks after each read, which garbles an MP3 and fails in a streamed FLAC.
        return False

    @property
    def can_seek(self) -> bool:
        """Some encodings, such as GSM, are read only from the start."""
        return bool(super().seekable())


@contextmanager
def opened(checked: IO[bytes] | str) -> Iterator[Stream]:
    try:
        with Stream(checked) as file:
            yield file
    except soundfile.LibsndfileError as error:
        cause = error.error_string.removeprefix("Error : ").rstrip(".")
        raise BadValueError(
            f"cannot decode the sound, which may be cut short or damaged: {cause}"
        ) from None


def _opened(data: bytes) -> AbstractContextManager[Stream]:
    return opened(io.BytesIO(whole_file(data)))


def rate_and_channels(data: bytes) -> tuple[int, int]:
    with _opened(data) as file:
        return file.samplerate, file.channels


def resampled_length(length: int, rate: int, new_rate: int) -> int:
    return -(-length * new_rate // rate)


def resample(samples: np.ndarray, rate: int, new_rate: int) -> np.ndarray:
    if rate == new_rate or not len(samples):
        return samples
    if max(rate, new_rate) > min(rate, new_rate) * _WIDEST_RATIO:
        raise BadValueError(f"a rate of {rate} Hz is too far from {new_rate} Hz to be resampled")
    import soxr

    # soxr rounds the length to the nearest; DALI, torchaudio and librosa round it up.
    silence = np.zeros((rate // new_rate + 1, *samples.shape[1:]), samples.dtype)
    longer: np.ndarray = soxr.resample(np.concatenate([samples, silence]), rate, new_rate)
    return np.ascontiguousarray(longer[: resampled_length(len(samples), rate, new_rate)])


def check_format(file: Stream, field: Audio) -> None:
    dtype = np.dtype(field.dtype)
    if dtype.kind != "f" and not (dtype.kind in "iu" and dtype.itemsize <= 4):
        raise BadValueError(f"a sound file cannot be decoded to {dtype}; declare float32")
    if field.sample_rate is None:  # or files of different rates would pass unnoticed
        raise BadValueError(
            f"the sample rate is {file.samplerate} Hz, but the field has none, as its first sample "
            "is no sound file; declare Audio(sample_rate=...)"
        )
    if field.sample_rate != file.samplerate and not field.resample:
        raise BadValueError(
            f"the sample rate is {file.samplerate} Hz, not the field's {field.sample_rate}; to "
            f"convert it, use fio.AudioFolder(root, sample_rate={field.sample_rate}) or declare "
            f"Audio(sample_rate={field.sample_rate}, resample=True)"
        )
    if file.channels != field.channels and not (
        field.remix and 1 in (file.channels, field.channels)
    ):
        count = 1 if field.remix else field.channels
        raise BadValueError(
            f"the sound has {file.channels} channel(s), not the field's {field.channels}; to "
            f"convert it, use fio.AudioFolder(root, channels={count}) or declare "
            f"Audio(channels={count}, remix=True)"
        )


def check_length(frames: int, rate: int, channels: int, field: Audio) -> None:
    """Check the size as decoded and as converted, which a tiny rate makes many times larger."""
    converted = resampled_length(frames, rate, field.sample_rate or rate)
    _limits.check("audio_samples", frames * channels, "the sound")
    _limits.check("audio_samples", converted * field.channels, "once converted, the sound")


def read(file: Stream, field: Audio, frames: int, dtype: str | None = None) -> np.ndarray:
    """The next samples, as `(frames, channels)`. With `UNKNOWN_LENGTH`, all that there are."""
    dtype = dtype or ("float32" if field.dtype == "float32" else "float64")
    rate, channels = file.samplerate, file.channels
    step, left, blocks = _BLOCK // channels, frames, []
    if frames < UNKNOWN_LENGTH:
        check_length(frames, rate, channels, field)
    while True:
        blocks.append(file.read(min(step, left), dtype, always_2d=True))
        left -= len(blocks[-1])
        if frames >= UNKNOWN_LENGTH:
            check_length(frames - left, rate, channels, field)
        if not left or len(blocks[-1]) < step:
            break
    samples: np.ndarray = np.concatenate(blocks) if blocks[1:] else blocks[0]
    if len(samples) < frames < UNKNOWN_LENGTH:
        raise BadValueError(
            f"the sound is cut short or damaged: {len(samples)} of its {frames} samples "
            "could be decoded"
        )
    if not file.subtype.startswith("PCM") and not np.isfinite(samples).all():
        raise BadValueError("the sound holds NaN or infinity")
    return samples


def _as_pcm(samples: np.ndarray, dtype: np.dtype[np.integer]) -> np.ndarray:
    # libsndfile would not scale a file of floats.
    limits, half = np.iinfo(dtype), 1 << 8 * dtype.itemsize - 1
    levels = np.rint(samples * half) + (limits.min + half)
    return np.asarray(levels.clip(limits.min, limits.max).astype(dtype))


def converted(samples: np.ndarray, rate: int, field: Audio) -> np.ndarray:
    """What `read` gave, in the field's dtype, shape and rate."""
    dtype = np.dtype(field.dtype)
    if field.channels == 1:
        samples = samples.mean(axis=1) if samples.shape[1] > 1 else samples[:, 0]
    samples = resample(samples, rate, field.sample_rate or rate)
    if field.channels > 1 and samples.shape[1] == 1:
        samples = samples.repeat(field.channels, axis=1)
    return np.ascontiguousarray(samples, dtype) if dtype.kind == "f" else _as_pcm(samples, dtype)


def decode(data: bytes, field: Audio, may_keep_levels: bool = False) -> np.ndarray:
    """With `may_keep_levels`, 16-bit samples that are to be float32 may come as they are stored.

    They then wait in half the memory, and libfastio scales them faster than libsndfile does.
    """
    with _opened(data) as file:
        check_format(file, field)
        as_stored = (file.samplerate, file.channels) == (field.sample_rate, field.channels)
        if may_keep_levels and as_stored and (file.subtype, field.dtype) == ("PCM_16", "float32"):
            return read(file, field, file.frames, "int16")
        return converted(read(file, field, file.frames), file.samplerate, field)


def _converted_length(file: Stream, field: Audio) -> int | None:
    if file.frames >= UNKNOWN_LENGTH:
        return None
    return resampled_length(file.frames, file.samplerate, field.sample_rate or file.samplerate)


def length(data: bytes, field: Audio) -> int:
    """`len(decode(data, field))`, without decoding if that can be avoided."""
    with _opened(data) as file:
        stated = _converted_length(file, field)
    return len(decode(data, field)) if stated is None else stated


def stated_length(path: str, field: Audio) -> int | None:
    """A file's `length` from its header alone, for the formats whose header has it."""
    try:
        with open(path, "rb") as raw:
            if raw.read(4) not in (b"RIFF", b"fLaC"):
                return None
            raw.seek(0)
            with Stream(raw) as file:
                return _converted_length(file, field)
    except (OSError, soundfile.LibsndfileError):
        return None
