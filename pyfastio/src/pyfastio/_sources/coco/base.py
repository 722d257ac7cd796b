"""What the sources of images with boxes have in common."""

import contextlib
import warnings
from typing import Any

import numpy as np

from ..._base.doubts import Doubts
from ..._base.errors import RowError, UsageError
from ..._base.paths import absolute
from ..._base.spread import spread_over
from ..._base.urls import is_url, title_of
from ..._system.file import AnyPath
from ..cells import ListedFiles
from ..folder.files import FileFolder
from .cells import TurnWatch

MIN_SIZE = 0.1
BACKGROUND = "background"


def local_path(path: AnyPath, reader: str) -> str:
    if is_url(path):
        raise UsageError(f"{reader} does not read {title_of(path)}; download the data, or pack it")
    return absolute(path)


def checked_min_size(min_size: float | None) -> float:
    least = MIN_SIZE if min_size is None else min_size
    if not isinstance(least, int | float | np.number) or not least >= 0:
        raise UsageError(f"min_size must be a number of pixels, not {min_size!r}")
    return least


def report_small(title: str, small: int, total: int, largest: float) -> None:
    """Warn if the default `min_size` leaves out many objects. `largest` is of all coordinates."""
    if 100 * small <= total:
        return
    cure = "Pass min_size=0 to keep them, or min_size=0.1 to leave them out in silence"
    if 0 < largest < 2:
        cure = "The boxes seem to be fractions of the image's size, but must be in pixels"
    warnings.warn(
        f"{title}: leaving out {small} of {total} object(s), whose boxes are narrower or "
        f"lower than the default min_size of {MIN_SIZE} pixels. {cure}",
        stacklevel=3,
    )


class BoxedImages(FileFolder):
    """It warns of photos that EXIF turns, unless the user has said which way up they go."""

    _turns: TurnWatch | None = None

    def _watch_for_turns(self, files: ListedFiles, reader: str) -> TurnWatch:
        """Look at a few photos now, so that the warning usually comes before training starts."""
        watch = TurnWatch(self._files, reader)
        for row in np.array(spread_over(len(self)))[:, None]:
            with contextlib.suppress(RowError):
                watch.look_at(row, files._fetch(self._store, row))
        watch.warn()
        return watch

    def _checkpoints_label(self) -> str:
        return self._files.digest()  # Splits may share a folder and a title.

    def _doubts(self) -> Doubts:
        return self._turns.doubts() if self._turns else {}

    def __getitem__(self, index: int) -> dict[str, Any]:
        sample = super().__getitem__(index)
        if self._turns:
            self._turns.warn()
        return sample
