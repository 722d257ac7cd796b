"""Where documents begin within windows, and the position and the document of each token."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._base.doubts import Doubts
from .megatron import Index

_TOKENS_TO_DOUBT = 1 << 24  # Few single documents are as long.


class Pieces(NamedTuple):
    """A chunk's windows, back to back, cut wherever a window or a document begins."""

    starts: np.ndarray  # Ascending and distinct.
    sizes: np.ndarray

    @classmethod
    def cut_at(cls, borders: np.ndarray, rows: int, length: int) -> "Pieces":
        # Empty documents, and those that begin with a window, give a border twice.
        edges = np.sort(np.concatenate([borders, np.arange(rows + 1) * length]))
        sizes = edges[1:] - edges[:-1]
        return cls(edges[:-1][sizes > 0], sizes[sizes > 0])

    def _each_token(self, values: np.ndarray, out: np.ndarray) -> np.ndarray:
        """A piece's value for each of its tokens. The narrowest dtype costs the least memory."""
        narrow = values.astype(np.min_scalar_type(out.shape[1]))
        return narrow.repeat(self.sizes).reshape(out.shape)

    def write_positions(self, out: np.ndarray) -> None:
        begun = self._each_token(self.starts % out.shape[1], out)
        np.copyto(out, np.subtract(np.arange(out.shape[1], dtype=begun.dtype), begun, out=begun))

    def write_documents(self, out: np.ndarray) -> None:
        firsts = self.starts.searchsorted(self.starts - self.starts % out.shape[1])
        np.copyto(out, self._each_token(np.arange(len(firsts)) - firsts, out), casting="unsafe")


class EndToken:
    """A document ends with this token. It notices if it is never met."""

    def __init__(self, eos: int, title: str) -> None:
        self._eos, self._title = eos, title
        self._met, self._searched = False, 0

    def pieces(self, tokens: np.ndarray) -> Pieces:
        ends = np.flatnonzero(tokens == self._eos)
        self._searched += tokens.size
        if len(ends):
            self._met = True
        return Pieces.cut_at(ends + 1, *tokens.shape)

    def doubts(self) -> Doubts:
        if self._met or self._searched < _TOKENS_TO_DOUBT:
            return {}
        message = (
            f"none of the {self._searched:,} tokens read so far from {self._title} is {self._eos}, "
            "so every window counts as one document; check `eos`"
        )
        return {f"the eos of {self._title}": message}


def pieces_by_index(
    indexes: Sequence[Index], files: np.ndarray, firsts: np.ndarray, length: int
) -> Pieces:
    """For the windows that begin with the tokens `firsts` of those `files`."""
    order, inside = files.argsort(), []
    edges = firsts[order, None] + [0, length]
    numbers, cuts = np.unique(files[order], return_index=True)
    for file, (first, end) in zip(numbers.tolist(), pairwise([*cuts, len(files)]), strict=True):
        starts = indexes[file].starts()
        # With another dtype, numpy would convert all of `starts` for each search.
        found = starts.searchsorted(edges[first:end].astype(starts.dtype))
        inside += [starts[low:high] for low, high in found.tolist()]
    shifts = (order * length - edges[:, 0]).repeat(list(map(len, inside)))
    return Pieces.cut_at(np.concatenate(inside) + shifts, len(files), length)
