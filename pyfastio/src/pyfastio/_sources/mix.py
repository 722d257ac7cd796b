"""Several sources, each with its share of every epoch."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._base import arguments
from .._base.doubts import warn
from .._base.errors import UsageError
from .._order.interleaving import MOST_POSITIONS
from .._order.mixture import Member, MixedOrder, shares_of
from .._order.order import Order
from .combined.joined import Joined


def _checked_weights(weights: Any, count: int) -> list[float]:
    try:
        array = np.asarray(weights if hasattr(weights, "__array__") else list(weights))
    except (TypeError, ValueError):
        array = np.array(None)
    if array.shape != (count,) or array.dtype.kind not in "iuf" or isinstance(weights, dict | set):
        raise UsageError(
            f"a Mix needs a list of one weight for each of its {count} sources, not {weights!r:.60}"
        )
    if not (np.isfinite(array).all() and array.min() >= 0 and array.any()):
        raise UsageError(
            f"a Mix's weights must be finite and not negative, and not all zero: {weights!r:.60}"
        )
    return list(array.tolist())


class Mix(Joined):
    """Sources that a loader serves in given proportions, evenly through each epoch.

    Each source has its share of an epoch to within one sample. Within a source nothing repeats
    until all of it has been seen, across epochs too. Without `shuffle` each is read in order. A
    loader's state may be loaded with other weights, and each source then goes on where it was
    (docs/mixtures.md).

    Its ids, fields and classes are those of a `fio.Concat` of the same sources, and so is its
    `len`. `"__source__"` in a loader's `fields` gives each sample's place in `sources`. It cannot
    be packed, or be part of another source.

    Args:
        sources: A list of anything that `fio.open` takes, or of a `fio.Concat` or `fio.Subset`.
        weights: One number for each source. Its share of the samples is its weight divided by their
            sum, whatever its size.
        length: The number of samples in an epoch, on all ranks together. By default, as many as
            the sources have.

    Example:
        mix = fio.Mix(["train.fio", "photos/train"], [3, 1], length=8)
        batch = fio.Loader(mix, 8, fields=["label", "__source__"], shuffle=True).peek()
        assert np.bincount(batch["__source__"]).tolist() == [6, 2]
    """

    _only_for_loaders = True

    def __init__(self, sources: Iterable[Any], weights: Any, *, length: int | None = None) -> None:
        if length is not None and arguments.integer("length", length, 1) > MOST_POSITIONS:
            raise UsageError(f"a Mix's length may be at most {MOST_POSITIONS}, not {length}")
        super().__init__(sources)
        try:
            self._weights = _checked_weights(weights, len(self._members))
            self._epoch_length = len(self) if length is None else int(length)
            self._check_shares()
        except BaseException:
            self.close()
            raise

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("sources", "weights", "length"):
            raise UsageError(
                f"a Mix's {name} cannot be assigned. For other weights, make a new Mix and a new "
                "Loader, and give that the old loader's state_dict()"
            )
        super().__setattr__(name, value)

    def _check_shares(self) -> None:
        shares = shares_of(self._weights, self._epoch_length)
        for member, weight, share in zip(self._members, self._weights, shares, strict=True):
            if weight and not len(member):
                raise UsageError(f"{member._title} has no samples, so its weight must be 0")
            if weight and not share:
                warn(
                    f"{member._title} is never served: its weight of {weight:g} comes to less than "
                    f"one of the {self._epoch_length} samples in an epoch. Raise it, or length="
                )

    def _order(self, shuffle: Any, seed: int, indices: Any, weights: Any) -> Order:
        if indices is not None or weights is not None:
            raise UsageError(
                "a Mix settles which samples an epoch holds, so indices and weights cannot go with "
                "one; to use part of a source, mix a fio.Subset of it"
            )
        blocks = shuffle == "blocks"
        members = [
            Member(len(each), each._sample_bytes(), each._block_borders() if blocks else None)
            for each in self._members
        ]
        return MixedOrder(members, self._weights, self._epoch_length, shuffle, seed)
