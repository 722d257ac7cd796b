"""Weighing the signs that the first samples give, since any one of them may be a coincidence."""

from collections import Counter
from collections.abc import Iterable

from .lookalikes import NO_SIGN, Reach, Sign

_TELLING_ROWS = 16  # They are enough for a verdict.
_MOST_ROWS = 1024  # that are looked at, if most say nothing


class Evidence:
    """What is known of one field. Threads may add to it at once, and then lose only a count."""

    def __init__(self) -> None:
        self._rows = self._telling_rows = 0
        self._signs: dict[str, Sign] = {}
        self._agreeing, self._differing = Counter[str](), Counter[str]()

    @property
    def wanted(self) -> bool:
        """Whether to look at another sample."""
        return self._telling_rows < _TELLING_ROWS and self._rows < _MOST_ROWS

    def add(self, signs: Iterable[tuple[str, Sign | None]]) -> None:
        """One sample's signs, by the path to the part of its value that each is about."""
        found = dict(signs)
        for path, sign in found.items():
            if sign is None:
                self._differing[path] += 1
            elif sign is not NO_SIGN:
                self._signs.setdefault(path, sign)
                self._agreeing[path] += 1
        self._rows += 1
        self._telling_rows += NO_SIGN not in found.values()

    def settle(self) -> None:
        """Look no further."""
        self._rows = _MOST_ROWS

    def verdict(self, reach: Reach) -> tuple[str, Sign] | None:
        """The first part of the value that a move of this reach would put out of step."""
        for path, sign in self._signs.copy().items():
            # Lengths often agree by chance, so no sample may differ in those.
            allowed = 0 if sign.reach is Reach.DROPS else self._agreeing[path] // 2
            if self._agreeing[path] >= sign.rows and self._differing[path] <= allowed:
                if reach >= sign.reach:
                    return path, sign
        return None
