"""Packing any source, or any iterable of samples, into a .fio file or a set."""

import os
import warnings
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from .._base import arguments
from .._base.doubts import warn_once
from .._base.errors import DataError, UsageError
from .._base.urls import chain_of, is_url, title_of
from .._sources.finding import Access
from .._sources.formats import SOURCE_SUFFIXES
from .._sources.identity import origin_of
from .._sources.open import open_with
from .._sources.options import Options, Unopened
from .._sources.source import Source, refuse_if_only_for_loaders
from .._sources.stream.recognising import is_stream
from .._sources.stream.source import Stream
from .destinations import destination_of
from .encoder import Changes, Encoder, OnPacked, write_samples
from .set_writer import SetWriter
from .stream_writer import StreamSetWriter
from .writer import FileBuilder


@dataclass(frozen=True)
class PackReport:
    """What `fio.pack` returns. Its arguments are also its attributes.

    Args:
        samples: The number of samples written.
        skipped: A dict from each skipped sample's id in the source to the reason.

    Example:
        report = fio.pack("photos/val", "val.fio", on_error="skip")
        for index, cause in report.skipped.items():
            print(index, cause)
    """

    samples: int
    skipped: dict[int, str]


def _progress_bar(total: int | None, cleanup: ExitStack) -> OnPacked:
    from tqdm import tqdm

    update: OnPacked = cleanup.enter_context(
        tqdm(total=total, desc="packing", unit=" samples")
    ).update
    return update


def _check_destination(
    title: str, shard_size: int | None, append: bool, overwrite: bool, executor: Executor | None
) -> None:
    # As when a shell expands `fastio pack *.tar --overwrite` to two shards.
    if shard_size is None and title.lower().endswith(SOURCE_SUFFIXES):
        raise UsageError(f"{title} is named like another format; give it the extension .fio")
    if shard_size is None and (append or executor is not None):
        raise UsageError("append and executor are for sharded sets; pass shard_size (--shard-size)")
    if append and overwrite:
        raise UsageError("pass append or overwrite, not both")
    arguments.executor(executor)


def _options_for_source(source: Any, dest: Any, options: Mapping[str, Any] | None) -> Access:
    """`storage_options` are for the URLs of the destination's protocol, or else the source's."""
    first = source[0] if type(source) in (list, tuple) and source else source
    path = first.path if isinstance(first, Unopened) else first
    protocols = [chain_of(url) for url in (path, dest) if is_url(url)]
    if options is not None and not protocols:
        raise UsageError("storage_options are for URLs, and neither the source nor dest is one")
    return Access(options) if is_url(path) and protocols[0] == protocols[-1] else Access()


