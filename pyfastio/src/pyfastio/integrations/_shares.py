"""Which of the values that the ranks bring from one step to keep, and in which order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from accelerate.utils import gather_object

from .._base.doubts import warn
from ._data_loader import Rows, active_pass


class Share(NamedTuple):
    """What one rank says of a tensor or a list of its own."""

    length: int
    rows: Rows | None  # Those of its latest batch, or None outside a pass.
    vote: bool  # Its answer to a question on which the ranks must agree.


def all_shares(length: int, vote: bool = False) -> list[Share]:
    rows = active.latest_rows() if (active := active_pass()) else None
    return list(gather_object([Share(length, rows, vote)]))


def is_one_for_each_row(shares: Sequence[Share]) -> bool:
    return all(share.rows and share.length == len(share.rows.valid) for share in shares)


def kept_places(shares: Sequence[Share], starts: Sequence[int], repeated: bool) -> np.ndarray:
    """`starts` says where each rank's values lie. `repeated` ones are all equal within a rank."""
    places = [start + np.arange(share.length) for share, start in zip(shares, starts, strict=True)]
    if not (batches := [share.rows for share in shares if share.rows]):
        return np.concatenate(places)
    valid = np.concatenate([rows.valid for rows in batches])
    counts = [len(rows.valid) for rows in batches]
    if not (repeated or is_one_for_each_row(shares)):
        if not valid.all():
            warn(
                f"the gathered values ({[share.length for share in shares]} by rank) are not one "
                f"for each row ({counts}), so those of padding and substitutes stay among them"
            )
        return np.concatenate(places)
    of_rows = np.concatenate(list(map(np.resize, places, counts)))
    # Ranks that hold parts of one model have the very same rows.
    _, firsts = np.unique(
        np.vstack([rows.keys for rows in batches])[valid], return_index=True, axis=0
    )
    return np.asarray(of_rows[valid][firsts])
