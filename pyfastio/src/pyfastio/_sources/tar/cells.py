"""Where the members of tars lie, and what they hold by their extension."""

import codecs
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..._base.errors import RowError, map_rows
from ..._data.columns import Column
from ..._data.contents import Contents
from ..._data.fields import Bytes, Field, Int, Json, Text
from ..._media.arrays import ARRAY_SIGNATURES
from ..._media.codec import Codec
from ..._media.kinds import extension_of, media_kind
from ..._media.objects import json_value
from ..._native import NativeError, lib
from ..._storage.local import LocalFiles
from ..._storage.store import Parts, Store
from ..._system.checksum import checksum
from ..cells import FileCells
from .index import index_paths
from .layout import Members
from .scanning import FAULTS, MISSING

_KINDS: dict[str, Field] = {
    **dict.fromkeys((".cls", ".cls2", ".index", ".inx", ".id"), Int()),
    **dict.fromkeys((".txt", ".text", ".transcript"), Text()),
    **dict.fromkeys((".json", ".jsn"), Json()),
}


_MOST_DIGITS = 18


def member_kind(extension: str, exif: bool) -> Field:
    last = extension_of(extension)
    return _KINDS.get(last) or media_kind(extension, last, exif) or Bytes()


class TarFiles(LocalFiles):
    """The store of a source's tars. `paths` may name decompressed copies.

    No tar stays open between reads, so one that was replaced is noticed.
    """

    keeps_files_open = False

    def __init__(
        self, name: str, paths: Sequence[str], sizes: Sequence[int], members: Members
    ) -> None:
        super().__init__(name, paths, sizes)
        tables = np.split(members.table, members.firsts[1:])
        self.digests = [checksum(table.view(np.uint8)) for table in tables]

    def cause(self, error: NativeError, offset: int, what: str = "the data") -> str:
        if error.status != lib.FASTIO_ERROR_CORRUPT:
            return f"cannot read its tar: {error}"
        tar = self.paths[int(self.files_of(np.array(offset)))]
        kept = " and ".join(filter(os.path.exists, index_paths(tar)))
        cure = f". To accept the tar as it is now, delete {kept} and open it again" if kept else ""
        cause = "its tar was replaced or damaged after it was indexed: the checksum does not match"
        return cause + cure


def _plain_integers(files: Contents) -> np.ndarray | None:
    """Parse all the members at once. None unless each is only digits, and perhaps a line end."""
    if not 0 < files.sizes.min() <= (width := int(files.sizes.max())) <= _MOST_DIGITS:
        return None
    text = files.heads(width)
    ended = (text[np.arange(len(text)), files.sizes - 1] == ord("\n")) & (files.sizes > 1)
    powers = (files.sizes - ended - 1)[:, None] - np.arange(width)
    digits = (text - np.uint8(ord("0"))) * (powers >= 0)
    return None if digits.max() > 9 else (digits * 10 ** powers.clip(0)).sum(axis=1)


def _is_text(codec: Codec[Any], data: bytes) -> bool:
    return not (codec.takes_files or data.startswith(ARRAY_SIGNATURES))


def _value(codec: Codec[Any], data: bytes) -> Any:
    if _is_text(codec, data):
        return codec.from_text(data.removeprefix(codecs.BOM_UTF8))
    return codec.from_file(data)


@dataclass(frozen=True)
class MemberCells(FileCells):
    """The members that fill one field."""

    members: Members
    starts: np.ndarray  # Where each tar starts among the store's offsets.
    chosen: np.ndarray  # Each sample's member, or -1.
    extensions: list[str]

    def check(self, rows: np.ndarray) -> None:
        chosen = self.chosen[rows]
        sizes = np.where(chosen < 0, MISSING, self.members.table["size"][chosen])
        if sizes.min() < 0:
            row, wanted = int((sizes < 0).argmax()), " or .".join(self.extensions)
            which = f"its .{wanted} member" if chosen[row] < 0 else "its member"
            raise RowError(row, f"{which} {FAULTS[-sizes[row]]}")

    def locate(self, rows: np.ndarray) -> Parts:
        chosen = self.chosen[rows]
        found = self.members.table[chosen]
        offsets = found["offset"] + self.starts[self.members.tar_of(chosen)]
        return Parts(offsets, np.maximum(found["size"], 0) * (chosen >= 0), found["checksum"])

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        return map_rows(partial(_value, codec), self._fetch(store, rows).each())

    def column_of(self, codec: Codec[Any], rows: np.ndarray, files: Contents) -> Column:
        if codec.takes_files:
            return codec.files_column(files)
        if codec.field == Int() and (numbers := _plain_integers(files)) is not None:
            return numbers
        return codec.column(map_rows(partial(_value, codec), files.each()))

    def settled(self, codec: Codec[Any], store: Store, row: np.ndarray, declared: bool) -> Field:
        (data,) = self._fetch(store, row).each()
        if _is_text(codec, data):
            return codec.settled(json_value(data))
        return codec.settled_by_file(data, declared)
