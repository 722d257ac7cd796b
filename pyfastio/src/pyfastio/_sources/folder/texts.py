"""A field's files, of which those that hold text may have been saved in any way."""

import re

import numpy as np

from ..._base.errors import BadValueError, DataError
from ..._storage.store import Parts
from ..._storage.whole_files import FileList, ListedStore
from ..._system.text_file import LineError, TextFile
from .sample_files import SampleFiles

_PLAIN = re.compile(r"[^\0\r\x1a`\ufeff\ufffd]*")  # Text that TextFile would leave as it is.


class FieldFiles(SampleFiles):
    """Sample `i` is file `i` of one of the store's lists."""

    def __init__(self, store: ListedStore, number: int, files: FileList, encoding: str | None):
        self._store, self._number, self._files, self._encoding = store, number, files, encoding
        if encoding is not None:
            TextFile(files.root, encoding, b"")  # It refuses a name that Python does not know.
        self.doubt: str | None = None  # About the first file whose encoding was a guess.

    def locate(self, rows: np.ndarray) -> Parts:
        return self._store.parts(self._number, rows)

    def _decoded(self, name: str, data: bytes) -> str:
        try:
            file = TextFile(name, self._encoding, data)
            if not self.doubt and (doubt := file.doubt()):
                self.doubt = f"{name} is {doubt}"
            return "".join(file.blocks())
        except (LineError, DataError) as error:
            raise BadValueError(str(error)) from None

    def _text(self, row: int, data: bytes) -> bytes:
        """With line feeds, and without the white space at its ends."""
        # Detecting an encoding takes longer than decoding a picture, so plain UTF-8 skips that.
        if self._encoding or not _PLAIN.fullmatch(text := data.decode(errors="replace")):
            text = self._decoded(self._files.name(row), data)
        return text.strip().encode(errors="surrogatepass")