def pack(
    source: Any,
    dest: str | os.PathLike[str],
    *,
    fields: Mapping[str, Any] | None = None,
    on_error: str = "raise",
    shard_size: int | None = None,
    append: bool = False,
    executor: Executor | None = None,
    max_side: int | None = None,
    recode: bool = False,
    overwrite: bool = False,
    progress: bool = False,
    storage_options: Mapping[str, Any] | None = None,
) -> PackReport:
    """Write a source to one file, which is either whole or absent, and return a `fio.PackReport`.

    By default files are stored byte for byte, with checksums. Every sample is decoded once, so a
    packed file starts with no bad one.

    Args:
        source: A `fio.Source`, anything that `fio.open` takes, or any iterable of samples, such as
            a generator or a streaming dataset (docs/guide.md#packing-a-stream). A Python dataset or
            an iterable is read from the calling thread alone.
        dest: The path or URL to write (docs/storage.md#packing-to-a-url). A file cannot have the
            extension of a tar, a manifest or a `.npy` file.
        fields: Kinds from `fio.fields` by name, as for `fio.open`. An iterable's are otherwise
            found as a Python dataset's are.
        on_error: `"raise"` stops at a bad sample. `"skip"` leaves it out, with a warning, and later
            samples move up. It also leaves out a damaged or missing tar or Parquet file, unless
            the source is open already (docs/sources.md#damaged-shards).
        shard_size: Makes `dest` a folder of files of that many samples, which reads as one source.
            The same call resumes one that was stopped, though an iterable starts afresh
            (docs/storage.md#sharded-sets).
        append: Whether to add to the set at `dest`. It needs `shard_size`.
        executor: A `concurrent.futures.Executor` that writes the shards, one to a task. It needs
            `shard_size`, and a source that is no iterable
            (docs/storage.md#packing-on-many-machines).
        max_side: Shrinks images whose longer side is over this many pixels. That loses data: a JPEG
            is encoded again at quality 95 and other formats as PNG, upright and without metadata or
            unused channels. Names stay.
        recode: Whether to store JPEGs in a form that decodes faster to the same pixels, and is
            somewhat larger (docs/recoded.md). Their coefficients and metadata are kept, but not
            their files' exact bytes.
        overwrite: Whether to replace `dest`, once the new data is complete.
        progress: Whether to show a progress bar.
        storage_options: fsspec's settings for `dest`, such as credentials and an endpoint. They
            also serve a source's URL, unless `dest` is one of another protocol.

    Example:
        report = fio.pack("photos/val", "val.fio")
        assert report.samples == len(fio.open("val.fio"))
    """
    arguments.choice("on_error", on_error, ("raise", "skip"))
    if max_side is not None:
        max_side = arguments.integer("max_side", max_side, 1)
    changes = Changes(max_side, bool(recode))
    title = title_of(dest) if is_url(dest) else str(dest)
    _check_destination(title, shard_size, append, overwrite, executor)
    if executor is not None and is_stream(source):
        raise UsageError(
            "an iterable can only be read in order, so an executor cannot share it out; leave "
            "executor out, or give a source with __len__ and __getitem__"
        )
    access = _options_for_source(source, dest, storage_options)
    destination = destination_of(dest, storage_options)
    with ExitStack() as cleanup:
        writer: FileBuilder | SetWriter
        if shard_size is None:
            writer = FileBuilder(
                cleanup.enter_context(destination.single_file(overwrite)), overwrite
            )
            cleanup.callback(writer.discard)
        else:
            kind = StreamSetWriter if is_stream(source) else SetWriter
            writer = kind(destination, shard_size, append, overwrite, executor)
        # Closed before the result is published, which may be under the source's own name.
        reading = cleanup.enter_context(ExitStack())
        opened: Source
        if is_stream(source):
            opened = stream = Stream(source, fields)
            ids: Iterable[int] = stream.ids()
            total = stream.expected
        else:
            # Packing reads everything once, so it can afford to decompress tars first.
            options = Options(fields, scratch=destination.scratch, lenient=on_error == "skip")
            opened = open_with(source, options, access)
            refuse_if_only_for_loaders(opened, "be packed")
            ids, total = range(len(opened)), len(opened)
        if opened is not source:
            reading.enter_context(opened)
        advance = _progress_bar(total, reading) if progress else None
        if isinstance(writer, FileBuilder):
            encoder = Encoder(opened, changes)
            encoder.schema = encoder.schema._replace(origin=origin_of(opened, max_side is None))
            skipped = write_samples(encoder, ids, writer, on_error, advance)
            doubts = encoder.doubts()
        else:
            skipped = writer.write(opened, changes, on_error, advance)
            doubts = writer.doubts
        reading.close()
        first_cause = next(iter(skipped.values()), "it has none")
        if not writer.count:
            raise DataError(f"no sample of {opened._title} could be packed: {first_cause}")
        if isinstance(writer, FileBuilder):
            writer.finish()
    warn_once(doubts, set())
    if skipped:
        warnings.warn(
            f"{destination.title} leaves out {len(skipped)} bad sample(s); the first is "
            f"{first_cause}",
            stacklevel=2,
        )
    return PackReport(writer.count, skipped)
