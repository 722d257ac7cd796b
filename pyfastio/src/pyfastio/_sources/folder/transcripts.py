"""What is said in each sound, from files like LibriSpeech's `19/198/19-198.trans.txt`."""

import io
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._base.errors import DataError
from ..._data.strings import Strings
from ..._media.codec import Codec
from ..._storage.store import Store
from ..cells import Cells
from ..roots import Root


def _place(name: str) -> tuple[str, str]:
    """The name of the transcripts of a sound's chapter, and the sound's key in them."""
    folder, slash, file = name.rpartition("/")
    key = os.path.splitext(file)[0]
    return folder + slash + key.rpartition("-")[0] + ".trans.txt", key


def has_transcript(root: Root, name: str) -> bool:
    return root.is_file(_place(name)[0])


def _path(root: Root, name: str) -> str:
    return f"{root.title}/{name}" if root.remote else os.path.join(root.title, *name.split("/"))


def _chapter(root: Root, name: str, sound: str) -> dict[str, str]:
    try:
        text = io.TextIOWrapper(io.BytesIO(root.contents(name)), "utf-8-sig").read()
    except (DataError, UnicodeDecodeError) as error:
        is_absent = isinstance(error, DataError)
        cause = str(error).rpartition(": ")[2] if is_absent else "it is not UTF-8 text"
        path = _path(root, name)
        raise DataError(f"cannot read {path} for the transcript of {sound!r}: {cause}") from None
    return {key: said for key, _, said in (line.partition(" ") for line in text.split("\n"))}


class Transcripts(Cells):
    """A text for each of the sounds `names`, which are in the order of their folders."""

    def __init__(self, root: Root, names: Sequence[str]) -> None:
        texts, current = [], None
        for name in names:
            path, key = _place(name)
            if path != current:
                current, chapter = path, _chapter(root, path, name)
            if key not in chapter:
                raise DataError(f"{_path(root, path)} has no line for {name!r}")
            texts.append(chapter[key].encode())
        self._texts = Strings.of(texts)

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        return self._texts.take(rows)
