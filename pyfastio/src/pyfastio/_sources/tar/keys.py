"""Keys that have dots in them, such as `cat.0` of `cat.0.jpg` and `cat.0.cls`.

WebDataset ends a key at its first dot, and so does a tar's index. That is right for `x.seg.png`,
whose `seg.png` comes back in sample after sample. An extension that differs from sample to sample
holds the rest of the key instead.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np

_MOST_ROLES = 8  # Files of one format in a sample, such as left.jpg and right.jpg.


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


def _counters(keys: Keys, dotted: set[str], name_of: Callable[[int], str]) -> bool:
    """Whether extensions like `0.jpg` tell samples apart, and not the frames or views of one."""
    middles = {name.rpartition(".")[0] for name in dotted}
    middles -= {middle for middle in middles if middle.rpartition(".")[0] in middles}  # `0.seg`
    if len(middles) < 2:
        return False
    paired = len(dotted) >= 2 * len(middles)
    labelled = paired and any(_last(name) == "cls" for name in dotted)
    if paired and len(middles) > max(keys.total, _MOST_ROLES):
        return True
    if paired and keys.total == 1 and (labelled or len(middles) > 2):
        return True
    if 2 * sum(middle[:1].isdigit() for middle in middles) <= len(middles):  # `left` or `cam1`
        return False
    # Where no key has a number of its own, as `cat` and `dog` do not, the extensions hold it.
    some = range(0, len(keys.samples), len(keys.samples) // 16 + 1)
    starts = (name_of(member).rpartition("/")[2].partition(".")[0] for member in some)
    only_words = all(re.fullmatch(r"\D{3,}", start) for start in starts)
    many = len(middles) > keys.total
    if not paired:  # Files that have no partner may lie in class folders.
        return only_words and (many or "/" in name_of(0))
    return only_words or labelled or many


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
    dotted = {name for name in counts if "." in name}
    if not dotted or dotted & set(asked):
        return keys
    suspects = {name for name in dotted if 2 * counts[name] <= keys.total}
    if _counters(keys, dotted, name_of):
        suspects = dotted
    if (set(asked) - counts.keys()) & set(map(_last, dotted)):
        suspects |= {name for name in dotted if not name[:1].isalpha()}
    if not suspects:
        return keys
    roles = _roles(counts)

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
