"""Read and decode every sample, and list the bad ones."""

import argparse
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing
from functools import partial

import numpy as np

from .._base.doubts import warn_once
from .._base.errors import BlameField, DataError, RowError
from .._data.columns import Deferred, resolve
from .._sources.manifest.source import Manifest
from .._sources.open import open_to_load
from .._sources.packed.audit import Audit, unclaimed_bytes
from .._sources.packed.file import PackedFile
from .._sources.source import Source
from .._system.blame import is_samples_fault
from .._system.cpus import usable_cpus
from .._system.thread_pool import started_pool
from .options import add_progress
from .source import add_source, source_of
from .terminal import count_of, progress_bar, say

_GROUP = 16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    add_progress(parser)


def _fault(source: Source, audit: Audit | None, index: int) -> RowError | None:
    try:
        if audit:
            audit.check(index)
        source._name(index)
        # As a loader reads it, so through the JPEG index where there is one.
        for name, column in source._read(np.array([index]), list(source.fields)).items():
            if isinstance(column, Deferred):
                with BlameField(name):
                    resolve(column)
    except RowError as error:
        return error.with_traceback(None)
    return None


def _faults(source: Source) -> Iterator[RowError | None]:
    """One verdict for each sample, in order."""
    threads, ids = usable_cpus(), range(len(source))
    pool = started_pool(threads, "fastio-verify")
    fault = partial(_fault, source, Audit(source) if isinstance(source, PackedFile) else None)
    pending: deque[Future[list[RowError | None]]] = deque()
    try:
        while ids or pending:
            while ids and len(pending) <= 2 * threads:
                group, ids = ids[:_GROUP], ids[_GROUP:]
                pending.append(pool.submit(list, map(fault, group)))
            yield from pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _pieces(source: Source) -> Iterator[tuple[range, Source | DataError]]:
    """Each file's ids, and that file by itself, since a set reads less of a shard than there is."""
    if not isinstance(source, PackedFile):
        yield range(len(source)), source
        return
    files, first = source._files(), 0
    for number, length in enumerate(source._file_lengths()):
        try:
            piece: Source | DataError = files[number]
        except DataError as error:
            piece = error
        yield range(first, first + length), piece
        first += length


def _findings(source: Source) -> Iterator[tuple[int, str | None]]:
    """How many samples were checked, and what is wrong with them."""
    for ids, piece in _pieces(source):
        if isinstance(piece, DataError):
            yield len(ids), f"samples {ids[0]} to {ids[-1]}: {piece}"
            continue
        intact = True
        with closing(_faults(piece._for_scanning())) as faults:  # type: ignore[type-var]
            for index, fault in zip(ids, faults, strict=True):
                if fault and not is_samples_fault(fault):
                    raise source._data_error(index, fault)
                intact &= not fault
                yield 1, str(source._data_error(index, fault)) if fault else None
        if intact and isinstance(piece, PackedFile) and unclaimed_bytes(piece):
            yield 0, f"{piece._title}: its samples do not account for its length"


def _unread_columns(source: Source) -> list[str]:
    """In words: a table's columns of files that are read as text, and those that may be such."""
    groups = (source._unopened, source._suspects) if isinstance(source, Manifest) else ((), ())
    return [" or ".join(f"column {name!r}" for name in names) for names in groups]


def run(options: argparse.Namespace) -> int:
    with open_to_load(source_of(options), lenient=True) as source:
        skipped = source._skipped_files
        bad, faulty = 0, bool(skipped)
        for cause in skipped:
            say(cause)
        with (
            progress_bar("verifying", len(source), options.progress) as bar,
            closing(_findings(source)) as findings,  # type: ignore[type-var]
        ):
            for samples, fault in findings:
                if fault:
                    bad, faulty = bad + samples, True
                    bar.clear()
                    say(fault)
                bar.update(samples)
        warn_once(source._doubts(), set())
        total = count_of(len(source), "sample")
        if bad or skipped:
            files = f", and {count_of(len(skipped), 'file')} that did not open" if skipped else ""
            say(f"{source._title}: {bad:,} bad of {total}{files}")
        unopened, suspects = _unread_columns(source)
        if unopened:
            faulty = True
            say(f"{source._title}: the files that {unopened} names were never opened")
        elif suspects and not faulty:
            say(
                f"{source._title}: {total} parsed, but no file was opened; if {suspects} names "
                "files, they are not checked"
            )
        elif not faulty:
            say(f"{source._title}: {total}, all good")
    return int(faulty)
