"""Noticing a list of datasets, which would load as a dataset of their paths."""

import os
import warnings

from .._base.errors import UsageError, escaped
from .._base.spread import spread_over
from .._base.urls import title_of
from .._system.platform import unlimited
from .folder.parts import names_a_split
from .manifest.suffixes import SUFFIXES as MANIFEST_SUFFIXES
from .packed.recognising import starts_as_packed
from .parquet.recognising import SUFFIXES as PARQUET_SUFFIXES
from .source import Source
from .tar.patterns import SUFFIXES as TAR_SUFFIXES

_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson")  # A .txt or .json file is as often one sample.
_JOINING = "Give just one, or to join them call fio.Concat(list)"


def _is_archive(path: str) -> bool:
    if path.lower().endswith((".fio", ".beton", *TAR_SUFFIXES, *PARQUET_SUFFIXES)):
        return "://" in path or not any(map(str.isspace, path)) or os.path.isfile(unlimited(path))
    return starts_as_packed(path)


def _is_folder_or_table(path: str) -> bool:
    name = os.path.basename(path).lower()
    if name.endswith(_TABLES) or (name.endswith(MANIFEST_SUFFIXES) and names_a_split(name)):
        return os.path.isfile(unlimited(path))
    return bool(path) and os.path.isdir(unlimited(path))


def refuse_if_patterns(items: object) -> None:
    """Such a dict has no sample 0, so it is no dataset."""
    if type(items) is dict and items and all(isinstance(key, str) for key in items):
        raise UsageError(
            "a dict by names is not a dataset. If it has a pattern or a list of files for each "
            "field, give it to fio.Files; if it has splits, give one of them"
        )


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
    paths = [title_of(os.path.expanduser(os.fsdecode(item))) for item in some]
    if any(map(_is_archive, paths)) or all(map(_is_folder_or_table, paths)):
        advice = f"{_JOINING}. fio.TarShards takes a list of folders of tars"
        if all(path.lower().endswith(PARQUET_SUFFIXES) for path in paths):
            advice = "To read their rows, call fio.Parquet(list)"
        message = (
            f"this list names datasets, such as {paths[0]!r}, but its {len(items)} sample(s) will "
            f"be only those paths, as Text. {advice}. If the paths are the samples, pass "
            "fields={'path': fio.fields.Text} to fio.open"
        )
        warnings.warn(escaped(message), stacklevel=5)
