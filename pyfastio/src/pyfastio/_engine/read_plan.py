"""Which large reads serve a run of coming samples, and when each is needed."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from .._sources.packed.file import PackedFile
from .._storage.spans import MAX_SPAN, Spans, bridged, changes, firsts_of, per_run
from .._storage.store import RANGE

# Gaps between samples that are this close are read through, whatever that wastes: they are the
# fields that nobody asked for, or the samples of ranks that share a lane.
_NEAR_SAMPLES = 8
_NEAR_BYTES = 16 << 10
# Other gaps may add this share to what is read.
_WASTE = 0.04
_WORTHWHILE_SPAN = 128 << 10
_LARGEST_WHOLE_ARRAY = 1 << 20  # that is fetched ahead, if only a region of it is wanted


class Plan(NamedTuple):
    """Times count this rank's samples from the start of the run."""

    ids: np.ndarray  # ascending and distinct
    rows: np.ndarray  # of the table, for those
    spans: Spans
    first_uses: np.ndarray
    last_uses: np.ndarray


def _wanted(
    file: PackedFile, rows: np.ndarray, prefixes: list[str], narrowed: Collection[str]
) -> tuple[np.ndarray, ...]:
    """The ranges that have to be fetched, in ascending order, and the row of each."""
    ranges: np.ndarray = np.zeros((len(rows), len(prefixes)), RANGE)
    for place, prefix in enumerate(prefixes):
        ranges["offset"][:, place], ranges["size"][:, place], _ = file._parts(rows, prefix)
        if prefix[:-1] in narrowed:
            ranges["size"][ranges["size"][:, place] > _LARGEST_WHOLE_ARRAY, place] = 0
    ranges = ranges.reshape(-1)
    places = file._store.lacks(ranges)
    places = places[ranges["size"][places] > 0]
    places = places[ranges["offset"][places].argsort(kind="stable")]
    return ranges["offset"][places], ranges["size"][places], places // max(len(prefixes), 1)


def _cut_by_time(cuts: np.ndarray, times: np.ndarray, lifetime: int) -> np.ndarray:
    """Cut so that no span is kept for longer than `lifetime`, which bounds what is held."""
    pauses = times[1:] - times[:-1]
    cuts = cuts | (pauses < 0) | (pauses > lifetime // 4)
    return np.asarray(cuts | changes(per_run(times, cuts) // max(lifetime, 1)))


def plan_reads(
    file: PackedFile, names: list[str], coming: np.ndarray, budget: int, narrowed: Collection[str]
) -> Plan:
    """Of the `narrowed` fields only a region will be read, which is not known yet."""
    ids, first_times = np.unique(coming, return_index=True)
    last_times = len(coming) - 1 - np.unique(coming[::-1], return_index=True)[1]
    spare = min(int(len(ids) * file._sample_bytes() * _WASTE), budget // 8)
    if file._resident_table is None:
        rows = file._through(file._store.around(lambda store: store.sparing(spare)))._rows(ids)
    else:
        rows = file._rows(ids)
    starts, sizes, samples = _wanted(file, rows, file._prefixes(names), narrowed)
    if not len(starts):
        return Plan(ids, rows, Spans(starts, starts), starts, starts)
    ends, total = np.maximum.accumulate(starts + sizes), int(sizes.sum())
    gaps, times = starts[1:] - ends[:-1], first_times[samples]
    near = (np.diff(ids[samples]) <= _NEAR_SAMPLES) & (gaps <= _NEAR_BYTES)
    apart = ~(near | bridged(np.where(near, 0, gaps), int(total * _WASTE)))
    apart |= changes(file._store.starts.searchsorted(starts, "right"))
    extent = total + int(gaps[~apart].sum())
    cuts = _cut_by_time(apart, times, budget * 7 // 8 * len(coming) // extent)
    if extent <= budget // 2 and extent < _WORTHWHILE_SPAN * (cuts.sum() + 1):
        cuts = apart  # all of it fits, so it is better read in a few pieces than just in time
    cuts = cuts | changes(per_run(starts, cuts) // min(MAX_SPAN, max(budget // 16, 1)))
    firsts = firsts_of(cuts)
    spans = Spans(starts[firsts], np.maximum.reduceat(ends, firsts))
    last_uses = np.maximum.reduceat(last_times[samples], firsts)
    return Plan(ids, rows, spans, np.minimum.reduceat(times, firsts), last_uses)
