"""Which of the files that were matched belong to each field, and what kind they are."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import combinations, permutations

from ..._base.errors import UsageError
from ..._base.urls import plain_path
from ..._data.fields import Bytes, Field, Image, Mask, Text
from ..._media.kinds import FILE_EXTENSIONS, codec_of, extension_of
from ..._system.listing import is_note
from ..folder.sample_files import file_kind
from .finding import Matched

_ENOUGH_NAMES = 1000


def kind_of(name: str, extension: str, exif: bool) -> Field:
    # Trainers of diffusion models keep captions under this extension too.
    return Text() if extension == ".caption" else file_kind(name, extension, exif)


def commonest_extension(files: Matched) -> str:
    some = files.names[:: len(files.names) // _ENOUGH_NAMES + 1]
    return Counter(map(extension_of, some)).most_common(1)[0][0]


def _prefix(root: str) -> str:
    return plain_path(root).replace(os.sep, "/").rstrip("/") + "/"


def _among(inner: Matched, outer: Matched) -> set[str]:
    """The files of `inner` that could be among those of `outer`, as `outer` would name them."""
    ours, theirs = (_prefix(each.root) for each in (inner, outer))
    if ours.startswith(theirs):
        return {ours[len(theirs) :] + name for name in inner.names}
    if theirs.startswith(ours):
        way = theirs[len(ours) :]
        return {name[len(way) :] for name in inner.names if name.startswith(way)}
    return set()


def _without_narrower(found: Mapping[str, Matched]) -> dict[str, Matched]:
    """`*.png` also matches the files of `*_mask.png`, which are the other field's."""
    result = dict(found)
    for (name, wide), (_, narrow) in permutations(found.items(), 2):
        if len(narrow.names) < len(wide.names) and (theirs := _among(narrow, wide)):
            if len(theirs) == len(narrow.names) and theirs <= set(wide.names):
                own = [file for file in result[name].names if file not in theirs]
                result[name] = wide._replace(names=own or wide.names)
    return result


def _wanted_extensions(counts: Mapping[str, int], declared: Field | None) -> set[str]:
    """Those that suit the declared kind, or else those of the commonest kind."""
    kinds = {extension: type(kind_of("", extension, True)) for extension in counts}
    if isinstance(declared, Bytes):
        return set(counts)
    if declared is not None:
        wanted = Image if isinstance(declared, Mask) else type(declared)
        suited = codec_of(declared).extensions
        if found := {e for e, kind in kinds.items() if kind is wanted or e in suited}:
            return found
    weights = Counter[type[Field]]()
    for extension, count in sorted(counts.items()):
        # Pictures outweigh the notes that lie beside each of them.
        weights[kinds[extension]] += count * (4 if extension in FILE_EXTENSIONS else 1)
    commonest = max(weights, key=lambda kind: (weights[kind], kind is Image))
    return {extension for extension, kind in kinds.items() if kind is commonest}


def _of_one_kind(files: Matched, declared: Field | None) -> Matched:
    if files.listed:
        return files
    counts = Counter(map(extension_of, files.names))
    if (wanted := _wanted_extensions(counts, declared)) == counts.keys():
        return files
    return files._replace(names=[name for name in files.names if extension_of(name) in wanted])


class Choice:
    """Each field's `files`, out of those that were `found` for it."""

    def __init__(self, found: Mapping[str, Matched], declared: Mapping[str, Field]) -> None:
        self._found = _without_narrower(found)
        self.files = {n: _of_one_kind(files, declared.get(n)) for n, files in self._found.items()}
        for (first, one), (second, other) in combinations(self.files.items(), 2):
            same = one.root == other.root and one.names == other.names
            if same and other is not self._found[second] and not {first, second} <= declared.keys():
                raise UsageError(
                    f"{first!r} and {second!r} would be the same files of {one.root}; give each a "
                    "pattern, such as '*.jpg' and '*.txt', or declare their kinds in `fields`"
                )

    def doubts(self) -> Iterator[str]:
        """Of files that may be data, and that no field took."""
        for name, found in self._found.items():
            if self.files[name] is found:
                continue
            taken = set[str]().union(*(_among(files, found) for files in self.files.values()))
            if left := [file for file in found.names if file not in taken and not is_note(file)]:
                yield (
                    f"{found.title}: passed over {len(left):,} file(s) of another kind than the "
                    f"rest, such as {left[0]!r}; a pattern with an extension says which to take"
                )
