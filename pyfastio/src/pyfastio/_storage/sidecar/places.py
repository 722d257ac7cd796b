"""Where the sidecars of a data file live, and how a file is put there."""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from typing import BinaryIO

from ..._base.urls import split_url
from ..._system.platform import cache_folder, unlimited

_FOLDER = ".fastio"
_VARIABLES = ("FASTIO_SIDECAR_DIR", "FASTIO_TAR_INDEX_DIR")  # The second is the older name.


def folder_variable() -> str:
    """The environment variable that chooses the folder, or that would if it were set."""
    return next(filter(os.environ.get, _VARIABLES), _VARIABLES[0])


def shared_stem(key: str, cache_subfolder: str = "sidecars") -> str:
    """The stem in the folder that keeps the sidecars of files from anywhere."""
    chosen = os.environ.get(folder_variable())
    shared = os.path.expanduser(chosen or os.path.join(cache_folder(), cache_subfolder))
    return os.path.join(shared, hashlib.sha256(os.fsencode(key)).hexdigest()[:32])


def name_in_folder(label: str) -> str:
    """The name that stands for a folder's files, which `label` tells from others in that folder.

    Their sidecars are hidden files there, as torchvision would take a hidden folder for a class.
    """
    return f"{_FOLDER}-{hashlib.sha256(os.fsencode(label)).hexdigest()[:8]}"


def _stands_for_folder(name: str) -> bool:
    return name.startswith(f"{_FOLDER}-")


def stem_beside(path: str) -> str:
    folder, name = os.path.split(path)
    return path if _stands_for_folder(name) else os.path.join(folder, _FOLDER, name)


def url_beside(url: str, ending: str) -> str:
    """The URL of a sidecar that was uploaded with its data file."""
    address, query = split_url(url)
    folder, _, name = address.rpartition("/")
    stem = address if _stands_for_folder(name) else f"{folder}/{_FOLDER}/{name}"
    return f"{stem}{ending}{query}"


def stems(path: str, cache_subfolder: str = "sidecars") -> list[str]:
    """How the paths of a file's sidecars begin: one stem for each folder, the best first."""
    elsewhere = shared_stem(path, cache_subfolder)
    return [elsewhere] if os.environ.get(folder_variable()) else [stem_beside(path), elsewhere]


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
