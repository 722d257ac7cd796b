"""Building a source's sidecars ahead of training."""

import os
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from contextlib import nullcontext
from typing import Any

from .._base import arguments
from .._base.errors import DataError, UsageError, escaped
from .._base.paths import absolute
from .._base.skipping import warn_of_skipped
from .._base.urls import is_url
from .._storage.sidecar import DamagedFileError, Indexing
from .._storage.sidecar.ahead import Ahead, Outcome, places_in
from .finding import Access
from .formats import PARQUET, format_listed, open_parquet
from .open import open_with
from .options import Options
from .source import Source
from .tar.source import TarShards
from .tar.unindexed import UnindexedTars

NOTHING_TO_INDEX = (
    "has nothing to index: sidecars are for JPEGs that are not packed, for plain tars, for the "
    "media in Parquet files, and for large manifests and COCO files on a disk"
)


class _ForIndexing(Options):
    """Opening tars would index them all, here and now."""

    def open(self, kind: Callable[..., Source], *given: Any, **own: Any) -> Source:
        if kind is not TarShards:
            return super().open(kind, *given, **own)
        return UnindexedTars(*given, **self.arguments(kind, given, own))


def _paths(tasks: list[Indexing]) -> list[str]:
    return [task.file.path for task in tasks]


def _indexed(
    source: Source, dest: str | None, executor: Executor | None, lenient: bool, shown: bool | None
) -> list[Outcome]:
    if not (tasks := source._indexing()):
        return []
    copies = places_in(dest, _paths(tasks)) if dest else {}
    ahead = Ahead(executor, copies, lenient, shown)
    try:
        outcomes = ahead.run(tasks)
        if isinstance(source, UnindexedTars) and (more := source.indexing_of_inner_tars()):
            outcomes += ahead.run(more)
    except DamagedFileError as error:
        cure = ". To go on with the other files, pass on_error='skip' (--on-error skip)"
        raise DataError(f"{error}{cure if tasks[1:] else ''}") from None
    return outcomes


def _checkpointed(
    source: Source, dest: str | None, executor: Executor | None, shown: bool | None
) -> list[Outcome]:
    if not (tasks := source._checkpointing()):
        return []
    # A damaged tar has no task here, but has a say in which folder holds them all.
    own, indexed = _paths(tasks), _paths(source._indexing())
    copies = places_in(dest, indexed if set(own) <= set(indexed) else own) if dest else {}
    return Ahead(executor, copies, False, shown).run(tasks)


def index(
    source: Any,
    dest: str | os.PathLike[str] | None = None,
    *,
    executor: Executor | None = None,
    on_error: str = "raise",
    storage_options: Mapping[str, Any] | None = None,
    progress: bool | None = None,
) -> list[str]:
    """Build and keep a source's sidecars ahead of training, and return their paths.

    Tars and Parquet files have sidecars, and so have large manifests and COCO files
    (docs/storage.md#sidecars). Further sidecars keep the checkpoints of JPEGs, so that a first
    epoch is as fast as later ones (docs/jpeg.md#remembered-checkpoints). Those that exist are not
    built again. For a source that has none, a warning says so.

    Args:
        source: A `fio.Source`, anything that `fio.open` takes, or a list of Parquet files.
        dest: A local folder to write them to as well. Upload what it then holds, under names that
            start with `.fastio`, to the deepest folder that has all the data files.
        executor: A `concurrent.futures.Executor`, which gets one task for each file. Its workers
            must have fastio, and see the data under the same paths or URLs.
        on_error: `"raise"` stops at a damaged or missing file. `"skip"` goes on, with a warning.
        storage_options: For a URL: fsspec's settings, such as credentials and an endpoint.
        progress: Whether to show a progress bar. By default, long work on a terminal has one.

    Example:
        sidecars = fio.index("shards/train-{000..002}.tar", "upload")
        assert len(sidecars) == 3
    """
    lenient = arguments.choice("on_error", on_error, ("raise", "skip")) == "skip"
    arguments.executor(executor)
    if is_url(dest):
        raise UsageError("index writes to a folder, not a URL; upload what that folder then holds")
    if dest is not None and os.path.isfile(dest):  # As when a shell expands `*.tar` to two.
        raise UsageError(f"{os.fspath(dest)} is a file, and the sidecars need a folder")
    folder = None if dest is None else absolute(dest)
    opener = open_parquet if format_listed(source) is PARQUET else open_with
    opened = opener(source, _ForIndexing(lenient=lenient), Access(storage_options))
    with nullcontext() if opened is source else opened:
        outcomes = _indexed(opened, folder, executor, lenient, progress)
        checkpoints = _checkpointed(opened, folder, executor, progress)
    if not (outcomes or checkpoints):
        warnings.warn(escaped(f"{opened._title} {NOTHING_TO_INDEX}"), stacklevel=2)
    damage = [outcome.damage for outcome in outcomes if outcome.damage]
    if damage and len(damage) == len(outcomes):
        raise DataError(damage[0])
    absent = opened.shards.absent if isinstance(opened, UnindexedTars) else []
    warn_of_skipped(opened._title, len(outcomes), absent, damage)
    return [outcome.path for outcome in outcomes + checkpoints if outcome.path]
