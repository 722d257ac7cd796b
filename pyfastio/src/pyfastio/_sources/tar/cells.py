"""Where the members of tars lie."""

from dataclasses import dataclass

import numpy as np

from ..._base.errors import RowError
from ..._storage.store import Parts
from ..folder.sample_files import SampleFiles
from .layout import Members
from .scanning import FAULTS, MISSING


@dataclass(frozen=True)
class MemberCells(SampleFiles):
    """The members that fill one field."""

    members: Members
    starts: np.ndarray  # Where each tar starts among the store's offsets.
    chosen: np.ndarray  # Each sample's member, or -1.
    extensions: list[str]

    def check(self, rows: np.ndarray) -> None:
        chosen = self.chosen[rows]
        sizes = np.where(chosen < 0, MISSING, self.members.table["size"][chosen])
        if sizes.min() < 0:
            row, wanted = int((sizes < 0).argmax()), " or .".join(self.extensions)
            which = f"its .{wanted} member" if chosen[row] < 0 else "its member"
            raise RowError(row, f"{which} {FAULTS[-sizes[row]]}")

    def locate(self, rows: np.ndarray) -> Parts:
        chosen = self.chosen[rows]
        found = self.members.table[chosen]
        offsets = found["offset"] + self.starts[self.members.tar_of(chosen)]
        return Parts(offsets, np.maximum(found["size"], 0) * (chosen >= 0), found["checksum"])
