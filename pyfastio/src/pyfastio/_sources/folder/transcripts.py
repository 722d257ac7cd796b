"""What is said in each sound, from files like LibriSpeech's `19/198/19-198.trans.txt`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..._base.errors import DataError
from ..._base.paths import unlimited
from ..._data.strings import Strings
from ..._media.codec import Codec
from ..._storage.store import Store
from ..cells import Cells


def _place(root: str, name: str) -> tuple[str, str]:
    """The path of the transcripts of a sound's chapter, and the sound's key in them."""
    folder, file = os.path.split(os.path.join(root, *name.split("/")))
    key = os.path.splitext(file)[0]
    return os.path.join(folder, key.rpartition("-")[0] + ".trans.txt"), key


def has_transcript(root: str, name: str) -> bool:
    return os.path.isfile(unlimited(_place(root, name)[0]))


def _chapter(path: str, sound: str) -> dict[str, str]:
    try:
        lines = Path(unlimited(path)).read_text("utf-8-sig").split("\n")
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise DataError(f"cannot read {path} for the transcript of {sound!r}: {cause}") from None
    return {key: text for key, _, text in (line.partition(" ") for line in lines)}


class Transcripts(Cells):
    """A text for each of the sounds `names`, which are in the order of their folders."""

    def __init__(self, root: str, names: Sequence[str]) -> None:
        texts, current = [], None
        for name in names:
            path, key = _place(root, name)
            if path != current:
                current, chapter = path, _chapter(path, name)
            if key not in chapter:
                raise DataError(f"{path} has no line for {name!r}")
            texts.append(chapter[key].encode())
        self._texts = Strings.of(texts)

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        return self._texts.take(rows)
