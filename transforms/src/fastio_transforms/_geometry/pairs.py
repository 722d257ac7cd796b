"""Pictures of one scene at different scales, as in super-resolution."""

from collections import Counter
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from pyfastio._ops import RowError, Sizes, Survey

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

    def _is_at(self, larger: np.ndarray | int, smaller: np.ndarray | int) -> np.ndarray:
        """Which rows have the scale `larger / smaller`, in both height and width."""
        return np.asarray((self._sizes * smaller == self._first_sizes * larger).all(axis=0))

    def _whole_scale(self, row: int) -> Fraction | None:
        if not self._is_at(self._larger, self._smaller)[row]:
            return None
        return Fraction(int(self._larger[row]), int(self._smaller[row]))

    def _usual_scale(self, survey: Survey) -> Fraction:
        """The commonest scale among the surveyed samples. A tie goes to 1, or else to the first."""
        votes = Counter({Fraction(1): 0})
        for sizes in survey.sizes():
            pair = Partner(
                self._title, self._name, sizes[self._name], self._first, sizes[self._first]
            )
            if scale := pair._whole_scale(0):
                votes[scale] += 1
        return max(votes, key=votes.__getitem__)

    def check_scale(self, survey: Survey) -> None:
        """Refuse a row that is at another scale than the source's, since it is likely a stray.

        Pictures of one size always pass. A chunk of only those asks for no survey, and a row's
        verdict must not depend on its chunk.
        """
        usual = self._usual_scale(survey)
        if (stray := ~(self._is_at(1, 1) | self._is_at(*usual.as_integer_ratio()))).any():
            row = int(stray.argmax())
            raise self.refusal(
                row,
                f"its scale is {self._whole_scale(row)} here but {usual} in the source's other "
                "samples, so resize them to one scale first",
            )

    def check(self, follows_scales: bool) -> None:
        """Refuse a row that the operation cannot keep aligned."""
        scale = (self._larger, self._smaller) if follows_scales else (1, 1)
        if not (differs := ~self._is_at(*scale)).any():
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
