"""Windows of tokens from `fio.Tokens`, cut into inputs and targets as the manual shows."""

from collections.abc import Iterator

import torch

import pyfastio as fio

from . import Epoch

VERSION = fio.__version__


def windows(
    source: str, length: int, batch_size: int, contiguous: bool = True, eos: int | None = None
) -> Epoch:
    torch.set_num_threads(1)  # Idle threads of OpenMP spin, which would count as CPU time.
    tokens = fio.Tokens(source, length + 1, stride=length, dtype="uint16", eos=eos)
    fields = list(tokens.fields)
    loader = fio.Loader(tokens, batch_size, fields=fields, shuffle=True, output="torch")

    def epoch() -> Iterator[torch.Tensor]:
        for batch in loader:
            inputs, targets = batch["tokens"][:, :-1], batch["tokens"][:, 1:]
            if contiguous:
                inputs, targets = inputs.contiguous(), targets.contiguous()
            yield inputs

    return epoch
