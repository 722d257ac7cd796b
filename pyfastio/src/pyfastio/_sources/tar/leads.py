"""Members that only DALI's index vouches for. Each is read with its lead, which must agree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._base.errors import RowError, map_rows
from ..._data.columns import Column
from ..._data.contents import Contents, bytes_at
from ..._media.codec import Codec
from ..._native import NativeError
from ..._storage.parts import fetch_parts, row_error
from ..._storage.store import Parts, Store, check_ranges
from . import dali
from .cells import MemberCells
from .layout import Members
from .members import Index, Knows


class Leads:
    """The leads of a source's members. Those of a tar that has checksums are empty."""

    def __init__(
        self,
        members: Members,
        indexes: Sequence[Index],
        store: Store,
        advice: Callable[[int], str],
    ) -> None:
        """`advice` gives the cure for a stale index, by its tar's number."""
        self._members, self._store, self._advice = members, store, advice
        self._knows = np.array([index.knows for index in indexes])
        self.lack_names = bool(self._knows.min() < Knows.NAMES)
        self.lengths = np.concatenate(
            [
                (own["offset"] - dali.lead_starts(own)[:-1]) * (knows < Knows.CHECKSUMS)
                for own, knows in ((index.members, index.knows) for index in indexes)
            ],
            dtype=np.int32,
            casting="unsafe",
        )

    def _offsets(self, members: np.ndarray) -> np.ndarray:
        starts = self._store.starts[self._members.tar_of(members)]
        return np.asarray(self._members.table["offset"][members] + starts)

    def _name_in(self, place: tuple[int, int, int, int, int]) -> str:
        member, tar, address, length, size = place
        listed = self._members.name(member)
        if not length:
            return listed
        try:
            found = dali.read_lead(bytes_at(address, length), size)[0]
            if dali.agrees(found, listed, self._knows[tar]):
                return found
        except ValueError:
            pass
        cause = "its tar is damaged, or is not the one that the .idx file beside it describes"
        raise RowError(0, f"{cause}. {self._advice(tar)}")

    def _names_in(self, members: np.ndarray, addresses: np.ndarray) -> list[str]:
        tars, sizes = self._members.tar_of(members), self._members.table["size"][members]
        columns = members, tars, addresses, self.lengths[members], sizes
        return map_rows(self._name_in, zip(*(each.tolist() for each in columns), strict=True))

    def names(self, store: Store, members: np.ndarray) -> list[str]:
        """The members' true names, which takes a read if the index has none."""
        lengths = self.lengths[members].astype(np.int64)
        (leads,) = fetch_parts(store, [Parts(self._offsets(members) - lengths, lengths)])
        return self._names_in(members, leads.addresses)

    def removed(self, members: np.ndarray, files: Contents) -> Contents:
        """The members' own bytes, checked, from those that begin with their leads."""
        self._names_in(members, files.addresses)
        if not (lengths := self.lengths[members]).all():
            checksums = self._members.table["checksum"][members]
            own = np.flatnonzero(lengths == 0)
            parts = Parts(self._offsets(members), files.sizes, checksums)
            try:
                check_ranges(parts.of(own).ranges(files.addresses[own]), checksums[own])
            except NativeError as error:
                error.item = int(own[error.item])
                raise row_error(self._store, error, parts) from None
        return Contents(files.addresses + lengths, files.sizes - lengths, files.owners)


@dataclass(frozen=True)
class CellsWithLeads(MemberCells):
    leads: Leads

    def locate(self, rows: np.ndarray) -> Parts:
        offsets, sizes, _ = super().locate(rows)
        lengths = self.leads.lengths[chosen := self.chosen[rows]] * (chosen >= 0)
        return Parts(offsets - lengths, sizes + lengths)

    def _fetch(self, store: Store, rows: np.ndarray) -> Contents:
        return self.leads.removed(self.chosen[rows], super()._fetch(store, rows))

    def column(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> Column:
        return super().column_of(codec, rows, self._fetch(store, rows))

    def column_of(self, codec: Codec[Any], rows: np.ndarray, files: Contents) -> Column:
        return super().column_of(codec, rows, self.leads.removed(self.chosen[rows], files))
