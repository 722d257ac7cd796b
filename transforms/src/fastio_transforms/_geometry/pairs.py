"""Pictures of one scene at different scales, as in super-resolution."""

from collections.abc import Iterable

import numpy as np

from pyfastio._ops import RowError, Sizes

# For each row or for all, how many of the first picture's pixels make one step of a crop.
Grid = np.ndarray | int


class Partner:
    """A picture whose size differs from that of the first, on which an operation counts pixels."""

    def __init__(self, title: str, name: str, sizes: Sizes, first: str, first_sizes: Sizes) -> None:
        self._title, self._name, self._first = title, name, first
        self._sizes, self._first_sizes = np.stack(sizes), np.stack(first_sizes)
        own, other = np.maximum(sizes.height, 1), np.maximum(first_sizes.height, 1)
        self._larger, self._smaller = np.maximum(own // other, 1), np.maximum(other // own, 1)

    @property
    def scale(self) -> np.ndarray:
        """For each row, how many of its pixels lie along one of the first picture's."""
        return np.asarray(self._larger / self._smaller)

    def refusal(self, row: int, cure: str) -> RowError:
        own, first = self._sizes[:, row], self._first_sizes[:, row]
        return RowError(
            row,
            f"{self._title} cannot keep {self._name!r} ({own[0]}x{own[1]}) aligned with "
            f"{self._first!r} ({first[0]}x{first[1]}); {cure}, or choose fields with on=",
        )

    def check(self, follows_scales: bool) -> None:
        """Refuse a row that the operation cannot keep aligned."""
        own, first = self._sizes, self._first_sizes
        if follows_scales:
            own, first = own * self._smaller, first * self._larger
        if not (differs := (own != first).any(axis=0)).any():
            return
        row, cure = int(differs.argmax()), "resize them to one size first"
        if (self._sizes[::-1, row] == self._first_sizes[:, row]).all():
            cure = f"if EXIF turned the photo, give its source exif=False; else {cure}"
        elif follows_scales:
            cure = (
                f"neither size is a whole multiple of the other, so {cure}, or trim the larger "
                "to a multiple (modcrop, in docs/super-resolution.md)"
            )
        raise self.refusal(row, cure)

    def lengths(self, *lengths: np.ndarray) -> list[np.ndarray]:
        """Lengths on the first picture, in this one's pixels."""
        if (between_pixels := (np.stack(lengths) % self._smaller).any(axis=0)).any():
            row = int(between_pixels.argmax())
            cure = (
                f"sizes, offsets and padding count on {self._first!r}, so make them multiples of "
                f"{self._smaller[row]}"
            )
            raise self.refusal(row, cure)
        return [length * self._larger // self._smaller for length in lengths]

    @staticmethod
    def common_grid(partners: Iterable["Partner"]) -> np.ndarray:
        """The shortest step on the first picture that is whole pixels in all the others."""
        return np.asarray(np.lcm.reduce([partner._smaller for partner in partners]))
