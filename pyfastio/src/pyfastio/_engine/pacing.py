"""How long chunks are and how far ahead threads work, as a pure function of what rows have cost.

A chunk's Python holds the GIL for about as long whatever its rows, so chunks should be long. But
every thread needs work, and rows that are under way take memory. Where that does not suffice for a
long chunk on each thread, there are fewer chunks, and the other threads share in decoding them.
"""

import math
from typing import NamedTuple

# A chunk takes the GIL a few times, at up to 5 ms each while the training loop runs Python.
_LONG_SECONDS = 0.2
# What a chunk gets if nothing may be made far ahead. It then keeps within a batch.
_BRIEF_SECONDS = 0.04
_CLOCK_SECONDS = 1.5  # The most for a long chunk that mostly waits, as on slow storage.
_MOST_BATCHES = 128  # In one chunk.
_NEARLY_ONE = 0.75
_MOST_PIECES = 8
FIRST_CHUNK_ROWS = 16

_BASE_BYTES, _BYTES_PER_THREAD = 512 << 20, 32 << 20
_ENOUGH_BYTES, _LEAST_BYTES_PER_THREAD = 768 << 20, 12 << 20
_MEMORY_SHARE = 4  # Of a rank's memory, no more than one part in so many is taken.
_SURPRISE, _HARMLESS_BYTES = 3, 64 << 20


class Costs(NamedTuple):
    """What one row takes."""

    cpu_seconds: float
    seconds: float  # By the clock.
    divisible: float  # The share of its CPU time that other threads can take over.
    bytes: float  # In its batch, and in the largest array on the way there.

    def after(self, earlier: "Costs | None") -> "Costs":
        """A running mean. That of times is geometric, to forget a kernel's compilation soon."""
        if earlier is None:
            return self
        return Costs(
            math.sqrt(self.cpu_seconds * earlier.cpu_seconds),
            math.sqrt(self.seconds * earlier.seconds),
            (self.divisible + earlier.divisible) / 2,
            (self.bytes + earlier.bytes) / 2,
        )


class Room(NamedTuple):
    """What an iterator allows. Brief chunks for every thread are allowed in any case."""

    rows: int  # Under way at once.
    chunk_bytes: float = math.inf


class Pace(NamedTuple):
    depth: int  # How many batches to have under way.
    span: int = 1  # How many batches one chunk makes.
    chunks: int = 1  # Into how many chunks a batch is cut.
    pieces: int = 1  # Among how many threads a chunk's decoding is shared.


def memory_budget(threads: int, memory: int) -> int:
    """The bytes for all the rows under way, where this rank may use `memory` in all."""
    generous = min(_BASE_BYTES + _BYTES_PER_THREAD * threads, _ENOUGH_BYTES)
    return min(max(generous, _LEAST_BYTES_PER_THREAD * threads), memory // _MEMORY_SHARE)


def span_ceiling(costs: Costs | None, rows: int) -> float:
    """The bytes past which a span's rows are so much larger than expected that it gives up."""
    return max(_SURPRISE * rows * costs.bytes if costs else 0, _HARMLESS_BYTES)


def hurried(costs: Costs | None, threads: int, batch_size: int) -> Pace:
    """For a batch that is waited for, or whose cost is unknown: all the threads work on it."""
    rows = float(FIRST_CHUNK_ROWS)
    if costs is not None:
        rows = max(_BRIEF_SECONDS / costs.cpu_seconds, 1)
    return Pace(depth=2, chunks=max(math.ceil(batch_size / rows), threads))


def _wanted_rows(costs: Costs, batch_size: int, slots: int, room: Room) -> int:
    brief = min(_BRIEF_SECONDS / costs.cpu_seconds, batch_size)
    batches = _LONG_SECONDS / (costs.cpu_seconds * batch_size)
    long = min(
        # Rounding down could halve a chunk.
        batch_size * (round(batches) if batches > _NEARLY_ONE else batches),
        _CLOCK_SECONDS / costs.seconds,
        _MOST_BATCHES * batch_size,
        room.rows / slots,
        room.chunk_bytes / costs.bytes,
    )
    return max(int(brief), int(long), 1)


def choose_pace(
    costs: Costs | None, threads: int, budget: int, batch_size: int, room: Room
) -> Pace:
    """It keeps to `budget` bytes, except that two batches are always allowed."""
    if costs is None:
        return hurried(None, threads, batch_size)
    # Batches are taken in order, so some finished chunks wait while their threads go on.
    slots = threads + threads // 2 + 1
    rows = _wanted_rows(costs, batch_size, slots, room)
    affordable = max(int(budget / costs.bytes), 2 * batch_size)
    pieces, share = 1, 1.0  # The share of the threads that need a chunk of their own.
    helpful = costs.divisible > 0.5
    while (
        helpful and slots * share * rows > affordable and 2 * pieces <= min(_MOST_PIECES, threads)
    ):
        pieces *= 2
        share = 1 - costs.divisible + costs.divisible / pieces
    slots = max(min(math.ceil(slots * share), affordable), 2)
    rows = min(rows, affordable // slots)
    if rows >= batch_size:
        return Pace(slots * (rows // batch_size), span=rows // batch_size, pieces=pieces)
    # The chunks of a batch are all under way before it can be taken, hence one batch more.
    depth = min(math.ceil(slots * rows / batch_size) + 1, affordable // batch_size)
    chunks = max(math.ceil(batch_size / rows), math.ceil(threads * share / (depth - 1)))
    return Pace(depth, chunks=chunks, pieces=pieces)
