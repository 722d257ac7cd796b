"""Noticing a list of datasets, which would load as a dataset of their paths."""

import contextlib
import os
import warnings

from .._base.errors import UsageError, escaped
from .._base.paths import unlimited
from .folder.parts import names_a_split
from .manifest.suffixes import SUFFIXES as MANIFEST_SUFFIXES
from .packed.layout import MAGIC
from .source import Source, spread_over
from .tar.patterns import SUFFIXES as TAR_SUFFIXES

_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson")  # A .txt or .json file is as often one sample.
_JOINING = (
    "Give just one, or join them in a set: for each, call "
    "fio.pack(each, 'all', shard_size=100_000, append=True), and then open 'all'"
)


def _is_archive(path: str) -> bool:
    if path.lower().endswith((".fio", ".beton", *TAR_SUFFIXES)):
        return "://" in path or not any(map(str.isspace, path)) or os.path.isfile(unlimited(path))
    if os.path.isfile(unlimited(path)):
        with contextlib.suppress(OSError), open(unlimited(path), "rb") as file:
            return file.read(len(MAGIC)) == MAGIC
    return False


def _is_folder_or_table(path: str) -> bool:
    name = os.path.basename(path).lower()
    if name.endswith(_TABLES) or (name.endswith(MANIFEST_SUFFIXES) and names_a_split(name)):
        return os.path.isfile(unlimited(path))
    return bool(path) and os.path.isdir(unlimited(path))


def warn_if_datasets(items: object) -> None:
    """A word may happen to name a folder, so folders and tables count only if all are."""
    # A subclass may do any work in its __getitem__.
    if not (type(items) is list or type(items) is tuple) or not items:
        return
    some = [items[index] for index in spread_over(len(items))]
    if all(isinstance(item, Source) for item in some):
        raise UsageError(f"a list of sources is not one source. {_JOINING}")
    if not all(isinstance(item, str | os.PathLike) for item in some):
        return
    paths = [os.path.expanduser(os.fsdecode(item)) for item in some]
    if any(map(_is_archive, paths)) or all(map(_is_folder_or_table, paths)):
        message = (
            f"this list names datasets, such as {paths[0]!r}, but its {len(items)} sample(s) will "
            f"be only those paths, as Text. {_JOINING}. "
            "fio.TarShards takes a list of folders of tars. If the paths are the samples, pass "
            "fields={'path': fio.fields.Text} to fio.open"
        )
        warnings.warn(escaped(message), stacklevel=4)
