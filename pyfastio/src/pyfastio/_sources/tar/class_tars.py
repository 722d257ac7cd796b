"""A tar for each class, as ImageNet is published: side by side, or all inside one more tar."""

import os
import re
import warnings
from collections.abc import Sequence

from ..._base.errors import escaped
from ..._media.kinds import FILE_EXTENSIONS, extension_of
from ..._system.listing import is_note
from ..folder.parts import may_be_classes
from .members import Index, in_folder, split_names

_SYNSET = re.compile(r"n\d{8}")


def _stem(path: str) -> str:
    return re.sub(r"(?i)\.(tar(\.\w+)?|tgz|tbz2|txz)$", "", os.path.basename(path))


def holds_class_tars(index: Index, stated: bool) -> bool:
    """Unless the layout is `stated`, only ImageNet's names count."""
    if not any(extension_of(extension) == ".tar" for extension in index.extensions):
        return False
    names = (name for name in split_names(index.names) if not is_note(name))
    return all(extension_of(n) == ".tar" and (stated or _SYNSET.fullmatch(_stem(n))) for n in names)


def _is_flat(index: Index) -> bool:
    """Whether it has files of one kind of data, and no folder."""
    known = all(extension_of(extension) in FILE_EXTENSIONS for extension in index.extensions)
    alone = len(index.members) == index.members["key"].max(initial=-1) + 1
    return known and alone and b"/" not in index.names


def as_class_folders(
    indexes: list[Index], tars: Sequence[str], absent: Sequence[str], stated: bool
) -> list[Index] | None:
    """The indexes with each tar's files in a folder of its name, if the tars are classes.

    A tar that is `absent` stays a class, so that the others keep their labels.
    """
    stems = list(map(_stem, tars))
    known = stated or all(map(_SYNSET.fullmatch, stems))
    if not ((known or may_be_classes(stems)) and all(map(_is_flat, indexes))):
        return None
    if known:
        first, *others = map(in_folder, indexes, stems)
        return [first._replace(folders=[*first.folders, *map(_stem, absent)]), *others]
    message = (
        f"{tars[0]} and the other tars give no `label`. If each is a class, pass their names to "
        f"fio.TarShards, as in classes={stems[:8]}; if not, pass layout='keys'"
    )
    warnings.warn(escaped(message), stacklevel=4)
    return None
