"""Sidecars: what was learnt about a data file, kept so that it is learnt only once.

A sidecar is only a cache, and this package knows no format. A source supplies the function that
reads its kind of file:

    def parse(path: str, warn: Warn) -> Learnt:
        ...
        warn(f"{path}, line 7: passed over a blank row")  # Given again at every later opening.
        return Learnt({"names": Strings.of(names), "labels": labels}, {"classes": classes})

    sidecar = Sidecar("rows", version=1, options={"delimiter": delimiter}, min_size=4 << 20)
    arrays, notes = sidecar.get(path, parse, stacklevel=2)

`get` loads the sidecar if it fits the file and the options. If not, one process builds and saves
it while the others wait. `learn` does so for the files of a volume, which it shares among the
processes, and `look` builds nothing. docs/storage.md gives the rules and specifies the container.
"""

from .cache import Indexing, Sidecar, by_path
from .container import Learnt
from .data_files import Summary
from .opening import Reading, Warn
from .shelf import DamagedFileError
from .stamps import Stamp

__all__ = [
    "DamagedFileError",
    "Indexing",
    "Learnt",
    "Reading",
    "Sidecar",
    "Stamp",
    "Summary",
    "Warn",
    "by_path",
]
