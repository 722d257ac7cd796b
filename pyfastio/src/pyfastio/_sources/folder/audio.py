"""A folder of sound files."""

import dataclasses
import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..._base import arguments
from ..._base.errors import RowError, UsageError
from ..._data.fields import Audio, Text
from ..._media.audio.codec import SOUND_EXTENSIONS
from ..._media.kinds import codec_of
from ..._system.platform import unlimited
from ..finding import Access
from ..roots import Root, root_at
from .files import FileFolder
from .labelling import labelled_files
from .metadata_request import Request
from .pairing import checked_unpaired
from .parts import inner_folder
from .transcripts import Transcripts, has_transcript


class AudioFolder(FileFolder):
    """Sound files in a folder for each class, as the fields `audio` and `label`.

    It finds files and classes as `fio.ImageFolder` does, so a flat folder has no `label`. WAV,
    FLAC, Ogg Vorbis, Opus, MP3, AIFF and uncompressed NIST SPHERE are decoded to floats from -1 to
    1 (docs/speech.md#sound-files).

    Args:
        root: The folder, or its URL in a bucket. Each folder in it is a class.
        sample_rate: The rate in Hz to resample to, as `fio.fields.Audio` does. With `None` the
            first file settles it, and a file of another rate is a `fio.DataError`.
        channels: The number of channels to remix to, as `fio.fields.Audio` does. With `None` the
            first file settles it, and a file with another number is a `fio.DataError`.
        classes: The class names in the order of their labels. By default the folders' names,
            sorted.
        transcripts: Whether to add the field `text`, from files like LibriSpeech's
            `19-198.trans.txt` beside the sounds. By default there is none, with a warning if the
            folder has such files.
        metadata: Whether the samples are the rows of its `metadata.csv` or `metadata.jsonl` files,
            as in `fio.ImageFolder`.
        unpaired: With `metadata`, what a file with no row, or a row with no file, causes: with
            `"raise"` a `fio.DataError`, and with `"skip"` a warning that it is left out.
        storage_options: For a URL, as in `fio.open`.
        disk_cache: For a URL, as in `fio.open`.
        disk_cache_size: For a URL, as in `fio.open`.

    Example:
        sounds = fio.AudioFolder("speech", sample_rate=16_000, channels=1)
        waveforms, lengths = fio.Loader(sounds, 4).peek()["audio"].padded()
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        *,
        sample_rate: int | None = None,
        channels: int | None = None,
        classes: Iterable[str] | None = None,
        transcripts: bool | None = None,
        metadata: bool = False,
        unpaired: str = "raise",
        storage_options: Mapping[str, Any] | None = None,
        disk_cache: str | os.PathLike[str] | None = None,
        disk_cache_size: int | None = None,
    ) -> None:
        folder = root_at(root, Access(storage_options, disk_cache, disk_cache_size))
        asked = Audio(
            sample_rate=sample_rate,
            channels=1 if channels is None else channels,
            resample=sample_rate is not None,
            remix=channels is not None,
        )
        unpaired = checked_unpaired(unpaired)
        if arguments.choice("metadata", metadata, (False, True)):
            if transcripts:
                raise UsageError("pass transcripts or metadata, not both")
            self._read_metadata(folder, Request("audio", asked, classes, unpaired))
        else:
            listing = labelled_files(folder, SOUND_EXTENSIONS, "sound files", classes)
            super().__init__(folder, listing, "audio", asked)
            if transcripts:
                self.fields["text"] = Text()
                self._cells["text"] = Transcripts(folder, listing.names)
            elif transcripts is None and classes is None and not inner_folder(listing):
                self._report_transcripts(folder)
        for name, kind in self.fields.items():
            if kind is asked and None in (sample_rate, channels):
                first = self._first_format(name)
                self.fields[name] = dataclasses.replace(
                    asked,
                    sample_rate=sample_rate or first.sample_rate,
                    channels=channels or first.channels,
                )
        self._settle_fields(())

    def _report_transcripts(self, folder: Root) -> None:
        if has_transcript(folder, self._name(0)):
            warnings.warn(
                f"{self._title}: its transcripts are not read, and a label is only a speaker's or "
                "a chapter's folder. For the field `text`, call "
                f"fio.AudioFolder({self._title!r}, transcripts=True); or pass transcripts=False",
                stacklevel=3,
            )

    def _first_format(self, name: str) -> Any:
        """A bad file at the start fails when it is read, where it can be skipped."""
        failure = None
        for index in range(len(self)):
            try:
                row = np.array([index], np.int64)
                return self._cells[name].settled(codec_of(Audio()), self._store, row, False)
            except RowError as error:
                failure = failure or error
        assert failure is not None
        raise self._data_error(0, failure)

    def _stated_lengths(self, ids: np.ndarray, name: str) -> np.ndarray | None:
        """The lengths that the files' headers give."""
        from ..._media.audio.decode import stated_length

        if not isinstance(kind := self.fields[name], Audio):
            return None
        files = self._partners.get(name, self._files)
        paths = (unlimited(os.path.join(self._title, file)) for file in files.names_at(ids))
        return np.array([stated_length(path, kind) or -1 for path in paths])
