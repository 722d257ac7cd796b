"""Files that each hold one value of a sample, in a folder or a tar, and what that value is."""

import codecs
from typing import Any

import numpy as np

from ..._base.errors import map_rows
from ..._data.columns import Column
from ..._data.contents import Contents
from ..._data.fields import Bytes, Field, Int, Json, Text
from ..._media.arrays import ARRAY_SIGNATURES
from ..._media.codec import Codec
from ..._media.kinds import extension_of, media_kind
from ..._media.objects import json_value
from ..._storage.store import Store
from ..cells import FileCells

_KINDS: dict[str, Field] = {
    **dict.fromkeys((".cls", ".cls2", ".index", ".inx", ".id"), Int()),
    **dict.fromkeys((".txt", ".text", ".transcript"), Text()),
    **dict.fromkeys((".json", ".jsn"), Json()),
}
_MOST_DIGITS = 18


def file_kind(name: str, extension: str, exif: bool) -> Field:
    """The kind of the field `name`, whose files have this extension."""
    last = extension_of(extension)
    return _KINDS.get(last) or media_kind(name, last, exif) or Bytes()


def _plain_integers(files: Contents) -> np.ndarray | None:
    """Parse all the members at once. None unless each is only digits, and perhaps a line end."""
    if not 0 < files.sizes.min() <= (width := int(files.sizes.max())) <= _MOST_DIGITS:
        return None
    text = files.heads(width)
    ended = (text[np.arange(len(text)), files.sizes - 1] == ord("\n")) & (files.sizes > 1)
    powers = (files.sizes - ended - 1)[:, None] - np.arange(width)
    digits = (text - np.uint8(ord("0"))) * (powers >= 0)
    return None if digits.max() > 9 else (digits * 10 ** powers.clip(0)).sum(axis=1)


def is_text(codec: Codec[Any], data: bytes) -> bool:
    return not (codec.takes_files or data.startswith(ARRAY_SIGNATURES))


class SampleFiles(FileCells):
    """Each file is an image, a sound or an array, or else has its value written out."""

    def _text(self, row: int, data: bytes) -> bytes:
        """What is written in a row's file, in UTF-8."""
        return data.removeprefix(codecs.BOM_UTF8)

    def _values_in(self, codec: Codec[Any], rows: np.ndarray, files: Contents) -> list[Any]:
        def value(file: tuple[int, bytes]) -> Any:
            if is_text(codec, file[1]):
                return codec.from_text(self._text(*file))
            return codec.from_file(file[1])

        return map_rows(value, zip(rows.tolist(), files.each(), strict=True))

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        return self._values_in(codec, rows, self._fetch(store, rows))

    def column_of(self, codec: Codec[Any], rows: np.ndarray, files: Contents) -> Column:
        if codec.takes_files:
            return codec.files_column(files)
        if codec.field == Int() and (numbers := _plain_integers(files)) is not None:
            return numbers
        return codec.column(self._values_in(codec, rows, files))

    def settled(self, codec: Codec[Any], store: Store, row: np.ndarray, declared: bool) -> Field:
        (data,) = self._fetch(store, row).each()
        if is_text(codec, data):
            return codec.settled(json_value(self._text(int(row[0]), data)))
        return codec.settled_by_file(data, declared)
