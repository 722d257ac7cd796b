"""The sidecars that keep JPEGs' checkpoints: building them, and loading them into memory.

Their entries go by the checksum of a JPEG's bytes, so one that is stale is merely never asked for.
"""

import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from .._base.errors import RowError
from .._data.fields import Field, Image
from .._media.codec import EncodedFile
from .._media.image.checkpoints import Hold, Memo, chosen_budget, entries_of
from .._media.kinds import codec_of
from .._storage.sidecar import Indexing, Learnt, Reading, Sidecar, Summary
from .._storage.sidecar.blocks import Block, blocks_of
from .._storage.sidecar.progress import Share, progress
from .._storage.sidecar.side_by_side import result_of, side_by_side
from .._storage.store import Store
from .._storage.volume import Volume
from .._system.cpus import usable_cpus
from .._system.thread_pool import started_pool
from .cells import Cells

# Gives the image files of some rows, or raises RowError.
ReadFiles = Callable[[np.ndarray], Iterable[bytes]]

_SIDECAR = Sidecar("checkpoints", version=1)
_BLOCK_SIZE = 8 << 20
_ROWS_AT_ONCE = 32
_MOST_THREADS = 16
_BLOCKS_AT_ONCE = 8  # At URLs.


class Homes(NamedTuple):
    """The data files, or the folder's hidden name, that a source's sidecars go by."""

    volume: Volume
    paths: Sequence[str]


def image_fields(fields: Mapping[str, Field]) -> list[str]:
    return [name for name, kind in fields.items() if isinstance(kind, Image)]


def files_in_cells(
    fields: Mapping[str, Field], cells: Mapping[str, Cells], store: Store, rows: np.ndarray
) -> Iterator[bytes]:
    """With `partial`, it makes a `ReadFiles` of a source's parts."""
    for name in image_fields(fields):
        values = cells[name].values(codec_of(fields[name]), store, rows)
        yield from (value.data for value in values if isinstance(value, EncodedFile))


def entries_for(read: ReadFiles, rows: np.ndarray) -> bytes:
    """A row that cannot be read gets none, and it is left to the loader to say why."""
    try:
        return entries_of(read(rows))
    except RowError:
        halves = np.array_split(rows, 2) if len(rows) > 1 else []
    return b"".join(entries_for(read, half) for half in halves)


def learn(read: ReadFiles, count: int, reading: Reading) -> Learnt:
    """The sidecar of `count` rows."""
    rows, blocks = np.arange(count), [bytearray()]
    threads = min(usable_cpus(), _MOST_THREADS)
    pool = started_pool(threads, "fastio-index")
    try:
        for some in np.array_split(rows, count // (8 * threads * _ROWS_AT_ONCE) + 1):
            chunks = np.array_split(some, len(some) // _ROWS_AT_ONCE + 1)
            for future in [pool.submit(entries_for, read, each) for each in chunks if len(each)]:
                if len(blocks[-1]) >= _BLOCK_SIZE:
                    blocks.append(bytearray())
                blocks[-1] += result_of(future)
            reading.advance(reading.file.size * len(some) // max(count, 1))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    arrays = (np.frombuffer(block, np.uint8) for block in blocks if block)
    return Learnt({str(number): array for number, array in enumerate(arrays)})


def task(
    volume: Volume, path: str, size: int, digest: int, build: Callable[[Reading], Learnt]
) -> Indexing:
    """`digest` changes with the JPEGs, so that `fio.index` knows when to build again."""
    return Indexing(_SIDECAR, volume, Summary(path, size, f"{digest:016x}"), build)


def _load(memo: Memo, share: Share, block: Block) -> None:
    if memo.has_room() and not memo.has_loaded(block.checksum):
        if (entries := block.read()) is not None:
            memo.load(entries, block.checksum)
    share(block.size)(block.size)


def hold_checkpoints(*all_homes: Homes | None) -> Hold:
    """A hold on the machine's memory, which then has as much as fits of these sidecars."""
    hold = Hold(chosen_budget())
    for homes in all_homes:
        if not ((memo := hold.memo) and homes):
            continue
        blocks = [b for b in blocks_of(_SIDECAR, *homes) if not memo.has_loaded(b.checksum)]
        # Ranks that start together then share the work.
        random.Random().shuffle(blocks)
        with progress(sum(block.size for block in blocks)) as share:
            side_by_side(homes.volume, partial(_load, memo, share), blocks, _BLOCKS_AT_ONCE)
    return hold
