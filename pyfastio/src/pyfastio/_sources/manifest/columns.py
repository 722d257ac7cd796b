"""A manifest's columns, held compactly, each of which serves one field."""

import copy
import hashlib
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from ..._base.errors import BadValueError, RowError, map_rows
from ..._data.columns import Column
from ..._data.fields import Field, Json, Numeric
from ..._media.decoding import collate
from ..._media.file_kinds import contents_of, file_value, files_column
from ..._media.values import numeric_value, object_value
from ..._system.listing import Listing, full_path, relative_name
from ..folder.images import FileContents, FileFolder


class Cells(ABC):
    def __init__(self, faults: Mapping[int, str]) -> None:
        """`faults` says what is wrong with the rows that have no value."""
        self.faults = faults
        self._faulty = np.array(sorted(faults), np.int64)

    def _check(self, ids: np.ndarray) -> None:
        if self.faults:
            bad = self._faulty.take(self._faulty.searchsorted(ids), mode="clip") == ids
            if bad.any():
                raise RowError(int(bad.argmax()), self.faults[int(ids[bad.argmax()])])

    @abstractmethod
    def raw(self, index: int) -> Any:
        """A value that no field has shaped yet."""

    @abstractmethod
    def value(self, field: Field, index: int) -> Any: ...

    @abstractmethod
    def digest(self) -> bytes: ...

    def column(self, field: Field, ids: np.ndarray) -> Column:
        return collate(field, map_rows(lambda index: self.value(field, index), ids.tolist()))

    def in_memory(self) -> Self:
        return self


class Numbers(Cells):
    def __init__(self, values: np.ndarray, faults: Mapping[int, str]) -> None:
        super().__init__(faults)
        self._values = values

    def raw(self, index: int) -> Any:
        return self._take(np.array([index])).reshape(())

    def _take(self, ids: np.ndarray) -> np.ndarray:
        self._check(ids)
        return self._values.take(ids)

    def value(self, field: Field, index: int) -> Any:
        return self.raw(index)

    def column(self, field: Field, ids: np.ndarray) -> Column:
        return self._take(ids)

    def digest(self) -> bytes:
        return hashlib.sha256(self._values.tobytes()).digest()


class Texts(Cells):
    """Text, or JSON for any other kind."""

    def __init__(self, texts: Sequence[str], faults: Mapping[int, str]) -> None:
        super().__init__(faults)
        encoded = [text.encode(errors="surrogatepass") for text in texts]
        self._data = b"".join(encoded)
        self._starts = np.cumsum([0, *map(len, encoded)], dtype=np.int64)

    def _bytes(self, index: int) -> bytes:
        if index in self.faults:
            raise BadValueError(self.faults[index])
        return self._data[self._starts[index] : self._starts[index + 1]]

    def raw(self, index: int) -> Any:
        return object_value(Json(), self._bytes(index))

    def value(self, field: Field, index: int) -> Any:
        if isinstance(field, Numeric):
            return numeric_value(field, self.raw(index))
        if isinstance(field, Json):
            self.raw(index)  # so that packing refuses what loading would
        return self._bytes(index)

    def digest(self) -> bytes:
        return hashlib.sha256(self._data + self._starts.tobytes()).digest()


def _usable(name: str) -> bool:
    try:
        return b"\0" not in os.fsencode(name)
    except UnicodeEncodeError:
        return False


class Files(Cells):
    def __init__(
        self, root: str, cells: Sequence[str], field: Field, faults: dict[int, str]
    ) -> None:
        names = [relative_name(root, cell) for cell in cells]
        if not _usable("".join(names)):
            faults |= {n: f"{t!r:.80} is not a path" for n, t in enumerate(names) if not _usable(t)}
            names = ["" if row in faults else name for row, name in enumerate(names)]
        super().__init__(faults)
        self._digest = hashlib.sha256("\0".join(names).encode(errors="surrogatepass")).digest()
        self._prefix = ""
        if re.search(r"^(?:~?/|[A-Za-z]:)", "\n".join(names), re.MULTILINE):
            self._prefix, root = os.path.join(root, ""), ""
            names = [name and full_path(self._prefix, name) for name in names]
        self._folder = FileFolder(root, Listing(names, None, []), "file", field)

    def name(self, index: int) -> str:
        return self._folder._name(index).removeprefix(self._prefix)

    def _read(self, ids: np.ndarray) -> FileContents:
        self._check(ids)
        return self._folder._read_files(ids)

    def raw(self, index: int) -> bytes:
        return contents_of(self._read(np.array([index])))[0]

    def value(self, field: Field, index: int) -> Any:
        return file_value(field, self.raw(index))

    def column(self, field: Field, ids: np.ndarray) -> Column:
        return files_column(field, self._read(ids))

    def digest(self) -> bytes:
        return self._digest

    def in_memory(self) -> Self:
        view = copy.copy(self)
        view._folder = self._folder._in_memory()
        return view

    def leave_memory(self) -> None:
        self._folder._leave_memory()
