"""Hive's partitions: columns that lie in the names of folders, such as `year=2024`."""

import os
import re
from collections import defaultdict
from typing import TypeAlias
from urllib.parse import unquote

from ..._storage.volume import Entry
from ..finding import Found, parts_of

Partition: TypeAlias = dict[Entry, int | str | None]  # Each file's value.

_FOLDER = re.compile(r"([^=]+)=([^*]*)")
_NULL = "__HIVE_DEFAULT_PARTITION__"


def _as_numbers(texts: Partition) -> Partition | None:
    if all(text is None or re.fullmatch(r"-?[0-9]{1,18}", str(text)) for text in texts.values()):
        return {file: None if text is None else int(text) for file, text in texts.items()}
    return None


def partitions(found: Found) -> dict[str, Partition]:
    """A folder that the user named, and that all the files share, is no partition of them."""
    columns: dict[str, Partition] = defaultdict(lambda: dict.fromkeys(found.files))
    for file in found.files:
        for match in filter(None, map(_FOLDER.fullmatch, parts_of(file.path)[:-1])):
            columns[match[1]][file] = None if match[2] == _NULL else unquote(match[2])
    given = map(_FOLDER.fullmatch, found.title.replace(os.sep, "/").split("/"))
    named = {match[1] for match in given if match}
    return {
        unquote(key): _as_numbers(texts) or texts
        for key, texts in columns.items()
        if key not in named or len(set(texts.values())) > 1
    }
