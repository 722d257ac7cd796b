"""The columns `offset` and `duration`, which cut a stretch out of each row's recording."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..._base.errors import UsageError
from ..._data.fields import Field, Float
from ..._data.stretches import LongFile, stretches
from ..._media.codec import Codec
from ..._media.kinds import codec_of
from ..._storage.long_files import listed_files
from ..._storage.store import Store
from ..._storage.whole_files import ListedStore
from ..cells import Cells
from .arrays import values_of
from .columns import Files
from .inference import Reader
from .numbers import is_number
from .table import RawColumn

TIMES = ("offset", "duration")
Cut = bool | list[str]
# What other toolkits call the offset. Their units differ, so these are never used unasked.
_OTHER_OFFSETS = (
    "start",
    "start_time",
    "start_sec",
    "start_seconds",
    "begin",
    "begin_time",
    "onset",
)


def checked_cut(cut: bool | Iterable[str]) -> Cut:
    if isinstance(cut, bool):
        return cut
    names = [cut] if isinstance(cut, str) else list(cut) if isinstance(cut, Iterable) else [cut]
    if not all(isinstance(name, str) for name in names):
        raise UsageError(f"cut must be True, False or the names of fields, not {cut!r:.60}")
    return names


def _seconds(reader: Reader, name: str, cells: RawColumn) -> tuple[np.ndarray, np.ndarray]:
    """The numbers, and the rows that have none, which get 0."""
    seconds, lacking, _ = values_of(reader, name, Float(), cells)
    return seconds, lacking


def _times(reader: Reader, offset: RawColumn, duration: RawColumn | None) -> np.ndarray:
    offsets, whole = _seconds(reader, "offset", offset)
    durations = _seconds(reader, "duration", duration)[0] if duration else np.zeros(len(offsets))
    durations[whole] = 0
    return np.stack([offsets, np.where(durations == 0, np.inf, durations)], axis=1)


def _shares_files(cells: RawColumn) -> bool:
    return any(len(set(map(str, block))) < len(block) for block in cells.blocks())


def stretch_times(
    reader: Reader,
    fields: Mapping[str, Field],
    columns: Mapping[str, RawColumn],
    cut: Cut,
) -> tuple[list[str], np.ndarray | None]:
    """The fields to cut, and each row's offset and duration. `columns` has the unread ones too."""
    names = [name for name, field in fields.items() if codec_of(field).cuts]
    offset = columns.get("offset")
    if isinstance(cut, list) and cut and (offset is None or not set(cut) <= set(names)):
        raise UsageError(
            f"cut={cut!r:.80} needs a column `offset`, and may name only the sounds, {names}"
        )
    if not (cut and names):
        return [], None
    if offset is None or not offset.filled:
        other = next((name for name in _OTHER_OFFSETS if name in columns), None)
        if other and _shares_files(columns[names[0]]):
            reader.warn(
                f"rows share a recording, and each gets all of it, whatever {other!r} says; only "
                "`offset` and `duration`, in seconds, cut one. Name those columns, as in "
                f"rename={{'offset': {other!r}}}, or pass cut=False"
            )
        return [], None
    if not any(isinstance(cell, int | float) or is_number(str(cell)) for cell in offset.spread):
        reader.warn(
            f"no sound is cut, as `offset` is not in seconds, but like {offset.spread[0]!r:.40}; "
            "pass cut=False if that is meant"
        )
        return [], None
    times = _times(reader, offset, columns.get("duration"))
    if cut is True and names[1:]:
        reader.warn(f"`offset` and `duration` cut all of {names}; name the fields to cut in `cut`")
    return names if cut is True else cut, times


class Stretches(Cells):
    """Nothing is read ahead, as only the decoder knows which bytes of a recording it needs."""

    def __init__(self, files: Files, times: np.ndarray) -> None:
        self._files, self._times = files, times

    def _recordings(self, store: Store, rows: np.ndarray) -> list[LongFile]:
        self._files.check(rows)
        parts, base = self._files.locate(rows), store.base
        assert isinstance(base, ListedStore)
        return listed_files(store, parts, base.long_files(parts))

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        return stretches(self._recordings(store, rows), *self._times[rows].T)

    def settled(self, codec: Codec[Any], store: Store, row: np.ndarray, declared: bool) -> Field:
        return codec.settled_by_long_file(self._recordings(store, row)[0], declared)
