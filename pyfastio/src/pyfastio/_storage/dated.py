"""Local files that have no checksums, and must stay as they were when they were opened."""

from collections.abc import Sequence

import numpy as np

from .._native import NativeError, lib
from .local import LocalFiles
from .local_volume import LOCAL
from .volume import Entry


class DatedFiles(LocalFiles):
    """A read without checksums is followed by a look at the file's size and date.

    That takes Python for each file, so it suits a source whose small reads do have checksums.
    """

    checksummed = False
    keeps_files_open = False

    def __init__(self, name: str, files: Sequence[Entry]) -> None:
        super().__init__(name, [file.path for file in files], [file.size for file in files])
        self._files = files

    def _check(self, offsets: np.ndarray) -> None:
        numbers = self.files_of(offsets).tolist()
        for number in dict.fromkeys(numbers):
            file = self._files[number]
            if (now := LOCAL.entries([file.path])[0]) != file:
                change = "is missing" if now is None else "has changed since it was opened"
                item = numbers.index(number)
                raise NativeError(f"{file.path} {change}", lib.FASTIO_ERROR_SYSTEM, item)

    def read(self, ranges: np.ndarray, checksums: np.ndarray | None) -> None:
        try:
            super().read(ranges, checksums)
        except NativeError:
            self._check(ranges["offset"])  # A change is the likeliest cause.
            raise
        if checksums is None:
            self._check(ranges["offset"])
