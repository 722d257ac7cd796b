"""Which members make each sample: by WebDataset's keys, or as the files of class folders."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._base.errors import DataError, UsageError, escaped
from ..._data.columns import starts_of
from ..._media.audio.codec import SOUND_EXTENSIONS
from ..._media.image.signatures import IMAGE_EXTENSIONS
from ..._media.kinds import extension_of
from ..._system.listing import Listing, is_note, list_names, with_classes
from ..folder.parts import (
    classes_under_letters,
    false_classes,
    folders_of,
    inner_folder,
    is_letter_index,
    may_be_classes,
    names_a_split,
)
from .keys import Keys, are_alike, may_be_cut, with_whole_keys
from .members import MEMBER, Index, split_key, split_names
from .scanning import plain_name

_MEDIA = IMAGE_EXTENSIONS | SOUND_EXTENSIONS
_METADATA = re.compile(r"__[^/]*__($|/)")  # WebDataset's own


def _about_dots(name: str) -> str:
    if "." not in split_key(name)[1]:
        return ""
    return f". The key of {name!r} may have been cut at a dot; if so, leave only the last dot in it"


class Members:
    """The members of all the tars in one table, with keys and extensions numbered across them."""

    def __init__(self, indexes: Sequence[Index]) -> None:
        counts = np.array([len(index.members) for index in indexes], np.int64)
        self.firsts = starts_of(counts)
        self.table = np.concatenate([index.members for index in indexes], dtype=MEMBER)
        self._names = b"".join(index.names for index in indexes)
        self._ends = np.flatnonzero(np.frombuffer(self._names, np.uint8) == 0)
        self.folders = list(dict.fromkeys(name for index in indexes for name in index.folders))
        numbers: dict[str, int] = {}
        keys = 0
        for index, first, count in zip(indexes, self.firsts, counts, strict=True):
            own = [numbers.setdefault(extension, len(numbers)) for extension in index.extensions]
            rows = self.table[first : first + count]
            rows["extension"] = np.array(own, np.int32)[rows["extension"]]
            rows["key"] += keys
            keys = int(rows["key"].max(initial=keys - 1)) + 1
        self.extensions = list(numbers)

    def name(self, member: int) -> str:
        start = int(self._ends[member - 1]) + 1 if member else 0
        return self._names[start : self._ends[member]].decode(errors="surrogateescape")

    def names_at(self, members: np.ndarray) -> list[str]:
        starts = np.where(members > 0, self._ends[members - 1] + 1, 0).tolist()
        pairs = zip(starts, self._ends[members].tolist(), strict=True)
        return [self._names[start:end].decode(errors="surrogateescape") for start, end in pairs]

    def names(self) -> list[str]:
        return split_names(self._names)

    def tar_of(self, members: np.ndarray) -> np.ndarray:
        return self.firsts.searchsorted(members, "right") - 1


class Samples(NamedTuple):
    """Which members make up the samples."""

    members: dict[str, np.ndarray]  # For each field, each sample's member, or -1 if it has none.
    extensions: dict[str, list[str]]
    classes: list[str] | None = None
    labels: np.ndarray | None = None
    prefix: str = ""  # Members' names begin with this, and samples' names leave it out.


class Grouping:
    """Groups the members inside the folder `root` into samples, by key or by class folder."""

    def __init__(self, members: Members, title: str, root: str) -> None:
        self._members, self._title = members, title
        self._root = plain_name(root.replace("\\", "/")) + "/" if plain_name(root) else ""
        self._chosen = np.arange(len(members.table))
        if self._root:
            self._chosen = np.flatnonzero([name.startswith(self._root) for name in members.names()])
        if not len(self._chosen):
            raise DataError(f"{title} has no files{f' in the folder {root!r}' if root else ''}")
        rows = members.table[self._chosen]
        samples = np.unique(rows["key"], return_inverse=True)[1]
        self._keys = Keys(samples, rows["extension"], members.extensions)
        self._counts = self._keys.counts()

    def _name(self, place: int) -> str:
        return self._members.name(int(self._chosen[place]))

    @cached_property
    def _whole_keys(self) -> Keys:
        return with_whole_keys(self._keys, self._name, ())

    @cached_property
    def _names(self) -> list[str]:
        names, skip = self._members.names(), len(self._root)
        return [names[member][skip:] for member in self._chosen.tolist()]

    def looks_like_folders(self, media_declared: bool) -> bool:
        """`media_declared` says that the user asks only for the fields that folders give."""
        spellings = [name for name in self._counts if extension_of(name) in _MEDIA]
        if not spellings or any(extension_of(name) == ".cls" for name in self._counts):
            return False
        is_media = self._keys.having(set(spellings))
        # In cat.1.jpg, cat.2.jpg and so on, the dots are only part of the names.
        numbers = sum(bool(re.search(r"\d.*\.", name)) for name in spellings)
        numbered = numbers > len(np.unique(self._keys.samples[is_media]))
        if numbered and media_declared:
            return True
        mostly_alone = len(spellings) > 1 and 3 * self._keys.total > 2 * len(is_media)
        if (numbered or mostly_alone) and are_alike(self._counts):
            return True

        keys, counts = self._whole_keys, self._whole_keys.counts()
        media = {name for name in counts if extension_of(name) in _MEDIA}
        samples = np.unique(keys.samples[is_media])
        partnered = int((np.bincount(keys.samples)[samples] > 1).sum())
        if 2 * partnered >= len(samples):
            regrouped = keys.total != self._keys.total
            described = 2 * np.isin(samples, keys.samples[~is_media]).sum() > len(samples)
            if not (numbered and (regrouped or described)):
                return numbered
            # Notes beside numbered files do not outweigh the classes of several folders.
            notes = all(is_note(f".{name}") for name in counts.keys() - media)
            return notes and not (regrouped and len(media) > 1) and len(folders_of(self._names)) > 1
        if 2 * is_media.sum() < keys.total - 1:
            # As keys, images that lie apart from their notes would leave every sample incomplete.
            return not partnered and 2 * max(map(counts.__getitem__, media)) >= max(counts.values())
        return len(spellings) > 1 or "/" in self._names[int(is_media.argmax())]

    def doubt_about_dots(self) -> str | None:
        """Why files that were taken for the views of one sample may be samples themselves."""
        if not may_be_cut(keys := self._whole_keys, self._name):
            return None
        name = self._name(int(np.bincount(keys.samples)[keys.samples].argmax()))
        last = extension_of(name)[1:]
        cure = f"rename={{{last!r}: {last!r}}}"
        if are_alike(self._counts) and extension_of(name) in _MEDIA:
            cure = "layout='folders'"
        return (
            f"{self._title}: keys end at their first dot, as in WebDataset, so {name!r} is one of "
            f"several files of the sample {split_key(name)[0]!r}. If each number is a sample of "
            f"its own, call fio.TarShards(..., {cure}); if not, pass layout='keys'"
        )

    def doubt_about_folders(self) -> str | None:
        """Why members that were grouped by key may be class folders with a note for each file."""
        others = self._whole_keys.counts().keys() - {"txt", "xml"}
        if len(others) != 1 or extension_of(*others) not in _MEDIA:
            return None
        if "/" not in self._name(0).removeprefix(self._root):
            return None
        names = sorted({folder.rpartition("/")[2] for folder in folders_of(self._names)})
        if not may_be_classes(names):
            return None
        return (
            f"{self._title} gives no `label`, as its files share their names and so are grouped by "
            f"key. If the folders {names[:8]} are classes, call fio.TarShards(..., "
            "layout='folders'); if not, pass layout='keys'"
        )

    def _wrapper(self, data: Sequence[str], classes: list[str] | None) -> str:
        """The folders around the class folders, as `tar cf train.tar data/train` leaves them."""
        parents = [name.split("/") for name in folders_of(data)]
        known, depth = {name.partition("/")[0] for name in classes or ()}, 0
        while len(tops := {tuple(parts[: depth + 1]) for parts in parents}) == 1:
            if tops.pop()[-1] in known or all(len(parts) <= depth + 1 for parts in parents):
                break
            if is_letter_index("/".join(parts[depth:]) for parts in parents):
                break
            depth += 1
        return "".join(part + "/" for part in parents[0][:depth])

    def _doubt_about(self, listing: Listing, prefix: str) -> str | None:
        """Why the classes that were found may not be the dataset's own."""
        if inner := inner_folder(listing):
            cure = f"For what lies inside, call fio.TarShards(..., root={prefix + inner!r})"
            last = listing.names[-1].partition("/")[0]
            if names_a_split(last) and last != inner and "/" not in inner:
                cure += f", or for another split root={prefix + last!r}"
            cure += ". If labels lie in other files, extract the tar and open its folder"
            return false_classes(self._title, listing, cure, "fio.TarShards")
        if "trans.txt" in self._counts:
            return (
                f"{self._title}: its transcripts are not read, and a label is only a speaker's "
                "folder. For the field `text`, extract the tar and give that folder to "
                "fio.AudioFolder, with transcripts=True. To keep these labels, pass `classes`"
            )
        return None

    def by_folders(self, classes: list[str] | None) -> Samples:
        sounds, images = (
            sum(count for name, count in self._counts.items() if extension_of(name) in known)
            for known in (SOUND_EXTENSIONS, IMAGE_EXTENSIONS)
        )
        field, what, known = "image", "images", IMAGE_EXTENSIONS
        if sounds > images:
            field, what, known = "audio", "sound files", SOUND_EXTENSIONS
        data = [name for name in self._names if extension_of(name) in known]
        wrapper = "" if self._root or not data else self._wrapper(data, classes)
        # As on extraction, a later member replaces an earlier one, but only within one tar.
        found: dict[str, dict[int, int]] = defaultdict(dict)
        tars = self._members.tar_of(self._chosen).tolist()
        for name, tar, member in zip(self._names, tars, self._chosen.tolist(), strict=True):
            if name.startswith(wrapper):
                found[name[len(wrapper) :]][tar] = member
        prefix = self._root + wrapper
        folders = [name[len(prefix) :] for name in self._members.folders if name.startswith(prefix)]
        listing = list_names(self._title, found, folders, known, what)
        if (stated := classes_under_letters(listing) if classes is None else classes) is not None:
            listing = with_classes(self._title, what, listing, stated)
        elif doubt := self._doubt_about(listing, prefix):
            warnings.warn(escaped(doubt), stacklevel=3)
        members = np.array([member for name in listing.names for member in found[name].values()])
        labels = None
        if listing.classes is not None:
            labels = np.array(listing.labels, np.int64).repeat(
                [len(found[n]) for n in listing.names]
            )
        extension = extension_of(listing.names[0])[1:]
        return Samples({field: members}, {field: [extension]}, listing.classes, labels, prefix)

    def _field_extensions(
        self, counts: dict[str, int], names: Iterable[str] | None, renamed: dict[str, list[str]]
    ) -> dict[str, list[str]]:
        if names is None:
            taken = {*renamed, *(part for parts in renamed.values() for part in parts), ""}
            if list(counts) == ["tar"]:
                raise DataError(
                    f"{self._title} holds only other tars; extract them first, or if each holds "
                    "one class, pass layout='folders' to fio.TarShards"
                )
            most = max(counts.values())
            common = [name for name, count in counts.items() if 2 * count >= most]
            names = [*renamed, *(name for name in common if name not in taken)]
        fields = {name: renamed.get(name, [name.lower()]) for name in names}
        for name, extensions in fields.items():
            if not any(extension in counts for extension in extensions):
                raise UsageError(
                    f"{self._title} has no member for field {name!r}: its extensions are "
                    f"{list(counts)[:20]}. For another name, pass rename={{{name!r}: ...}}"
                )
        if not fields:
            raise DataError(f"{self._title} has no member whose name has an extension")
        return fields

    def by_keys(self, names: Iterable[str] | None, rename: Mapping[str, str]) -> Samples:
        renamed = {
            name: [part.strip().lstrip(".").lower() for part in choices.split(";")]
            for name, choices in rename.items()
        }
        asked = {name.lower() for name in names or () if name not in renamed}
        asked.update(*renamed.values())
        keys = with_whole_keys(self._keys, self._name, asked) if asked else self._whole_keys
        fields = self._field_extensions(keys.counts(), names, renamed)
        usable = np.ones(len(self._chosen), bool)
        if b"__" in self._members._names:
            usable = np.array([not _METADATA.match(name) for name in self._names])
        grid = np.full((len(fields), keys.total), -1, np.int64)
        for row, extensions in zip(grid, fields.values(), strict=True):
            for extension in reversed(extensions):
                having = keys.having([extension]) & usable
                row[keys.samples[having]] = self._chosen[having]
        is_sample = (grid >= 0).any(axis=0)
        if not is_sample.any():
            raise DataError(f"{self._title} has no samples")
        used = keys.having({part for parts in fields.values() for part in parts})
        # Declared fields leave the other members of their samples out on purpose.
        self._report_unused(usable & ~used, is_sample[keys.samples], names is None)
        samples = Samples(dict(zip(fields, grid[:, is_sample], strict=True)), fields)
        self._report_missing(samples)
        return samples

    def _report_unused(self, unused: np.ndarray, in_sample: np.ndarray, inferred: bool) -> None:
        strays = map(self._members.name, self._chosen[unused & ~in_sample].tolist())
        names = [name for name in strays if not is_note(name)]
        rare = self._chosen[unused & in_sample & inferred]
        if names or len(rare):
            example = names[0] if names else self._members.name(int(rare[0]))
            warnings.warn(
                f"{self._title}: passed over {len(names) + len(rare)} member(s) that are hidden "
                f"or of a rare extension, such as {example!r}; name an extension in `fields`, "
                f"or as in rename={{'image': 'jpg;png'}}{_about_dots(example)}",
                stacklevel=4,
            )

    def _report_missing(self, samples: Samples) -> None:
        for field, members in samples.members.items():
            if len(lacking := np.flatnonzero(members < 0)):
                sibling = max(int(others[lacking[0]]) for others in samples.members.values())
                name = self._members.name(sibling)
                endings = [f".{e}" for parts in samples.extensions.values() for e in parts]
                key = name[: -max(len(end) for end in endings if name.lower().endswith(end))]
                warnings.warn(
                    f"{self._title}: {len(lacking)} sample(s) have no member for field {field!r}, "
                    f"such as {key!r}; reading that field of one is an error{_about_dots(name)}",
                    stacklevel=4,
                )
