"""Which large reads serve a run of coming samples, and when each is needed."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from .._data.columns import starts_of
from .._sources.stored import StoredSource
from .._storage.spans import MAX_SPAN, Spans, bridged, changes, firsts_of, per_run

# Gaps between samples that are this close are read through, whatever that wastes: they are the
# fields that nobody asked for, or the samples of ranks that share a lane.
_NEAR_SAMPLES = 8
_NEAR_BYTES = 16 << 10
# Other gaps may add this share to what is read.
_WASTE = 0.04
_WORTHWHILE_SPAN = 128 << 10
_LARGEST_WHOLE_ARRAY = 1 << 20  # that is fetched ahead, if only a region of it is wanted
# A thread takes several small spans at a time, so that Python's share of the work stays small.
_TASK_SPANS = 8
_TASK_BYTES = 1 << 20
# The first batch draws on a block of every lane, and would wait for most of the budget to arrive.
# So the samples that make up the first so many bytes are fetched before the rest of their blocks.
_FIRST_WAVES = (48 << 20, 192 << 20)


class Plan(NamedTuple):
    """A task is a few spans that are fetched together. Tasks are numbered by their first use.

    Times count this reader's samples from the start of the run.
    """

    ids: np.ndarray  # ascending and distinct
    rows: np.ndarray  # What the source's cells take for those.
    spans: Spans
    tasks: np.ndarray  # Each span's task.
    members: np.ndarray  # The spans, task by task.
    bounds: np.ndarray  # Where each task starts in `members`, and where the last one ends.
    sizes: np.ndarray  # of the tasks
    first_uses: np.ndarray
    last_uses: np.ndarray

    def spans_of(self, task: int) -> np.ndarray:
        return self.members[self.bounds[task] : self.bounds[task + 1]]


class Coming(NamedTuple):
    """What one of a source's readers has of a run of samples."""

    ids: np.ndarray
    times: np.ndarray  # Their places in the run.
    length: int  # That of the run.
    share: float  # This reader's part of the run's bytes, and so of the budget.


class Agenda:
    """The tasks of several readers' plans, numbered by their first use."""

    def __init__(self, plans: Mapping[int, Plan]) -> None:
        def of_all(values: Iterable[np.ndarray]) -> np.ndarray:
            return np.concatenate([np.empty(0, np.int64), *values])

        each = plans.values()
        order = of_all(plan.first_uses for plan in each).argsort(kind="stable")
        counts = np.array([len(plan.sizes) for plan in each], np.int64)
        self.plans = plans
        self.sizes: list[int] = of_all(plan.sizes for plan in each)[order].tolist()
        self.last_uses: list[int] = of_all(plan.last_uses for plan in each)[order].tolist()
        # Each task's reader, and its number in that reader's plan.
        self.readers = np.array(list(plans), np.int64).repeat(counts)[order]
        self.own_tasks = of_all(map(np.arange, counts))[order]
        firsts, numbers = zip(plans.items(), starts_of(counts), strict=True), order.argsort()
        # For each reader, the task of each of its spans.
        self.tasks = {reader: numbers[first + plan.tasks] for (reader, plan), first in firsts}


class _Wanted(NamedTuple):
    """The distinct parts that have to be fetched, in ascending order."""

    starts: np.ndarray
    ends: np.ndarray
    ids: np.ndarray  # One of the samples that need each.
    first_uses: np.ndarray
    last_uses: np.ndarray


def _within(wanted: _Wanted, budget: int, count: int) -> _Wanted:
    """Keep shared parts only for their first use, if the budget cannot hold them for the others.

    That is so for the pages of a file under a full shuffle. Later samples read for themselves.
    """
    lives = wanted.last_uses - wanted.first_uses
    if ((wanted.ends - wanted.starts) * (lives / count)).sum() <= budget:  # Held, on average.
        return wanted
    return wanted._replace(last_uses=wanted.first_uses)


def _parts(
    source: StoredSource, rows: np.ndarray, names: list[str], narrowed: Collection[str]
) -> tuple[np.ndarray, ...]:
    """The offsets that have to be fetched, in ascending order, with their sizes and rows."""
    found = [np.empty((3, 0), np.int64)]
    for name in names:
        for parts in source._cells[name].parts(rows):
            offsets, sizes, _ = source._store.needed(parts)
            worthwhile = (sizes > 0) & (name not in narrowed or sizes <= _LARGEST_WHOLE_ARRAY)
            found.append(np.stack([offsets, sizes, np.arange(len(sizes))])[:, worthwhile])
    wanted = np.hstack(found)
    return tuple(wanted[:, wanted[0].argsort(kind="stable")])


