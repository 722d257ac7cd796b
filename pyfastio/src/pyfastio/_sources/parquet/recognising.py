"""Whether `fio.open` should take something for Parquet. This does not need pyarrow."""

import os

from ..._base.errors import DataError
from ..._storage.local_volume import LOCAL
from ..._system.file import File
from ..._system.platform import unlimited
from ..finding import expanded
from ..folder.guess import holds_mostly

SUFFIXES = (".parquet", ".parq", ".pq")
MAGIC = b"PAR1"
_START = MAGIC + b"\x15"  # The first byte of a page header follows the magic.


def means_parquet(path: str) -> bool:
    """For a file, a folder or a pattern on this machine."""
    try:
        if os.path.isdir(unlimited(path)):
            return holds_mostly(path, SUFFIXES)
        if path.lower().endswith(SUFFIXES):
            return True
        if not os.path.isfile(unlimited(path)):
            matches = LOCAL.matches(next(expanded(path))) or ()
            return any(file.path.lower().endswith(SUFFIXES) for file in matches)
        with File(path) as file:
            file.pread_into(start := bytearray(len(_START)), 0)
    except DataError:  # The source that takes the path will report this.
        return False
    return start == _START  # Hive gives its files no extension.
