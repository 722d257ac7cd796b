"""Shuffled windows of a flat file of tokens."""

from functools import partial
from pathlib import Path
from typing import Any

from ..data import Data
from ..rows import Contender, Metric, Row

TOKENS = 128 << 20
VOCABULARY = 50257  # GPT-2's, whose last token ends a document.
DOCUMENT_LENGTH = 1000  # On average.
LENGTH, BATCH_SIZE = 2048, 12  # The batch size is nanoGPT's.


def _file(data: Data) -> Path:
    import numpy as np

    if not (path := data.scratch / "tokens.bin").exists():
        rng = np.random.default_rng(0)
        tokens = rng.integers(VOCABULARY - 1, size=TOKENS, dtype=np.uint16)
        tokens[rng.integers(TOKENS, size=TOKENS // DOCUMENT_LENGTH)] = VOCABULARY - 1
        tokens.tofile(path)
    return path


def rows(data: Data) -> list[Row]:
    job: dict[str, Any] = {
        "source": partial(_file, data),
        "length": LENGTH,
        "batch_size": BATCH_SIZE,
    }

    def ours(label: str, **more: Any) -> Contender:
        return Contender(label, "fastio_tokens.windows", **job, **more)

    return [
        Row(
            name="windows",
            title="Shuffled windows of 2,048 tokens, as contiguous int64 inputs and targets",
            metric=Metric.CPU_TIME,
            subject=ours("fastio"),
            against=[Contender("nanoGPT's loop", "nanogpt.windows", **job)],
            beside=[
                Contender("the loop with one lasting map", "nanogpt.windows", remap=False, **job),
                ours("fastio, as views", contiguous=False),
                ours("fastio, with positions and documents", eos=VOCABULARY - 1),
            ],
            times_faster=3,
            compared_with_release=False,
        )
    ]
