"""Where the sidecars of a data file live, and how a file is put there."""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from typing import BinaryIO

from ..._base.paths import unlimited
from ..._system.platform import cache_folder

_VARIABLES = ("FASTIO_SIDECAR_DIR", "FASTIO_TAR_INDEX_DIR")  # The second is the older name.


def folder_variable() -> str:
    """The environment variable that chooses the folder, or that would if it were set."""
    return next(filter(os.environ.get, _VARIABLES), _VARIABLES[0])


def stems(path: str, cache_subfolder: str = "sidecars") -> list[str]:
    """How the paths of a file's sidecars begin: one stem for each folder, the best first."""
    folder, name = os.path.split(path)
    chosen = os.environ.get(folder_variable())
    shared = os.path.expanduser(chosen or os.path.join(cache_folder(), cache_subfolder))
    elsewhere = os.path.join(shared, hashlib.sha256(os.fsencode(path)).hexdigest()[:32])
    return [elsewhere] if chosen else [os.path.join(folder, ".fastio", name), elsewhere]


def make_folder_of(path: str) -> None:
    os.makedirs(os.path.dirname(unlimited(path)), exist_ok=True)


def remove(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(unlimited(path))


@contextlib.contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """A new file that becomes `path` when the block ends.

    It is not synced, since a sidecar that a power cut tears fails its checksums.
    """
    temporary = os.path.join(os.path.dirname(path), f"{os.urandom(8).hex()}.partial")
    make_folder_of(path)
    try:
        with open(unlimited(temporary), "xb") as file:
            yield file
        os.replace(unlimited(temporary), unlimited(path))
    finally:
        remove(temporary)
