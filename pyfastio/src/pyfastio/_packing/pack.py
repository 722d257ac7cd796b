"""Packing any source into a .fio file."""

import os
import warnings
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from .._base import arguments
from .._base.doubts import warn_once
from .._base.errors import DataError, UsageError
from .._sources import open as _open
from .._sources.identity import origin_of
from .encoder import Encoder, OnPacked, write_samples
from .set_writer import SetWriter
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


def _progress_bar(total: int, cleanup: ExitStack) -> OnPacked:
    from tqdm import tqdm

    update: OnPacked = cleanup.enter_context(
        tqdm(total=total, desc="packing", unit=" samples")
    ).update
    return update


def _check_destination(
    dest: object, shard_size: int | None, append: bool, overwrite: bool, executor: Executor | None
) -> None:
    if _open.is_url(dest):
        raise UsageError("pack writes to a path, not a URL; pack to a disk, then upload the result")
    # As when a shell expands `fastio pack *.tar --overwrite` to two shards.
    if shard_size is None and str(dest).lower().endswith(_open.OTHER_SUFFIXES):
        raise UsageError(f"{dest} would not open as a packed file; give it the extension .fio")
    if shard_size is None and (append or executor is not None):
        raise UsageError("append and executor are for sharded sets; pass shard_size (--shard-size)")
    if append and overwrite:
        raise UsageError("pass append or overwrite, not both")
    if executor is not None and not isinstance(executor, Executor):
        raise UsageError(
            f"executor must be a concurrent.futures.Executor, not a {type(executor).__name__}; "
            "for Dask, pass client.get_executor()"
        )


def pack(
    source: Any,
    dest: str | os.PathLike[str],
    *,
    on_error: str = "raise",
    shard_size: int | None = None,
    append: bool = False,
    executor: Executor | None = None,
    max_side: int | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> PackReport:
    """Write a source to one file, which is either whole or absent, and return a `fio.PackReport`.

    Files are stored byte for byte, with checksums. Every sample is decoded once, so a packed file
    starts with no bad one.

    Args:
        source: A `fio.Source`, or anything that `fio.open` takes. A Python dataset is read from the
            calling thread alone.
        dest: The path to write. A file cannot have the extension of a tar, a manifest or a `.npy`
            file.
        on_error: `"raise"` stops at a bad sample. `"skip"` leaves it out, with a warning, and later
            samples move up.
        shard_size: Makes `dest` a folder of files of that many samples, which reads as one source.
            The same call resumes one that was stopped (docs/storage.md#sharded-sets).
        append: Whether to add to the set at `dest`. It needs `shard_size`.
        executor: A `concurrent.futures.Executor` that writes the shards, one to a task. It needs
            `shard_size` (docs/storage.md#packing-on-many-machines).
        max_side: Shrinks images whose longer side is over this many pixels. That loses data: a JPEG
            is encoded again at quality 95 and other formats as PNG, upright and without metadata or
            unused channels. Names stay.
        overwrite: Whether to replace `dest`, once the new data is complete.
        progress: Whether to show a progress bar.

    Example:
        report = fio.pack("photos/val", "val.fio")
        assert report.samples == len(fio.open("val.fio"))
    """
    arguments.choice("on_error", on_error, ("raise", "skip"))
    if max_side is not None:
        max_side = arguments.integer("max_side", max_side, 1)
    _check_destination(dest, shard_size, append, overwrite, executor)
    with ExitStack() as cleanup:
        writer: FileBuilder | SetWriter
        if shard_size is None:
            writer = FileBuilder(dest, overwrite)
            cleanup.callback(writer.discard)
        else:
            writer = SetWriter(dest, shard_size, append, overwrite, executor)
        # Closed before the result is published, which may be under the source's own name.
        reading = cleanup.enter_context(ExitStack())
        opened = _open.open_to_pack(source, os.path.dirname(os.path.abspath(writer.dest)))
        if opened is not source:
            reading.enter_context(opened)
        advance = _progress_bar(len(opened), reading) if progress else None
        if isinstance(writer, FileBuilder):
            encoder = Encoder(opened, max_side)
            encoder.schema = encoder.schema._replace(origin=origin_of(opened, max_side is None))
            skipped = write_samples(encoder, range(len(opened)), writer, on_error, advance)
            doubts = encoder.doubts()
        else:
            skipped = writer.write(opened, max_side, on_error, advance)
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
            f"{writer.dest} leaves out {len(skipped)} bad sample(s); the first is {first_cause}",
            stacklevel=2,
        )
    return PackReport(writer.count, skipped)