def _cut_by_time(cuts: np.ndarray, times: np.ndarray, lifetime: int) -> np.ndarray:
    """Cut so that no span is kept for longer than `lifetime`, which bounds what is held."""
    pauses = times[1:] - times[:-1]
    cuts = cuts | (pauses < 0) | (pauses > lifetime // 4)
    return np.asarray(cuts | changes(per_run(times, cuts) // max(lifetime, 1)))


def _task_cuts(sizes: np.ndarray, budget: int, remote: bool) -> np.ndarray:
    """Whether a new task starts before each span but the first. They are in order of first use."""
    if remote:  # Each request is worth a thread.
        return np.ones(len(sizes) - 1, bool)
    most = min(_TASK_BYTES, max(budget // 16, 1))
    large = sizes >= most
    cuts = changes(sizes.cumsum() // most) | large[1:] | large[:-1]
    return np.asarray(cuts | changes(per_run(np.arange(len(sizes)), cuts) // _TASK_SPANS))


def _span_cuts(
    wanted: _Wanted, files: np.ndarray, budget: int, coming: Coming, starting: bool
) -> np.ndarray:
    """Whether a new span starts before each wanted part but the first.

    `starting` says that the run's first batch is waiting for a server.
    """
    count, room = coming.length, int(budget * coming.share)
    starts, ends, times = wanted.starts, np.maximum.accumulate(wanted.ends), wanted.first_uses
    gaps = starts[1:] - ends[:-1]
    total = int(ends[-1] - starts[0] - gaps[gaps > 0].sum())
    near = (np.diff(wanted.ids) <= _NEAR_SAMPLES) & (gaps <= _NEAR_BYTES)
    apart = ~(near | bridged(np.where(near, 0, gaps), int(total * _WASTE))) | changes(files)
    extent = total + int(gaps[~apart & (gaps > 0)].sum())
    # An eighth of the budget stays free for the spans that are on their way.
    lifetime = room * 7 // 8 * count // extent
    # A part that many samples share, such as a page of labels, must not keep its neighbours.
    cuts = _cut_by_time(apart | changes(wanted.last_uses - times > lifetime), times, lifetime)
    if extent <= room // 2 and extent < _WORTHWHILE_SPAN * (cuts.sum() + 1):
        cuts = apart  # All of it fits, so it is better read in a few pieces than just in time.
    if starting:
        cuts = cuts | changes(
            np.searchsorted(_FIRST_WAVES, times * (extent / coming.share / count))
        )
    longest = min(MAX_SPAN, max(budget // 16, 1))
    return np.asarray(cuts | changes(per_run(starts, cuts) // longest))


def plan_reads(
    source: StoredSource,
    names: list[str],
    coming: Coming,
    budget: int,
    narrowed: Collection[str],
    first: bool,
) -> Plan:
    """Plan for the `coming` samples. Of `narrowed` fields only some unknown region will be read.

    The `first` plan of a reader begins with nothing in hand.
    """
    store, room = source._store, int(budget * coming.share)
    ids, first_places = np.unique(coming.ids, return_index=True)
    first_times = coming.times[first_places]
    last_times = coming.times[::-1][np.unique(coming.ids[::-1], return_index=True)[1]]
    spare = min(int(len(ids) * source._sample_bytes() * _WASTE), room // 8)
    rows = source._through(store.around(lambda inner: inner.sparing(spare)))._rows(ids)
    starts, sizes, samples = _parts(source, rows, names, narrowed)
    if not len(starts):
        return Plan(ids, rows, Spans(starts, starts), *[starts] * 6)

    distinct = firsts_of(changes(starts))  # Samples that share a part share its read.
    wanted = _Wanted(
        starts[distinct],
        np.maximum.reduceat(starts + sizes, distinct),
        ids[samples[distinct]],
        np.minimum.reduceat(first_times[samples], distinct),
        np.maximum.reduceat(last_times[samples], distinct),
    )
    wanted = _within(wanted, room, coming.length)
    files = store.base.files_of(wanted.starts)
    firsts = firsts_of(_span_cuts(wanted, files, budget, coming, first and store.remote))
    spans = Spans(wanted.starts[firsts], np.maximum.reduceat(wanted.ends, firsts))

    first_uses = np.minimum.reduceat(wanted.first_uses, firsts)
    members = first_uses.argsort(kind="stable")
    lengths = (spans.ends - spans.starts)[members]
    last_uses = np.maximum.reduceat(wanted.last_uses, firsts)[members]
    bounds = firsts_of(cuts := _task_cuts(lengths, budget, store.remote))
    tasks = np.empty(len(members), np.int64)
    tasks[members] = np.append(0, cuts.cumsum())
    uses = first_uses[members[bounds]], np.maximum.reduceat(last_uses, bounds)
    sizes = np.add.reduceat(lengths, bounds)
    return Plan(ids, rows, spans, tasks, members, np.append(bounds, len(members)), sizes, *uses)
