"""Keys that have dots in them, such as `cat.0` of `cat.0.jpg` and `cat.0.cls`.

WebDataset ends a key at its first dot, and so does a tar's index. That is right for `x.seg.png`,
whose `seg.png` comes back in sample after sample. An extension that differs from sample to sample
holds the rest of the key instead. The word before the format, such as `seg`, is called a role.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np

_MOST_ROLES = 8  # Files of one format in a sample, such as left.jpg and right.jpg.
_WORD = re.compile(r"\D{3,}")
# A word or a small number, such as `cat` or `v1`, seldom tells a dataset's samples apart by itself.
_SHORT_KEY = re.compile(r"\D{3,}|(.*\D)?\d{1,2}")


class Keys(NamedTuple):
    """What each member is a part of, and which part."""

    samples: np.ndarray  # They are numbered from 0, in the order in which they first come.
    extensions: np.ndarray  # Places in `spellings`.
    spellings: list[str]

    @property
    def total(self) -> int:
        """The number of samples."""
        return int(self.samples.max()) + 1

    def counts(self) -> dict[str, int]:
        """How many members have each extension."""
        counts = np.bincount(self.extensions, minlength=len(self.spellings)).tolist()
        return {name: count for name, count in zip(self.spellings, counts, strict=True) if count}

    def having(self, extensions: Collection[str]) -> np.ndarray:
        return np.take([name in extensions for name in self.spellings], self.extensions)


def _last(name: str) -> str:
    return name.rpartition(".")[2].lower()


def _middles(dotted: Collection[str]) -> set[str]:
    """What the extensions have before their formats. `0.jpg` and `0.seg.png` both give `0`."""
    middles = {name.rpartition(".")[0] for name in dotted}
    return {middle for middle in middles if middle.rpartition(".")[0] not in middles}


def _are_numbers(middles: Collection[str]) -> bool:
    return 2 * sum(middle[:1].isdigit() for middle in middles) > len(middles)


def _keys_match(pattern: re.Pattern[str], keys: Keys, name_of: Callable[[int], str]) -> bool:
    """Whether a few members, spread over all, have such a name before their first dot."""
    some = range(0, len(keys.samples), len(keys.samples) // 16 + 1)
    return all(pattern.fullmatch(name_of(n).rpartition("/")[2].partition(".")[0]) for n in some)


def _tell_samples_apart(dotted: dict[str, int], keys: Keys, name_of: Callable[[int], str]) -> bool:
    """Whether extensions like `0.jpg` number the samples, and not the frames or views of one."""
    if len(middles := _middles(dotted)) < 2:
        return False
    short = _keys_match(_SHORT_KEY, keys, name_of)
    if keys.total > 1 and not short and set(dotted.values()) == {keys.total}:
        return False  # WebDataset's own rule gives whole samples.
    paired = len(dotted) >= 2 * len(middles)
    labelled = any(_last(name) == "cls" for name in dotted)
    many = len(middles) > keys.total
    if not _are_numbers(middles):  # They may be roles, such as `left` or `cam1`.
        if keys.total == 1:
            return paired and (labelled or len(middles) > 2)
        return paired and many and len(middles) > _MOST_ROLES
    words = _keys_match(_WORD, keys, name_of)
    if not paired:  # Files that have no partner may lie in class folders.
        return words and (many or "/" in name_of(0))
    return words or labelled or many


def may_be_cut(keys: Keys, name_of: Callable[[int], str]) -> bool:
    """Whether each sample is only numbered files, which may as well be samples of their own."""
    common = [name for name, count in keys.counts().items() if 2 * count > keys.total]
    if not all("." in name for name in common) or len(middles := _middles(common)) < 2:
        return False
    labelled = sum(_last(name) == "cls" for name in common) > 1
    many = len(middles) > keys.total
    return _are_numbers(middles) and (labelled or many or _keys_match(_SHORT_KEY, keys, name_of))


def are_alike(counts: Mapping[str, int]) -> bool:
    """Whether the files have one format and no roles, so that none is another's partner."""
    return len(set(map(_last, counts))) == 1 and not _roles(counts)


def _roles(counts: Mapping[str, int]) -> set[str]:
    """Endings like `seg.png`: a word that a good share of a format's files have before it."""
    formats, endings = Counter[str](), Counter[str]()
    for name, count in counts.items():
        formats[_last(name)] += count
        if ending := re.search(r"(?<![^.])[^\W\d]+\.[^.]+$", name):
            endings[ending[0]] += count
    return {end for end, n in endings.items() if n > 1 and _MOST_ROLES * n >= formats[_last(end)]}


def _keys_among(names: list[str], stems: list[str]) -> list[str]:
    """The key of each of `names`, which all start alike. `x.a.png` joins an `x.jpg`."""
    formats = defaultdict(set)
    for name, stem in zip(names, stems, strict=True):
        formats[stem].add(_last(name))

    def key(stem: str) -> str:
        starts = (stem[: dot.start()] for dot in re.finditer(r"\.", stem))
        shorter = next((start for start in starts if start in formats), stem)
        stands_alone = len(formats[stem]) > 1 and formats[stem] == formats[shorter]
        return stem if stands_alone else shorter

    return list(map(key, stems))


def with_whole_keys(keys: Keys, name_of: Callable[[int], str], asked: Collection[str]) -> Keys:
    """Regroup the members whose keys were cut at a dot. `asked` are the user's extensions."""
    counts = keys.counts()
    dotted = {name: count for name, count in counts.items() if "." in name}
    if not dotted or dotted.keys() & asked:
        return keys
    suspects = {name for name in dotted if 2 * counts[name] <= keys.total}
    if _tell_samples_apart(dotted, keys, name_of):
        suspects = set(dotted)
    if (set(asked) - counts.keys()) & set(map(_last, dotted)):
        suspects |= {name for name in dotted if not name[:1].isalpha()}
    roles = _roles(counts)
    if not (suspects := suspects - roles):
        return keys

    def stem(name: str, extension: str) -> str:
        if extension not in suspects:
            return name.rsplit(".", extension.count(".") + 1)[0]
        return name.rsplit(".", 2 if ".".join(extension.split(".")[-2:]) in roles else 1)[0]

    groups = defaultdict(list)
    affected = np.isin(keys.samples, keys.samples[keys.having(suspects)])
    for member in np.flatnonzero(affected).tolist():
        groups[keys.samples[member]].append(member)
    # A sample is known by its first member.
    firsts, extensions = np.unique(keys.samples, return_index=True)[1], keys.extensions.copy()
    samples, places = firsts[keys.samples], {name: n for n, name in enumerate(keys.spellings)}
    for members in groups.values():
        names, first_of = list(map(name_of, members)), dict[str, int]()
        stems = list(map(stem, names, (keys.spellings[n] for n in extensions[members])))
        for member, name, key in zip(members, names, _keys_among(names, stems), strict=True):
            samples[member] = first_of.setdefault(key, member)
            extensions[member] = places.setdefault(name[len(key) + 1 :].lower(), len(places))
    return Keys(np.unique(samples, return_inverse=True)[1], extensions, list(places))
