"""A folder of sound files."""

import dataclasses
import os
from collections.abc import Iterable, Sequence

import numpy as np

from ..._base.errors import BlameField, RowError
from ..._base.paths import absolute, unlimited
from ..._data.columns import Column
from ..._data.fields import Audio
from ..._media.audio.column import Sounds
from ..._media.file_kinds import SOUND_EXTENSIONS
from ..._system.listing import list_folder
from .images import FileFolder


class AudioFolder(FileFolder):
    """Sound files in class folders, labelled in sorted order, or in one flat folder without labels.

    Files are converted to `sample_rate` and `channels` where those are given. Otherwise the first
    file settles them, and one that differs is an error. `classes` fixes each folder name's label.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        *,
        sample_rate: int | None = None,
        channels: int | None = None,
        classes: Iterable[str] | None = None,
    ) -> None:
        root = absolute(root)
        asked = Audio(
            sample_rate=sample_rate,
            channels=1 if channels is None else channels,
            resample=sample_rate is not None,
            remix=channels is not None,
        )
        listing = list_folder(root, SOUND_EXTENSIONS, "sound files", classes)
        super().__init__(root, listing, "audio", asked)
        if sample_rate is None or channels is None:
            rate, count = self._first_format()
            asked = dataclasses.replace(
                asked, sample_rate=sample_rate or rate, channels=channels or count
            )
        self.fields["audio"] = self._audio = asked

    def _first_format(self) -> tuple[int, int]:
        """A bad file at the start fails when it is read, where it can be skipped."""
        from ..._media.audio import decode as _sound

        failure = None
        for index in range(len(self)):
            try:
                return _sound.rate_and_channels(self._values(index, ["audio"])["audio"].data)
            except RowError as error:
                failure = failure or error
        assert failure is not None
        raise self._data_error(0, failure)

    def _stated_length(self, index: int) -> int | None:
        """A clip's length, if its header alone can tell."""
        from ..._media.audio import decode as _sound

        path = unlimited(os.path.join(self._root, self._name(index)))
        return _sound.stated_length(path, self._audio)

    def _read(self, ids: np.ndarray, names: Sequence[str]) -> dict[str, Column]:
        columns: dict[str, Column] = {}
        if "audio" in names:
            with BlameField("audio"):
                columns["audio"] = Sounds(self._audio, *self._read_files(ids))
        if "label" in names:
            columns["label"] = self._labels[ids]
        return columns
