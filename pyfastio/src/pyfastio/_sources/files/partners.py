"""Making samples of the files of several fields."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import product

import numpy as np

from ..._system.listing import composed, is_note
from ..folder.pairing import Keyed, pair, some_of, stem_of
from .finding import Matched

_STEM, _CORE, _NAME = "stem", "core", "name"
# How the keys of two fields are made, best first: from what, and whether without their folders.
# Only one side may lose its folders, or `a/1.jpg` would be paired with `b/1.png`.
_WAYS = [
    ((first, bare), (second, other_bare))
    for bare, other_bare in [(False, False), (True, False), (False, True)]
    for first, second in product([_STEM, _CORE], repeat=2)
]
_WAYS.append(((_NAME, False), (_STEM, False)))  # As for `1.jpg` and `1.jpg.txt`.
_Keys = Callable[[str, bool], list[str]]


def _keys_of(files: Matched) -> _Keys:
    """Each way's keys are made once, and only if that way is tried."""

    @cache
    def made(way: str, bare: bool) -> list[str]:
        if not bare:
            key_of = {_STEM: stem_of, _CORE: files.core, _NAME: composed}[way]
            return list(map(key_of, files.names))
        return [key.rpartition("/")[2] for key in made(way, False)]

    return made


def _best_keys(ours: _Keys, theirs: _Keys) -> tuple[list[str], list[str]]:
    """The keys that pair the most files."""
    tried: list[tuple[list[str], list[str]]] = []
    counts: list[int] = []
    for our_way, their_way in _WAYS:
        if (keys := (ours(*our_way), theirs(*their_way))) not in tried:
            tried.append(keys)
            counts.append(len(keys[0]) if keys[0] == keys[1] else len({*keys[0]} & {*keys[1]}))
            if counts[-1] == min(map(len, keys)):
                break
    return tried[counts.index(max(counts))]


class Samples:
    """The first field's files that have a partner in every other field, in their order."""

    def __init__(self, files: Mapping[str, Matched]) -> None:
        (self._first, leading), *others = files.items()
        self._pairings, ours = {}, _keys_of(leading)
        whole = np.ones(len(leading.names), bool)
        for name, matched in others:
            keys, their_keys = _best_keys(ours, _keys_of(matched))
            one = Keyed(leading.root, leading.names, keys)
            other = Keyed(matched.root, matched.names, their_keys)
            self._pairings[name] = one, other, (pairing := pair(one, other))
            whole &= pairing.partners >= 0
        places = {self._first: np.flatnonzero(whole)}
        places |= {name: pairing.partners[whole] for name, (*_, pairing) in self._pairings.items()}
        self.names = {
            name: list(map(files[name].names.__getitem__, some.tolist()))
            for name, some in places.items()
        }

    def faults(self) -> Iterator[str]:
        """The files that have no partner. A folder of captions may also hold a README."""
        for name, (one, other, pairing) in self._pairings.items():
            for keyed, places, own, lacked in [
                (one, pairing.lonely, self._first, name),
                (other, pairing.spare, name, self._first),
            ]:
                if lonely := [n for n in places.tolist() if not _is_readme(keyed.names[n])]:
                    listed = some_of(len(lonely), keyed.paths(lonely))
                    yield f"{len(lonely):,} file(s) of {own!r} have no {lacked!r}: {listed}"


def _is_readme(name: str) -> bool:
    return is_note(name) and is_note(stem_of(name).replace(".", ""))
