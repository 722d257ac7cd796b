"""The way of nanoGPT's `get_batch`: random slices of a memory map, each widened, then stacked."""

from collections.abc import Iterator

import numpy as np
import torch

from . import Epoch

VERSION = f"on torch {torch.__version__}"


def windows(source: str, length: int, batch_size: int, remap: bool = True) -> Epoch:
    """nanoGPT maps the file anew for each batch, so that its resident memory does not grow."""
    torch.set_num_threads(1)  # Idle threads of OpenMP spin, which would count as CPU time.
    lasting = np.memmap(source, np.uint16, "r")

    def stacked(tokens: np.ndarray, starts: torch.Tensor, shift: int) -> torch.Tensor:
        if shift:
            slices = (tokens[start + shift : start + shift + length] for start in starts)
        else:
            slices = (tokens[start : start + length] for start in starts)
        return torch.stack([torch.from_numpy(each.astype(np.int64)) for each in slices])

    def epoch() -> Iterator[torch.Tensor]:
        for _ in range(len(lasting) // (length * batch_size)):
            tokens = np.memmap(source, np.uint16, "r") if remap else lasting
            starts = torch.randint(len(tokens) - length, (batch_size,))
            inputs, _targets = stacked(tokens, starts, 0), stacked(tokens, starts, 1)
            yield inputs

    return epoch
